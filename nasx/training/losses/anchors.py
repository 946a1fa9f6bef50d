"""The losses of the heads with anchors: YOLOv5's, and Darknet's as YOLO-ReT has it.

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
from nasx.models.heads.base import Head
from nasx.spec.recipe import Recipe
from nasx.training.hardware.compute import upload
from nasx.training.losses.aligned import aligned_loss
from nasx.training.losses.overlap import iou, padded
from nasx.training.objects import Objects

_BALANCE = (4.0, 1.0, 0.4)  # of objectness, finest scale first
_CELLS = np.array([[0, 0], [1, 0], [0, 1]])  # its own, and one step towards the nearer neighbours


class Matches(NamedTuple):
    """The predictions of one scale that have an object to learn. Lengths are in cells."""

    rows: NDArray[np.int64]  # into [batch * height * width * anchors]
    labels: NDArray[np.int64]
    boxes_xywh: NDArray[np.float64]  # the centre is relative to the cell
    anchors_wh: NDArray[np.float64]


def assign(objects: Objects, head: AnchorHead, anchor_ratio: float | None) -> list[Matches]:
    """Every anchor within `anchor_ratio` of a box's size or, without one, the best alone."""
    centres = (objects.boxes_xyxy[:, :2] + objects.boxes_xyxy[:, 2:]) / 2
    sizes = objects.boxes_xyxy[:, 2:] - objects.boxes_xyxy[:, :2]
    anchors = head.anchors_wh.numpy().astype(np.float64)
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
    for scale, (stride, grid_wh) in enumerate(zip(head.strides, head.grids_wh, strict=True)):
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


class _Positives(NamedTuple):
    tables: list[Tensor]  # per scale, [predictions, fields]
    rows: tuple[Tensor, ...]  # per scale, the matched ones
    fit: Tensor  # of each match
    class_errors: Tensor  # [matches, classes]
    shares: Tensor  # what makes a sum over the matches a mean per scale


def _positives(
    logits: list[Tensor], matches: list[Matches], head: AnchorHead, recipe: Recipe
) -> _Positives:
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
    return _Positives(tables, scale_rows, fit, errors, share[:, 0])


def _yolov5_terms(
    logits: list[Tensor], objects: Objects, head: AnchorHead, recipe: Recipe
) -> list[Tensor]:
    found = _positives(logits, assign(objects, head, recipe.anchor_ratio), head, recipe)
    object_term = found.fit.new_zeros(())
    qualities = found.fit.detach().split([len(rows) for rows in found.rows])
    for table, own, quality, weight in zip(
        found.tables, found.rows, qualities, _BALANCE, strict=False
    ):
        wanted = table.new_zeros(len(table)).scatter_reduce_(0, own, quality, "amax")
        object_term = object_term + weight * F.binary_cross_entropy_with_logits(table[:, 4], wanted)
    if head.reach < 2:  # without the neighbouring cells, it has a third of the positives
        object_term = object_term * len(_CELLS)
    return [
        ((1 - found.fit) * found.shares).sum(),
        object_term * (math.prod(head.grids_wh[-1]) / 20**2),
        (found.class_errors.sum(1) * found.shares).sum() / 80,
    ]


def _darknet_terms(
    logits: list[Tensor], objects: Objects, head: AnchorHead, recipe: Recipe
) -> list[Tensor]:
    batch = len(logits[0])
    found = _positives(logits, assign(objects, head, None), head, recipe)
    with torch.no_grad():
        boxes, truth = (
            head.decode([x.float() for x in logits]),
            padded(objects, batch, logits[0].device),
        )
        xy, wh = boxes[:, None, :2], boxes[:, None, 2:4]
        far = (
            iou(xy, wh, truth.xy[..., None], truth.wh[..., None], dim=2).amax(1) < recipe.ignore_iou
        )
    object_term = found.fit.new_zeros(())
    scales = far.split([len(table) // batch for table in found.tables], 1)
    for table, own, negative in zip(found.tables, found.rows, scales, strict=True):
        wanted = table.new_zeros(len(table)).index_fill_(0, own, 1.0)
        counts = torch.maximum(negative.unflatten(1, (ANCHORS, -1)).mT.flatten(), wanted)
        object_term = object_term + F.binary_cross_entropy_with_logits(
            table[:, 4], wanted, counts, reduction="sum"
        )
    return [term / batch for term in ((1 - found.fit).sum(), object_term, found.class_errors.sum())]


def detection_loss(logits: list[Tensor], objects: Objects, head: Head, recipe: Recipe) -> Tensor:
    """The box, objectness and class terms with their gains, as a tensor of three."""
    if recipe.loss == "aligned" or not isinstance(head, AnchorHead):
        return aligned_loss(logits, objects, head, recipe)
    terms = (_yolov5_terms if recipe.loss == "yolov5" else _darknet_terms)(
        logits, objects, head, recipe
    )
    gains = recipe.box_gain, recipe.objectness_gain, recipe.class_gain
    return torch.stack([term * gain for term, gain in zip(terms, gains, strict=True)])
