"""nasx's own light head without anchors."""

import math

import torch
from torch import Tensor, nn

from nasx.models.blocks.conv import Conv
from nasx.models.heads.base import Head, Predictions, grown
from nasx.spec.model import ModelSpec

_START_SIDE = 3  # cells: the size at which a box starts


class AnchorFreeHead(Head):
    """One box a cell, with a branch for the box and another for the classes."""

    def __init__(self, spec: ModelSpec, channels: tuple[int, ...], classes: int) -> None:
        super().__init__(spec)
        width = min(max(spec.channels[1], 16), 64)
        class_width = max(width, min(-(-classes // 8) * 8, 128))
        self.box_towers = nn.ModuleList(Conv(inputs, width, 3) for inputs in channels)
        self.class_towers = nn.ModuleList(Conv(inputs, class_width, 3) for inputs in channels)
        self.boxes = nn.ModuleList(nn.Conv2d(width, 4, 1) for _ in channels)
        self.convs = nn.ModuleList(nn.Conv2d(class_width, classes, 1) for _ in channels)
        for name, weight in self.named_parameters():
            if name.startswith("boxes."):
                weight.data *= 0.1
            elif name.startswith("convs.") and name.endswith("bias"):
                nn.init.constant_(weight, math.log(0.02 / classes))

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        """Logits per scale, [batch, 4 + classes, height, width]."""
        return [
            torch.cat(
                [self.boxes[i](self.box_towers[i](x)), self.convs[i](self.class_towers[i](x))], 1
            )
            for i, x in enumerate(maps)
        ]

    def predictions(self, logits: list[Tensor]) -> list[Predictions]:
        table, grid = self.table(logits), self.grid(logits)
        xy, wh, classes = table.split([2, 2, int(table.shape[1]) - 4], 1)
        centres = xy * grid.sides + grid.centres
        return [Predictions(centres, grown(wh) * (grid.sides * _START_SIDE), classes)]

    def class_layers(self) -> list[nn.Conv2d]:
        return [conv for conv in self.convs if isinstance(conv, nn.Conv2d)]
