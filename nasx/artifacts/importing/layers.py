"""A network as a list of its convolutions, which is how files are matched with families.

The order is that of the computation: the backbone, the neck, and then the head from its coarsest
scale to its finest. Within a scale, the box comes first, then the objectness, then the classes.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from nasx.common.errors import NasxError
from nasx.models.blocks.conv import Conv, layers_of
from nasx.models.detector import Detector
from nasx.models.families import FAMILIES
from nasx.models.heads.distances import DistanceHead
from nasx.spec.model import ModelSpec

SILU, LINEAR = "SiLU", "no activation"
_FOCUS_OFFSETS = ((0, 0), (1, 0), (0, 1), (1, 1))  # the row and column of each subsampled image


class NotRebuilt(NasxError):
    """A file's network cannot be made from nasx's own layers."""


class Misfit(NotRebuilt):
    """Another tool's file holds a network of no family."""

    def __init__(self, file: object, cause: str) -> None:
        *others, last = (family.title for family in FAMILIES if family.files)
        super().__init__(
            f"{file} is not a {', '.join(others)} or {last} detector as their makers build them: "
            f"{cause}."
        )


class NormalisedInput(Misfit):
    """No preset's first layer can take the place of one that pads a normalised image."""

    def __init__(self, file: object) -> None:
        super().__init__(
            file,
            "its first layer was not trained on pixels in 0..255, but on small values, as YOLOX's "
            "'legacy' weights were",
        )


class Norm(NamedTuple):
    """A batch norm, as it is in inference."""

    scale: Tensor
    shift: Tensor
    mean: Tensor
    variance: Tensor
    epsilon: float


@dataclass(frozen=True)
class Layer:
    """A convolution in a file. `stride` and `activation` are None where the file does not tell."""

    name: str
    weight: Tensor
    bias: Tensor | None = None
    norm: Norm | None = None
    stride: int | None = None
    activation: str | None = None

    def folded(self) -> tuple[Tensor, Tensor]:
        """The weight and the bias of one convolution that does its norm's work too."""
        bias = torch.zeros(len(self.weight)) if self.bias is None else self.bias
        if not self.norm:
            return self.weight, bias
        gain = self.norm.scale / (self.norm.variance + self.norm.epsilon).sqrt()
        return self.weight * gain.view(-1, 1, 1, 1), (
            bias - self.norm.mean
        ) * gain + self.norm.shift

    def without_focus(self) -> Self:
        """YOLOX's first layer, as a 6x6 convolution of stride 2 that takes RGB in 0..1."""
        if self.weight.shape[1:] != (12, 3, 3):
            return self
        weight = self.weight.new_zeros(len(self.weight), 3, 6, 6)
        for part, (row, column) in zip(self.weight.split(3, 1), _FOCUS_OFFSETS, strict=True):
            weight[:, :, row::2, column::2] = part.flip(1) * 255
        return replace(self, weight=weight, stride=2)


def new_network(spec: ModelSpec, classes: int) -> Detector:
    """One to load layers into. Making it leaves the caller's random numbers as they were."""
    with torch.random.fork_rng(devices=[]):
        return Detector(spec, classes).eval()


def own_layers(detector: Detector, *, one_to_one: bool = False) -> list[Conv | nn.Conv2d]:
    """A network's layers in that order. Only those that predict are bare convolutions."""
    head = detector.head
    if isinstance(head, DistanceHead) and one_to_one:
        scales = head.one_to_one
    else:
        scales = head.get_submodule("convs" if detector.spec.head.has_anchors else "scales")  # type: ignore[assignment]
    parts = [detector.backbone, detector.neck, *reversed(scales)]
    return [layer for part in parts for layer in layers_of(part).values()]


@torch.no_grad()
def load_layers(targets: list[Conv | nn.Conv2d], layers: list[Layer]) -> None:
    """Give each target its layer's function. A folded layer gets a batch norm that only shifts."""
    for target, layer in zip(targets, layers, strict=True):
        zeros, ones = torch.zeros(len(layer.weight)), torch.ones(len(layer.weight))
        bias = zeros if layer.bias is None else layer.bias
        if not isinstance(target, Conv):
            target.weight.copy_(layer.weight)
            if target.bias is not None:
                target.bias.copy_(bias)
            continue
        own = target.norm
        assert isinstance(own, nn.BatchNorm2d)
        norm = layer.norm or Norm(ones, zeros, zeros, ones, 0.0)
        target.conv.weight.copy_(layer.weight)
        if target.conv.bias is not None:
            target.conv.bias.zero_()
        # The file's epsilon may differ from nasx's, which the scale makes up for.
        scale = norm.scale * ((norm.variance + own.eps) / (norm.variance + norm.epsilon)).sqrt()
        values = {"weight": scale, "bias": norm.shift}
        values |= {"running_mean": norm.mean - bias, "running_var": norm.variance}
        own.load_state_dict(values, strict=False)
