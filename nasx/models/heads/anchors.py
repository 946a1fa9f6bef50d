"""The heads of YOLOv3, YOLOv4 and YOLOv5."""

import math

import torch
from torch import Tensor, nn

from nasx.models.heads.base import Head, Predictions, grown, product_logits
from nasx.spec.model import ModelSpec

ANCHORS = 3  # per cell
_REACH = {"yolov5": 2.0, "yolov4": 1.05, "yolov3": 1.0}  # cells that a centre can span


class AnchorHead(Head):
    """Three boxes a cell, each a stretched anchor with an objectness, as in YOLOv3 to v5."""

    per_cell, lead = ANCHORS, 5  # x, y, width, height, objectness

    def __init__(self, spec: ModelSpec, channels: tuple[int, ...], classes: int) -> None:
        super().__init__(spec)
        kind = spec.head.kind
        self.reach, self.fields, self._squared = _REACH[kind], 5 + classes, kind == "yolov5"
        # A single class is never trained, so objectness alone is its score.
        self.scores_classes = classes > 1 or spec.head.single_class_factor
        self.anchors_wh = torch.tensor(spec.head.anchors[-spec.head.scales :])
        sizes = [
            anchors.T.repeat_interleave(w * h, 1)
            for anchors, (w, h) in zip(self.anchors_wh, self.grids_wh, strict=True)
        ]
        # Centre = sigmoid * gain + offset, and size = factor * size.
        self.gain = nn.Buffer(self.cell_sides * self.reach, persistent=False)
        self.offset = nn.Buffer(self.cell_centres - self.gain / 2, persistent=False)
        self.size = nn.Buffer(torch.cat(sizes, 1)[None], persistent=False)
        convs = [nn.Conv2d(inputs, ANCHORS * self.fields, 1) for inputs in channels]
        for conv, stride in zip(convs, self.strides, strict=True):
            assert conv.bias is not None
            # Start from the prior of 8 objects in a 640 px image.
            bias = conv.bias.data.view(ANCHORS, self.fields)
            bias[:, 4] += math.log(8 / (640 / stride) ** 2)
            bias[:, 5:] += math.log(0.6 / (classes - 0.99))
            if kind == "yolov3":  # it learns no bias, so the prior stays as a constant
                del conv.bias
                conv.register_buffer("bias", bias.flatten())
        self.convs = nn.ModuleList(convs)
        if self._squared:
            self.size.mul_(4)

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
            for x, (w, h) in zip(logits, self.grids_wh, strict=True)
        ]
        return torch.cat(rows, 2)

    def decode(self, logits: list[Tensor]) -> Tensor:
        table = self.table(logits)
        xy, wh, objectness, classes = table.sigmoid().split([2, 2, 1, self.fields - 5], 1)
        scores = objectness * classes if self.scores_classes else objectness
        centres = xy * self.gain + self.offset
        factor = wh * wh if self._squared else grown(table[:, 2:4])
        return torch.cat([centres, factor * self.size, scores], 1)

    def predictions(self, logits: list[Tensor]) -> list[Predictions]:
        xy, wh, objectness, classes = self.table(logits).split([2, 2, 1, self.fields - 5], 1)
        factor = wh.sigmoid().square() if self._squared else grown(wh)
        scores = product_logits(objectness, classes) if self.scores_classes else objectness
        given_object = classes if self.scores_classes else None
        return [
            Predictions(
                xy.sigmoid() * self.gain + self.offset,
                factor * self.size,
                scores,
                given_object=given_object,
            )
        ]

    def class_layers(self) -> list[nn.Conv2d]:
        return [conv for conv in self.convs if isinstance(conv, nn.Conv2d)]
