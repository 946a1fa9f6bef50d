"""The anchor head's assignment and loss.

Assignment needs only the labels, so it runs on the host and hands the device plain indices.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from nasx.models.head import ANCHORS, AnchorHead
from nasx.spec.model import STRIDES
from nasx.spec.recipe import Recipe
from nasx.training.augment import Objects
from nasx.training.compute import upload

_BALANCE = (4.0, 1.0, 0.4)  # of objectness, by scale
_CELLS = np.array([[0, 0], [1, 0], [0, 1]])  # its own, and one step towards the nearer neighbours


class Matches(NamedTuple):
    """The predictions of one scale that have an object to learn. Lengths are in cells."""

    rows: NDArray[np.int64]  # into [batch * height * width * anchors]
    labels: NDArray[np.int64]
    boxes_xywh: NDArray[np.float64]  # the centre is relative to the cell
    anchors_wh: NDArray[np.float64]


def assign(objects: Objects, head: AnchorHead, anchor_ratio: float) -> list[Matches]:
    centres = (objects.boxes_xyxy[:, :2] + objects.boxes_xyxy[:, 2:]) / 2
    sizes = objects.boxes_xyxy[:, 2:] - objects.boxes_xyxy[:, :2]
    anchors = head.anchors_wh.numpy().astype(np.float64)
    misfit = np.abs(np.log(sizes[:, None, None] / anchors)).max(3)
    matches = []
    for scale, (stride, grid_wh) in enumerate(zip(STRIDES, head.grids_wh, strict=True)):
        box, anchor = np.nonzero(misfit[:, scale] < math.log(anchor_ratio))
        xy = centres[box] / stride
        towards = np.where(xy % 1 < 0.5, -1, 1)
        cells = xy.astype(np.int64)[:, None] + towards[:, None] * _CELLS
        pair, step = np.nonzero(((cells >= 0) & (cells < grid_wh)).all(2))
        box, anchor, cell = box[pair], anchor[pair], cells[pair, step]
        place = (objects.places[box] * grid_wh[1] + cell[:, 1]) * grid_wh[0] + cell[:, 0]
        target = np.hstack([xy[pair] - cell, sizes[box] / stride])
        rows = place * ANCHORS + anchor
        matches.append(Matches(rows, objects.labels[box], target, anchors[scale, anchor] / stride))
    return matches


def complete_iou(a_xy: Tensor, a_wh: Tensor, b_xy: Tensor, b_wh: Tensor) -> Tensor:
    """CIoU of paired boxes, each given by centre and size, [boxes, 2]."""
    apart, reach = (a_xy - b_xy).abs(), (a_wh + b_wh) / 2
    overlap = torch.minimum(reach - apart, torch.minimum(a_wh, b_wh)).clamp(min=0)
    hull = torch.maximum(reach + apart, torch.maximum(a_wh, b_wh))
    shared = overlap[:, 0] * overlap[:, 1]
    iou = shared / (a_wh[:, 0] * a_wh[:, 1] + b_wh[:, 0] * b_wh[:, 1] - shared + 1e-7)
    a_angle, b_angle = (torch.atan(wh[:, 0] / (wh[:, 1] + 1e-7)) for wh in (a_wh, b_wh))
    shape = (a_angle - b_angle).square() * (4 / math.pi**2)
    weight = (shape / (1 - iou + shape + 1e-7)).detach()
    return iou - apart.square().sum(1) / (hull.square().sum(1) + 1e-7) - weight * shape


def detection_loss(
    logits: list[Tensor], objects: Objects, head: AnchorHead, recipe: Recipe
) -> Tensor:
    """The box, objectness and class terms with their gains, as a tensor of three."""
    matches = assign(objects, head, recipe.anchor_ratio)
    counts = [len(match.rows) for match in matches]
    rows, labels, boxes, anchors = map(np.concatenate, zip(*matches, strict=True))
    shares = np.repeat(1 / np.maximum(counts, 1), counts)  # makes each sum a mean per scale
    device = logits[0].device
    numbers = upload(np.column_stack([boxes, anchors, shares]).astype(np.float32), device)
    true_xy, true_wh, anchors_wh, share = numbers.split(2, 1)
    indices = upload(np.stack([rows, labels]), device)
    scale_rows = indices[0].split(counts)

    tables = [x.permute(0, 2, 3, 1).reshape(-1, head.fields).float() for x in logits]
    found = torch.cat([t.index_select(0, r) for t, r in zip(tables, scale_rows, strict=True)])
    box_logits, _, class_logits = found.split([4, 1, head.fields - 5], 1)
    xy, wh = (box_logits.sigmoid() * 2).split(2, 1)
    iou = complete_iou(xy - 0.5, wh.square() * anchors_wh, true_xy, true_wh)
    box_term = ((1 - iou) * share[:, 0]).sum()

    class_term = box_term.new_zeros(())
    if class_logits.shape[1] > 1:
        wanted = torch.zeros_like(class_logits).scatter_(1, indices[1, :, None], 1.0)
        errors = F.binary_cross_entropy_with_logits(class_logits, wanted, reduction="none")
        class_term = (errors.mean(1) * share[:, 0]).sum()

    object_term = box_term.new_zeros(())
    qualities = iou.detach().split(counts)
    for table, own, quality, weight in zip(tables, scale_rows, qualities, _BALANCE, strict=True):
        wanted = table.new_zeros(len(table)).scatter_reduce_(0, own, quality, "amax")
        object_term = object_term + weight * F.binary_cross_entropy_with_logits(table[:, 4], wanted)
    return torch.stack(
        [
            box_term * recipe.box_gain,
            object_term * (recipe.objectness_gain * math.prod(head.grids_wh[-1]) / 20**2),
            class_term * (recipe.class_gain * class_logits.shape[1] / 80),
        ]
    )
