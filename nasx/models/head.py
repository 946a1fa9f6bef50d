"""The anchor head."""

import math

import torch
from torch import Tensor, nn

from nasx.spec.model import STRIDES, ModelSpec

ANCHORS = 3  # per cell


class AnchorHead(nn.Module):
    def __init__(self, spec: ModelSpec, channels: tuple[int, ...], classes: int) -> None:
        super().__init__()
        self.fields = 5 + classes  # x, y, width, height, objectness, then the classes
        convs = [nn.Conv2d(inputs, ANCHORS * self.fields, 1) for inputs in channels]
        for conv, stride in zip(convs, STRIDES, strict=True):
            assert conv.bias is not None
            # Start from the prior of 8 objects in a 640 px image.
            bias = conv.bias.data.view(ANCHORS, self.fields)
            bias[:, 4] += math.log(8 / (640 / stride) ** 2)
            bias[:, 5:] += math.log(0.6 / (classes - 0.99))
        self.convs = nn.ModuleList(convs)
        self.anchors_wh = torch.tensor(spec.head.anchors)
        self.grids_wh = [(spec.input_wh[0] // s, spec.input_wh[1] // s) for s in STRIDES]
        offset, gain, size = self._decoding_tables()
        self.offset = nn.Buffer(offset, persistent=False)
        self.gain = nn.Buffer(gain, persistent=False)
        self.size = nn.Buffer(size, persistent=False)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        """Logits per scale, [batch, anchors * fields, height, width]."""
        return [conv(x) for conv, x in zip(self.convs, maps, strict=True)]

    def decode(self, logits: list[Tensor]) -> Tensor:
        """[batch, 4 + classes, boxes]: centre and size in input pixels, then a score per class."""
        rows = [
            x.reshape(-1, ANCHORS, self.fields, w * h)
            .transpose(1, 2)
            .reshape(-1, self.fields, ANCHORS * w * h)
            for x, (w, h) in zip(logits, self.grids_wh, strict=True)
        ]
        values = torch.cat(rows, 2).sigmoid()
        xy, wh, objectness, classes = values.split([2, 2, 1, self.fields - 5], 1)
        # A single class is never trained, so objectness alone is its score.
        scores = objectness * classes if self.fields > 6 else objectness
        return torch.cat([xy * self.gain + self.offset, wh * wh * self.size, scores], 1)

    def _decoding_tables(self) -> tuple[Tensor, ...]:
        """Centre = (2s - 0.5 + cell) * stride and size = (2s)^2 * anchor, as [1, 2, boxes] each."""
        offsets, gains, sizes = [], [], []
        for (w, h), stride, anchors in zip(self.grids_wh, STRIDES, self.anchors_wh, strict=True):
            cells = torch.stack(torch.meshgrid(torch.arange(w), torch.arange(h), indexing="xy"))
            offsets.append((cells.flatten(1).repeat(1, ANCHORS) - 0.5) * stride)
            gains.append(torch.full_like(offsets[-1], 2.0 * stride))
            sizes.append(4 * anchors.T.repeat_interleave(w * h, 1))
        return tuple(torch.cat(table, 1)[None] for table in (offsets, gains, sizes))
