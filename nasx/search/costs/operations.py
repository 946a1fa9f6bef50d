"""What a network's graph asks of a machine, counted from one small pass through it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from nasx.models.detector import Detector
from nasx.spec.candidate import Candidate
from nasx.surrogate.encoding import Floats

# A ragged convolution has channel counts or groups that keep it off a runtime's vector kernels.
KINDS = (
    "layers",
    "weights",
    "pixels",
    "values",
    "ragged values",
    "ragged groups",
    "pointwise MACs",
    "spatial MACs",
    "ragged MACs",
    "depthwise MACs",
    "ragged depthwise MACs",
)
_MACS = np.char.endswith(KINDS, "MACs")
_DEPTHWISE = np.char.endswith(KINDS, "depthwise MACs")
_FROZEN = 0.35  # of a trained layer's time, for one that has only a forward pass
_SIDE = 64
_counted: dict[tuple[object, ...], tuple[Floats, int]] = {}


@dataclass(frozen=True)
class Operations:
    """How much of each of the KINDS a candidate has."""

    inference: Floats  # by kind, for one image
    training: Floats  # by kind, for one step
    parameters: int

    @classmethod
    def of(cls, candidate: Candidate, classes: int) -> Self:
        recipe = candidate.recipe
        frozen = candidate.backbone.pretrained_blocks, recipe.frozen_stride
        key = candidate.architecture(), classes, frozen
        if key not in _counted:
            _counted[key] = _count(candidate, classes)
        counts, parameters = _counted[key]
        area = np.prod(candidate.input_wh) / _SIDE**2
        passes = 2 if recipe.adversarial_gain else 1
        inference, training = counts[0], counts[1] * passes
        return cls(
            inference[0] + inference[1] * area,
            training[0] + training[1] * area * recipe.batch_size,
            parameters,
        )

    @property
    def macs(self) -> int:
        return round(float(self.inference[_MACS].sum()))

    @property
    def depthwise_share(self) -> float:
        return float(self.inference[_DEPTHWISE].sum() / self.macs)


class _ShapesOnly(TorchFunctionMode):
    """Weights are never written nor convolutions computed, so neither takes time or memory."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.__name__.endswith(("uniform_", "normal_")):
            return args[0] if args else kwargs["tensor"]
        if func is torch.conv2d:
            return torch.zeros(func(args[0].to("meta"), args[1].to("meta"), None, *args[3:]).shape)
        return func(*args, **kwargs or {})


def _count(candidate: Candidate, classes: int) -> tuple[Floats, int]:
    """[inference or training, fixed or growing with the area, kinds], and the parameters."""
    with _ShapesOnly():
        model = Detector(candidate, classes).eval()
    # The hooks hold ids, because holding the layers would keep the model in memory.
    frozen = set(map(id, model.pretrained(candidate.recipe.frozen_stride or 0)))
    counts = np.zeros((2, 2, len(KINDS)))
    counts[:, 1, KINDS.index("pixels")] = _SIDE**2

    def note(conv: nn.Conv2d, _: object, output: Tensor) -> None:
        inputs, outputs, values = conv.in_channels, conv.out_channels, output.numel()
        if conv.groups > 1:
            ragged = bool(inputs % 4 or outputs != conv.groups)
            kind = "ragged depthwise" if ragged else "depthwise"
        else:
            ragged = bool(inputs % 4 and inputs > 8)
            kind = "ragged" if ragged else "spatial" if conv.kernel_size[0] > 1 else "pointwise"
        grows = int(values > outputs)  # not after global pooling
        for name, scales, amount in (
            ("layers", 0, 1),
            ("weights", 0, conv.weight.numel()),
            ("ragged groups", 0, conv.groups * ragged),
            ("values", grows, values),
            ("ragged values", grows, values * bool(ragged or outputs % 8)),
            (f"{kind} MACs", grows, values * conv.weight[0].numel()),
        ):
            share = _FROZEN if id(conv) in frozen else 1
            counts[:, scales, KINDS.index(name)] += amount, amount * share

    for module in model.modules():
        if isinstance(module, nn.Conv2d):
            module.register_forward_hook(note)
    with torch.no_grad(), _ShapesOnly():
        model(torch.zeros(1, 3, _SIDE, _SIDE))
    return counts, sum(weight.numel() for weight in model.parameters())
