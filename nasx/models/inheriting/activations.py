"""What a trained network's layers take in and give out, at some cells of some images."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nasx.models.blocks.conv import Conv, convolution_of, layers_of
from nasx.models.detector import Detector
from nasx.models.heads.base import Head

Batch = tuple[
    Tensor, Callable[[list[Tensor], Head], Tensor]
]  # images, and the loss of their logits
_SAMPLES = 8000  # cells of each map, over all images
_LARGEST_HALF = torch.finfo(torch.float16).max


class Cells:
    """A fixed random choice of cells, for each image and each size of map."""

    def __init__(self, images: int) -> None:
        self._images = images
        self._by_area: dict[int, Tensor] = {}

    def values(self, maps: Tensor, first_image: int = 0) -> Tensor:
        """[samples, channels], from the maps of the images that start at `first_image`."""
        cells = self._of(maps.shape[2] * maps.shape[3])[first_image : first_image + len(maps)]
        images = torch.arange(len(maps))[:, None]
        width = maps.shape[3]
        return maps.detach()[images, :, cells // width, cells % width].flatten(0, 1)

    def patches(self, maps: Tensor, convolution: nn.Conv2d) -> Tensor:
        """What the convolution sees at each chosen cell of its output, [samples, weights]."""
        kernel, stride = convolution.kernel_size[0], convolution.stride[0]
        padded = F.pad(maps, [int(convolution.padding[0])] * 4)
        windows = padded.unfold(2, kernel, stride).unfold(3, kernel, stride)
        return self.values(windows).flatten(1)

    def _of(self, area: int) -> Tensor:
        if area not in self._by_area:
            draws = torch.rand(self._images, area, generator=torch.Generator().manual_seed(area))
            self._by_area[area] = draws.argsort(1)[:, : _SAMPLES // self._images]
        return self._by_area[area]


@dataclass(frozen=True)
class Recorded:
    """One layer of a network whose batch norms are folded. Samples are [samples, channels]."""

    layer: nn.Module
    inputs: Tensor  # These two are in half precision, since a whole network's take gigabytes.
    sums: Tensor  # before the activation
    sensitivity: Tensor  # the second moment of the loss's gradient by its outputs

    @property
    def outputs(self) -> Tensor:
        activation = self.layer.activation if isinstance(self.layer, Conv) else None
        return activation(self.sums.float()) if activation else self.sums.float()


def _compact(values: Tensor) -> Tensor:
    return values.clamp(-_LARGEST_HALF, _LARGEST_HALF).half()


def record(folded: Detector, batches: Sequence[Batch], cells: Cells) -> dict[str, Recorded]:
    """Run the batches through a network, forwards and back, and note each layer by its name."""
    layers = layers_of(folded)
    inputs: dict[nn.Module, list[Tensor]] = defaultdict(list)
    sums: dict[nn.Module, list[Tensor]] = defaultdict(list)
    sensitivities: dict[nn.Module, Tensor] = {}
    first_image = 0

    def note_convolution(convolution: nn.Module, taken: tuple[Tensor], given: Tensor) -> None:
        inputs[convolution].append(_compact(cells.values(taken[0], first_image)))
        sums[convolution].append(_compact(cells.values(given, first_image)))

    def note_gradient(layer: nn.Module, gradient: Tensor) -> None:
        by_channel = gradient.transpose(0, 1).flatten(1)
        sensitivities[layer] = by_channel @ by_channel.T + sensitivities.get(layer, 0)

    def watch(layer: nn.Module, _: object, given: Tensor) -> None:
        given.register_hook(partial(note_gradient, layer))

    with ExitStack() as hooks, torch.enable_grad():
        for layer in layers.values():
            hooks.enter_context(convolution_of(layer).register_forward_hook(note_convolution))
            hooks.enter_context(layer.register_forward_hook(watch))
        for images, loss_of in batches:
            loss_of(folded(images), folded.head).backward()
            first_image += len(images)
    return {
        name: Recorded(
            layer,
            torch.cat(inputs.pop(convolution_of(layer))),
            torch.cat(sums.pop(convolution_of(layer))),
            sensitivities[layer],
        )
        for name, layer in layers.items()
    }
