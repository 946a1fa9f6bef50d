"""YOLOX's decoupled head."""

import math

import torch
from torch import Tensor, nn

from nasx.models.blocks.conv import Conv, ConvStyle
from nasx.models.blocks.cpu_conv import Conv2d
from nasx.models.heads.base import Grid, Head, Predictions, product_logits
from nasx.spec.model import ModelSpec

_PRIOR = 0.01  # the objectness at which a cell starts
_MOST_GROWTH = 8.0  # of a side's logarithm, in cells, so that no box overflows


class _Scale(nn.Module):
    """A tower for the box and its objectness, and another for the classes."""

    def __init__(self, inputs: int, width: int, classes: int, style: ConvStyle, depth: int) -> None:
        super().__init__()
        self.stem = Conv(inputs, width)
        self.box_tower = nn.Sequential(*(style.conv(width, width, 3) for _ in range(depth)))
        self.box = Conv2d(width, 4, 1)
        self.objectness = Conv2d(width, 1, 1)
        self.class_tower = nn.Sequential(*(style.conv(width, width, 3) for _ in range(depth)))
        self.classes = Conv2d(width, classes, 1)
        assert self.objectness.bias is not None and self.classes.bias is not None
        nn.init.constant_(self.objectness.bias, math.log(_PRIOR / (1 - _PRIOR)))
        # An object is as likely to be of one class as of another.
        nn.init.constant_(self.classes.bias, -math.log(max(classes - 1, 0.1)))
        self.classes.weight.data *= 0.1

    def forward(self, x: Tensor) -> Tensor:
        shared = self.stem(x)
        located = self.box_tower(shared)
        classes = self.classes(self.class_tower(shared))
        return torch.cat([self.box(located), self.objectness(located), classes], 1)


class YoloxHead(Head):
    """One box a cell. Its score is its objectness times the chance of its class."""

    def __init__(self, spec: ModelSpec, channels: tuple[int, ...], classes: int) -> None:
        super().__init__(spec)
        assert spec.head.part.width
        width = spec.head.part.width(spec)
        self._fields = [2, 2, 1, classes]
        style = ConvStyle(separable=spec.separable)
        self.scales = nn.ModuleList(
            _Scale(inputs, width, classes, style, spec.head.tower_depth) for inputs in channels
        )

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        """Logits per scale, [batch, 5 + classes, height, width]."""
        return [scale(x) for scale, x in zip(self.scales, maps, strict=True)]

    def decode(self, logits: list[Tensor]) -> Tensor:
        xy, wh, objectness, classes = self.table(logits).split(self._fields, 1)
        return torch.cat(
            [*_boxes(xy, wh, self.grid(logits)), objectness.sigmoid() * classes.sigmoid()], 1
        )

    def predictions(self, logits: list[Tensor]) -> list[Predictions]:
        xy, wh, objectness, classes = self.table(logits).split(self._fields, 1)
        scores = product_logits(objectness, classes)
        return [Predictions(*_boxes(xy, wh, self.grid(logits)), scores, given_object=classes)]

    def class_layers(self) -> list[nn.Conv2d]:
        return [scale.classes for scale in self.scales if isinstance(scale, _Scale)]


def _boxes(xy: Tensor, wh: Tensor, grid: Grid) -> tuple[Tensor, Tensor]:
    sides = wh.clamp(-_MOST_GROWTH, _MOST_GROWTH).exp() * grid.sides
    return xy * grid.sides + (grid.centres - grid.sides / 2), sides
