"""The heads of YOLOv3, YOLOv4 and YOLOv5."""

import math
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn

from nasx.models.heads.base import Grid, Head, Predictions, constant, grown, product_logits
from nasx.spec.model import ModelSpec, ScaleAnchors

ANCHORS = 3  # per cell


class AnchorHead(Head):
    """Three boxes a cell, each a stretched anchor with an objectness, as in YOLOv3 to v5."""

    per_cell, lead = ANCHORS, 5  # x, y, width, height, objectness

    def __init__(
        self,
        spec: ModelSpec,
        channels: tuple[int, ...],
        classes: int,
        *,
        reach: float,
        squared_sizes: bool = False,
        learns_bias: bool = True,
    ) -> None:
        """A centre can span `reach` cells. A size grows exponentially, or else as a square."""
        super().__init__(spec)
        self.reach, self.fields, self._squared = reach, 5 + classes, squared_sizes
        # A single class is never trained, so objectness alone is its score.
        self.scores_classes = classes > 1 or spec.head.single_class_factor
        self.anchors_wh = spec.head.anchors_at(spec.strides)
        convs = [nn.Conv2d(inputs, ANCHORS * self.fields, 1) for inputs in channels]
        for conv, stride in zip(convs, self.strides, strict=True):
            assert conv.bias is not None
            # Start from the prior of 8 objects in a 640 px image.
            bias = conv.bias.data.view(ANCHORS, self.fields)
            bias[:, 4] += math.log(8 / (640 / stride) ** 2)
            bias[:, 5:] += math.log(0.6 / (classes - 0.99))
            if not learns_bias:  # The prior stays as a constant.
                del conv.bias
                conv.register_buffer("bias", bias.flatten())
        self.convs = nn.ModuleList(convs)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        """Logits per scale, [batch, anchors * fields, height, width]."""
        return [conv(x) for conv, x in zip(self.convs, maps, strict=True)]

    def in_cell(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """From [boxes, 4]: centres in cells from the cell's corner, and sizes in anchors."""
        xy, wh = logits.split(2, -1)
        factor = (2 * wh.sigmoid()).square() if self._squared else grown(wh)
        return xy.sigmoid() * self.reach + (1 - self.reach) / 2, factor

    def table(self, logits: list[Tensor]) -> Tensor:
        """[batch, fields, boxes], by scale, then anchor, row and column."""
        rows = [
            x.reshape(-1, ANCHORS, self.fields, w * h)
            .transpose(1, 2)
            .reshape(-1, self.fields, ANCHORS * w * h)
            for x, (w, h) in zip(logits, self.grid(logits).sizes_wh, strict=True)
        ]
        return torch.cat(rows, 2)

    def decode(self, logits: list[Tensor]) -> Tensor:
        table, grid = self.table(logits), self.grid(logits)
        xy, wh, objectness, classes = table.sigmoid().split([2, 2, 1, self.fields - 5], 1)
        scores = objectness * classes if self.scores_classes else objectness
        centres = self._centres(xy, grid)
        factor = wh * wh if self._squared else grown(table[:, 2:4])
        return torch.cat([centres, self._sizes(factor, grid), scores], 1)

    def predictions(self, logits: list[Tensor]) -> list[Predictions]:
        grid = self.grid(logits)
        xy, wh, objectness, classes = self.table(logits).split([2, 2, 1, self.fields - 5], 1)
        factor = wh.sigmoid().square() if self._squared else grown(wh)
        scores = product_logits(objectness, classes) if self.scores_classes else objectness
        given_object = classes if self.scores_classes else None
        boxes = self._centres(xy.sigmoid(), grid), self._sizes(factor, grid)
        return [Predictions(*boxes, scores, given_object=given_object)]

    def class_layers(self) -> list[nn.Conv2d]:
        return [conv for conv in self.convs if isinstance(conv, nn.Conv2d)]

    def _centres(self, shares: Tensor, grid: Grid) -> Tensor:
        span = grid.sides * self.reach
        return shares * span + (grid.centres - span / 2)

    def _sizes(self, factors: Tensor, grid: Grid) -> Tensor:
        anchors = _anchor_of_each_box(self.anchors_wh, grid.sizes_wh, factors.device)
        return factors * (anchors * 4 if self._squared else anchors)


@lru_cache(maxsize=16)
def _anchor_of_each_box(
    anchors: tuple[ScaleAnchors, ...], sizes_wh: tuple[tuple[int, int], ...], device: torch.device
) -> Tensor:
    cells = np.repeat([width * height for width, height in sizes_wh], ANCHORS)
    return constant(np.reshape(anchors, (-1, 2)).T.repeat(cells, 1)[None], device)
