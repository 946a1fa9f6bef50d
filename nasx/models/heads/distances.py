"""The heads of YOLOv5u, YOLOv8, YOLO11 and YOLO26, which predict how far each side of a box is."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nasx.models.blocks.conv import Conv, Separable
from nasx.models.blocks.cpu_conv import Conv2d
from nasx.models.heads.base import Head, Predictions
from nasx.spec.model import ModelSpec

BINS = 16  # distances that a side can choose between, in cells
_START_CELLS = 2.0  # how far each side of a YOLO26 box starts from its cell
_OBJECTS = 5  # in an image of 640 px, from which the scores start


class _Scale(nn.Module):
    """A tower for the box, and another for the classes."""

    def __init__(
        self,
        spec: ModelSpec,
        channels: tuple[int, ...],
        place: int,
        classes: int,
        bins: int,
        separable: bool,
    ) -> None:
        super().__init__()
        inputs, finest = channels[place], channels[0]
        depth = spec.head.tower_depth
        widths = [inputs, *[max(16, finest // 4, 4 * bins)] * depth]
        self.box_tower = nn.Sequential(*(Conv(*pair, 3) for pair in pairwise(widths)))
        self.box = Conv2d(widths[-1], 4 * bins, 1)
        widths = [inputs, *[spec.class_tower_width(finest, classes)] * depth]
        layer = Separable if separable else Conv
        self.class_tower = nn.Sequential(*(layer(*pair, 3) for pair in pairwise(widths)))
        self.classes = Conv2d(widths[-1], classes, 1)

        assert self.box.bias is not None and self.classes.bias is not None
        if bins == 1:
            nn.init.constant_(self.box.bias, _START_CELLS)
        else:
            # Even bins would start every box at 15 cells a side, and most objects are smaller.
            self.box.bias.data.copy_(torch.arange(BINS).repeat(4) / -_START_CELLS)
        cells = (640 / spec.strides[place]) ** 2
        nn.init.constant_(self.classes.bias, math.log(_OBJECTS / classes / cells))

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([self.box(self.box_tower(x)), self.classes(self.class_tower(x))], 1)


class DistanceHead(Head):
    """One box a cell. With `one_to_one` it trains a second branch, and ships either of the two."""

    def __init__(
        self,
        spec: ModelSpec,
        channels: tuple[int, ...],
        classes: int,
        *,
        bins: int = BINS,
        separable: bool = True,
        one_to_one: bool = False,
    ) -> None:
        """With one bin, a side gives its distance itself. `separable` is for the class towers."""
        super().__init__(spec)
        self._fields = [4 * bins, classes]
        self._end_to_end = spec.head.end_to_end
        self.scales, self.one_to_one = nn.ModuleList(), nn.ModuleList()
        for branch in (self.scales, self.one_to_one) if one_to_one else (self.scales,):
            for place in range(len(channels)):
                branch.append(_Scale(spec, channels, place, classes, bins, separable))
        self.bins = nn.Buffer(torch.arange(float(BINS)).view(1, BINS, 1, 1), persistent=False)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        """Logits per scale, [batch, sides + classes, height, width].

        In training, the one-to-one branch's follow. It does not train the features.
        """
        shipped = self.one_to_one if self._end_to_end and not self.training else self.scales
        logits = [scale(x) for scale, x in zip(shipped, maps, strict=True)]
        if self.training and self.one_to_one:
            logits += [scale(x.detach()) for scale, x in zip(self.one_to_one, maps, strict=True)]
        return logits

    def predictions(self, logits: list[Tensor]) -> list[Predictions]:
        count = len(self.strides)
        branches = [self._branch(logits[:count])]
        if logits[count:]:
            branches.append(self._branch(logits[count:])._replace(one_to_one=True))
        return branches

    def class_layers(self) -> list[nn.Conv2d]:
        scales = (*self.scales, *self.one_to_one)
        return [scale.classes for scale in scales if isinstance(scale, _Scale)]

    def _branch(self, logits: list[Tensor]) -> Predictions:
        sides, classes = self.table(logits).split(self._fields, 1)
        distances = sides
        if self._fields[0] > 4:
            boxes = int(sides.shape[2])
            chances = sides.reshape(-1, 4, BINS, boxes).transpose(1, 2).softmax(1)
            distances = F.conv2d(chances, self.bins).reshape(-1, 4, boxes)
        before, after = distances.split([2, 2], 1)
        grid = self.grid(logits)
        centres = (after - before) * (grid.sides / 2) + grid.centres
        return Predictions(centres, (before + after) * grid.sides, classes, sides)
