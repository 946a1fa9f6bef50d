"""What the losses for heads with anchors share: which anchors learn which objects.

Assignment needs only the labels, so it runs on the host and hands the device plain indices.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from nasx.models.heads.anchors import ANCHORS, AnchorHead
from nasx.models.heads.base import Grid
from nasx.spec.recipe import Recipe
from nasx.training.hardware.compute import upload
from nasx.training.losses.overlap import iou
from nasx.training.objects import Objects

_CELLS = np.array([[0, 0], [1, 0], [0, 1]])  # its own, and one step towards the nearer neighbours


class Matches(NamedTuple):
    """The predictions of one scale that have an object to learn. Lengths are in cells."""

    rows: NDArray[np.int64]  # into [batch * height * width * anchors]
    labels: NDArray[np.int64]
    boxes_xywh: NDArray[np.float64]  # the centre is relative to the cell
    anchors_wh: NDArray[np.float64]


def assign(
    objects: Objects, head: AnchorHead, grid: Grid, anchor_ratio: float | None
) -> list[Matches]:
    """Every anchor within `anchor_ratio` of a box's size or, without one, the best alone."""
    centres = (objects.boxes_xyxy[:, :2] + objects.boxes_xyxy[:, 2:]) / 2
    sizes = objects.boxes_xyxy[:, 2:] - objects.boxes_xyxy[:, :2]
    anchors = np.array(head.anchors_wh, np.float32).astype(np.float64)
    if anchor_ratio:
        suited = np.abs(np.log(sizes[:, None, None] / anchors)).max(3) < math.log(anchor_ratio)
    else:
        shared = np.minimum(sizes[:, None, None], anchors).prod(3)
        fit = shared / (sizes.prod(1)[:, None, None] + anchors.prod(2) - shared)
        best = fit.reshape(len(sizes), len(anchors) * ANCHORS).argmax(1)
        suited = best[:, None, None] == np.arange(len(anchors) * ANCHORS).reshape(-1, ANCHORS)
    # Only YOLOv5's head can place a centre in the next cell.
    steps = _CELLS if anchor_ratio and head.reach == 2 else _CELLS[:1]
    matches = []
    for scale, (stride, grid_wh) in enumerate(zip(grid.strides, grid.sizes_wh, strict=True)):
        box, anchor = np.nonzero(suited[:, scale])
        xy = centres[box] / stride
        towards = np.where(xy % 1 < 0.5, -1, 1)
        cells = xy.astype(np.int64)[:, None] + towards[:, None] * steps
        pair, step = np.nonzero(((cells >= 0) & (cells < grid_wh)).all(2))
        box, anchor, cell = box[pair], anchor[pair], cells[pair, step]
        place = (objects.places[box] * grid_wh[1] + cell[:, 1]) * grid_wh[0] + cell[:, 0]
        target = np.hstack([xy[pair] - cell, sizes[box] / stride])
        rows = place * ANCHORS + anchor
        matches.append(Matches(rows, objects.labels[box], target, anchors[scale, anchor] / stride))
    return matches


class Positives(NamedTuple):
    """The predictions that have an object, with their errors."""

    tables: list[Tensor]  # per scale, [predictions, fields]
    rows: tuple[Tensor, ...]  # per scale, the matched ones
    fit: Tensor  # of each match
    class_errors: Tensor  # [matches, classes]
    shares: Tensor  # what makes a sum over the matches a mean per scale


def positives(
    logits: list[Tensor],
    objects: Objects,
    head: AnchorHead,
    recipe: Recipe,
    anchor_ratio: float | None,
) -> Positives:
    """See `assign` for the ratio."""
    matches = assign(objects, head, head.grid(logits), anchor_ratio)
    counts = [len(match.rows) for match in matches]
    rows, labels, boxes, anchors = map(np.concatenate, zip(*matches, strict=True))
    shares = np.repeat(1 / np.maximum(counts, 1), counts)
    device = logits[0].device
    numbers = upload(np.column_stack([boxes, anchors, shares]).astype(np.float32), device)
    true_xy, true_wh, anchors_wh, share = numbers.split(2, 1)
    indices = upload(np.stack([rows, labels]), device)
    scale_rows = indices[0].split(counts)

    tables = [x.permute(0, 2, 3, 1).reshape(-1, head.fields).float() for x in logits]
    found = torch.cat([t.index_select(0, r) for t, r in zip(tables, scale_rows, strict=True)])
    box_logits, _, class_logits = found.split([4, 1, head.fields - 5], 1)
    xy, factor = head.in_cell(box_logits)
    fit = iou(xy, factor * anchors_wh, true_xy, true_wh, recipe.box_loss)
    errors = torch.zeros_like(class_logits)
    if head.scores_classes:
        low = recipe.label_smoothing / 2
        wanted = torch.full_like(class_logits, low).scatter_(1, indices[1, :, None], 1 - low)
        errors = F.binary_cross_entropy_with_logits(class_logits, wanted, reduction="none")
    return Positives(tables, scale_rows, fit, errors, share[:, 0])


def with_gains(box: Tensor, objectness: Tensor, classes: Tensor, recipe: Recipe) -> Tensor:
    """The three terms as one tensor."""
    return torch.stack(
        [box * recipe.box_gain, objectness * recipe.objectness_gain, classes * recipe.class_gain]
    )
