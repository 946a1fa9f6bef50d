"""How well boxes fit. Each is a centre and a size, with x and y along the axis `dim`.

torchvision's GIoU and CIoU losses give the same values. They take 1.3 to 1.9 times as long on a
CPU, and they index by a mask, which makes the host wait for a GPU.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nasx.training.hardware.compute import upload
from nasx.training.objects import Objects

_MOST_PAIRS = 2**23  # of an object and a cell, in a batch. Each takes about 60 bytes on the way.


def _area(wh: Tensor, dim: int) -> Tensor:
    return wh.select(dim, 0) * wh.select(dim, 1)


def iou(
    a_xy: Tensor, a_wh: Tensor, b_xy: Tensor, b_wh: Tensor, kind: str = "iou", dim: int = 1
) -> Tensor:
    """IoU, "giou" or "ciou" of boxes that are paired, or that broadcast."""
    apart, reach = (a_xy - b_xy).abs(), (a_wh + b_wh) / 2
    shared = _area(torch.minimum(reach - apart, torch.minimum(a_wh, b_wh)).clamp(min=0), dim)
    union = _area(a_wh, dim) + _area(b_wh, dim) - shared + 1e-7
    plain = shared / union
    if kind == "iou":
        return plain
    hull = torch.maximum(reach + apart, torch.maximum(a_wh, b_wh))
    if kind == "giou":
        return plain - 1 + union / (_area(hull, dim) + 1e-7)
    a, b = (torch.atan(wh.select(dim, 0) / (wh.select(dim, 1) + 1e-7)) for wh in (a_wh, b_wh))
    shape = (a - b).square() * (4 / math.pi**2)
    weight = (shape / (1 - plain + shape + 1e-7)).detach()
    return plain - apart.square().sum(dim) / (hull.square().sum(dim) + 1e-7) - weight * shape


class Padded(NamedTuple):
    """Each image's objects, filled up with empty boxes: [batch, objects, ...]."""

    xy: Tensor
    wh: Tensor
    labels: Tensor

    def in_parts(self, cells: int) -> Iterator["Padded"]:
        """A few objects at a time, so that a table of them against all cells stays small."""
        most = max(_MOST_PAIRS // (len(self.labels) * cells), 1)
        return map(Padded, *(values.split(most, 1) for values in self))


def padded(objects: Objects, batch: int, device: torch.device) -> Padded:
    """The objects as tensors with a row for each image."""
    order = np.argsort(objects.places, kind="stable")
    places, labels, boxes = objects.places[order], objects.labels[order], objects.boxes_xyxy[order]
    slots = np.arange(len(places)) - np.searchsorted(places, places)
    table = np.zeros((batch, slots.max(initial=0) + 1, 5), np.float32)
    low, high = boxes[:, :2], boxes[:, 2:]
    table[places, slots] = np.column_stack([(low + high) / 2, high - low, labels])
    xy, wh, label = upload(table, device).split(2, 2)
    return Padded(xy, wh, label[..., 0].long())
