"""Running a network in torch as fast as its device allows."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from nasx.models.blocks.conv import Conv
from nasx.models.detector import Deployed, Detector

_CPU_PIXELS = 450_000  # More at once would leave the CPU's caches, and need fresh memory each time.


class InferenceNetwork(Deployed):
    """A detector as it ships, for use without gradients on one device."""

    def __init__(self, detector: Detector, device: torch.device) -> None:
        super().__init__(detector)
        for module in self.modules():
            if isinstance(module, Conv) and module.activation is F.silu:
                module.activation = partial(F.silu, inplace=True)
        # The images come channels-last, so a CPU would reorder other weights at every call.
        layout = torch.channels_last if device.type == "cpu" else torch.preserve_format
        self.to(device, memory_format=layout)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Tensor:
        return in_parts(super().forward, images)


def in_parts(network: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    """The network's output for a batch, of which a CPU takes a few images at a time."""
    if not images.is_cpu:
        return network(images)
    count = max(_CPU_PIXELS // images[0, 0].numel(), 1)
    return torch.cat([network(part) for part in images.split(count)])
