"""The heads. Each decodes to [batch, 4 + classes, boxes]: centre, size and scores."""

import math

import torch
from torch import Tensor, nn

from nasx.models.blocks import Conv
from nasx.spec.model import ModelSpec

ANCHORS = 3  # per cell
_REACH = {"yolov5": 2.0, "yolov4": 1.05, "yolov3": 1.0}  # cells that a centre can span
_FREE_SIDE = 3  # cells: the size at which an anchor-free box starts


def _grown(logits: Tensor) -> Tensor:
    """Bounded, so that half precision cannot overflow."""
    return logits.clamp(-8, 4).exp()


class Head(nn.Module):
    """What all heads share: each box's cell and starting size at the spec's input size."""

    per_cell: int  # boxes
    lead: int  # fields before the classes, in each box's rows of `convs`

    def __init__(self, spec: ModelSpec, anchors_wh: Tensor, reach: float, start: float) -> None:
        """Centre = (start + reach * x + cell) * stride, and size = factor * anchor."""
        super().__init__()
        self.strides, self.anchors_wh = spec.strides, anchors_wh
        self.grids_wh = [(spec.input_wh[0] // s, spec.input_wh[1] // s) for s in self.strides]
        offsets, gains, sizes = [], [], []
        for (w, h), stride, anchors in zip(self.grids_wh, self.strides, anchors_wh, strict=True):
            cells = torch.stack(torch.meshgrid(torch.arange(w), torch.arange(h), indexing="xy"))
            offsets.append((cells.flatten(1).repeat(1, self.per_cell) + start) * stride)
            gains.append(torch.full_like(offsets[-1], reach * stride))
            sizes.append(anchors.T.repeat_interleave(w * h, 1))
        self.offset = nn.Buffer(torch.cat(offsets, 1)[None], persistent=False)
        self.gain = nn.Buffer(torch.cat(gains, 1)[None], persistent=False)
        self.size = nn.Buffer(torch.cat(sizes, 1)[None], persistent=False)

    def decode(self, logits: list[Tensor]) -> Tensor:
        raise NotImplementedError


class AnchorHead(Head):
    """Three boxes a cell, each a stretched anchor with an objectness, as in YOLOv3 to v5."""

    per_cell, lead = ANCHORS, 5  # x, y, width, height, objectness

    def __init__(self, spec: ModelSpec, channels: tuple[int, ...], classes: int) -> None:
        kind, reach = spec.head.kind, _REACH[spec.head.kind]
        anchors_wh = torch.tensor(spec.head.anchors[-spec.head.scales :])
        super().__init__(spec, anchors_wh, reach, (1 - reach) / 2)
        self.reach, self.fields, self._squared = reach, 5 + classes, kind == "yolov5"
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
        factor = (2 * wh.sigmoid()).square() if self._squared else _grown(wh)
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
        # A single class is never trained, so objectness alone is its score.
        scores = objectness * classes if self.fields > 6 else objectness
        centres = xy * self.gain + self.offset
        factor = wh * wh if self._squared else _grown(table[:, 2:4])
        return torch.cat([centres, factor * self.size, scores], 1)


class AnchorFreeHead(Head):
    """One box a cell, with a branch for the box and another for the classes."""

    per_cell, lead = 1, 0

    def __init__(self, spec: ModelSpec, channels: tuple[int, ...], classes: int) -> None:
        sides = torch.tensor(spec.strides, dtype=torch.float32) * _FREE_SIDE
        super().__init__(spec, sides.view(-1, 1, 1).expand(-1, 1, 2), 1.0, 0.5)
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

    def predictions(self, logits: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """Centres and sizes in pixels, and the classes' logits, each [batch, values, boxes]."""
        fields = int(logits[0].shape[1])
        rows = [
            x.reshape(-1, fields, w * h) for x, (w, h) in zip(logits, self.grids_wh, strict=True)
        ]
        xy, wh, classes = torch.cat(rows, 2).split([2, 2, fields - 4], 1)
        return xy * self.gain + self.offset, _grown(wh) * self.size, classes

    def decode(self, logits: list[Tensor]) -> Tensor:
        xy, wh, classes = self.predictions(logits)
        return torch.cat([xy, wh, classes.sigmoid()], 1)
