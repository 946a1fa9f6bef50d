"""The loss with task-aligned assignment (Feng et al., 2021), which suits every head.

An object trains the cells whose present score and box already suit it best, and their score's
target is how well they suit it. So the score comes to rank boxes by their fit.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from nasx.models.heads.base import Grid, Head, Predictions
from nasx.models.heads.distances import BINS
from nasx.spec.recipe import Recipe
from nasx.training.losses.overlap import Padded, iou, padded
from nasx.training.objects import Objects

_CELLS = 20  # for each object
_SCORE_POWER, _FIT_POWER = 0.5, 3  # The paper has 6, which leaves most of those cells no weight.
_BOX_SCALE = 100  # so that one recipe's box_gain suits every loss
_SIDES_SHARE = 0.2  # of the box's gain, for the term on a box's four distances
_LEAST_SIDE = 0.01  # pixels; YOLO26's distances can turn a box inside out


class Assignment(NamedTuple):
    """For each cell, [batch, cells]."""

    owners: Tensor  # which object
    targets: Tensor  # for its score; 0 where the cell is background


@torch.no_grad()
def align(found: Predictions, truth: Padded, grid: Grid) -> Assignment:
    """Give each object its cells, from the predicted boxes and class logits."""
    scores = found.class_logits.sigmoid()
    choices = [_best_cells(found, scores, some, grid) for some in truth.in_parts(scores.shape[2])]
    cells, fit, suits = (torch.cat(parts, 1) for parts in zip(*choices, strict=True))

    def by_cell(values: Tensor, reduce: str) -> Tensor:
        """From a value for each choice, one for each cell. It is 0 where nothing chose the cell."""
        empty = values.new_zeros(len(values), scores.shape[2])
        return empty.scatter_reduce_(
            1, cells.flatten(1), values.flatten(1), reduce, include_self=False
        )

    def by_choice(values: Tensor) -> Tensor:
        return values.gather(1, cells.flatten(1)).view_as(cells)

    # A cell that several objects chose goes to the first of those whose box it fits best.
    objects = torch.arange(cells.shape[1], device=cells.device)[:, None].expand_as(cells)
    fits_best = fit == by_choice(by_cell(fit, "amax"))
    owners = by_cell(objects.where(fits_best, cells.shape[1]), "amin")
    kept = (by_choice(owners) == objects) & (fit > 0)
    suits = suits * kept
    targets = suits / (suits.amax(2, keepdim=True) + 1e-30) * (fit * kept).amax(2, keepdim=True)
    return Assignment(owners, by_cell(targets, "amax"))


def _best_cells(
    found: Predictions, scores: Tensor, truth: Padded, grid: Grid
) -> tuple[Tensor, Tensor, Tensor]:
    """The cells that each object chooses, their fit, and how well they suit it.

    All three are [batch, objects, choices].
    """
    true_xy, true_wh = truth.xy[..., None], truth.wh[..., None]
    # An object smaller than a cell may hold no cell's centre, so it gets the cells around it.
    reach = (true_wh / 2).clamp(min=grid.strides[0])
    near = ((grid.centres - true_xy).abs() < reach).all(2) & (true_wh[:, :, 0] > 0)
    fit = iou(found.xy[:, None], found.wh[:, None], true_xy, true_wh, dim=2).clamp(min=1e-3) * near
    scores = scores.gather(1, truth.labels[..., None].expand_as(fit))
    suits = scores.clamp(min=1e-9) ** _SCORE_POWER * fit**_FIT_POWER
    suits, cells = suits.topk(1 if found.one_to_one else min(_CELLS, suits.shape[2]))
    return cells, fit.gather(2, cells), suits


def aligned_loss(logits: list[Tensor], objects: Objects, head: Head, recipe: Recipe) -> Tensor:
    """The box, objectness and class terms with their gains. Objectness is always 0."""
    truth = padded(objects, len(logits[0]), logits[0].device)
    branches = head.predictions([x.float() for x in logits])
    grid = head.grid(logits)
    return torch.stack([_branch_loss(found, truth, grid, recipe) for found in branches]).sum(0)


def _branch_loss(found: Predictions, truth: Padded, grid: Grid, recipe: Recipe) -> Tensor:
    found = found._replace(wh=found.wh.clamp(min=_LEAST_SIDE))
    owners, targets = align(found, truth, grid)
    total = targets.sum().clamp(min=1)
    places = owners[:, None].expand_as(found.xy)
    true_xy, true_wh = truth.xy.mT.gather(2, places), truth.wh.mT.gather(2, places)
    box_errors = 1 - iou(found.xy, found.wh, true_xy, true_wh, recipe.box_loss)
    if found.sides is not None:
        box_errors = box_errors + _SIDES_SHARE * _side_errors(found.sides, true_xy, true_wh, grid)
    box_term = (box_errors * targets).sum() / total * (recipe.box_gain * _BOX_SCALE)

    targets = targets[:, None]
    wanted = (targets * (recipe.label_smoothing / 2)).expand_as(found.class_logits)
    labels = truth.labels.gather(1, owners)[:, None]
    wanted = wanted.scatter(1, labels, targets * (1 - recipe.label_smoothing / 2))
    class_errors = F.binary_cross_entropy_with_logits(found.class_logits, wanted, reduction="sum")
    if found.given_object is not None:
        class_errors = class_errors + _errors_given_object(found.given_object, labels, targets)
    class_term = class_errors / total * recipe.class_gain
    return torch.stack([box_term, torch.zeros_like(box_term), class_term])


def _errors_given_object(logits: Tensor, labels: Tensor, targets: Tensor) -> Tensor:
    """The error of the classes alone, summed over the cells that have an object.

    In its product with the objectness, a wrong class that is sure of itself has no gradient left.
    """
    wanted = torch.zeros_like(logits).scatter_(1, labels, 1.0)
    return F.binary_cross_entropy_with_logits(logits, wanted, targets, reduction="sum")


def _side_errors(sides: Tensor, true_xy: Tensor, true_wh: Tensor, grid: Grid) -> Tensor:
    """For each cell, how far its four distances are from the box's, [batch, cells]."""
    offsets = true_xy - grid.centres
    cell_sides = grid.sides[:, :1]
    wanted = torch.cat([true_wh / 2 - offsets, true_wh / 2 + offsets], 1) / cell_sides
    if sides.shape[1] == 4:
        image_side = max(grid.input_wh)
        errors: Tensor = (sides - wanted).abs() * cell_sides / image_side
        return errors.mean(1)
    # The distribution focal loss (Li et al., 2020) trains the two bins around each distance.
    wanted = wanted.clamp(0, BINS - 1.01)[:, :, None]
    lower = wanted.long()
    log_chances = sides.unflatten(1, (4, BINS)).log_softmax(2)
    between: Tensor = log_chances.gather(2, lower).lerp(
        log_chances.gather(2, lower + 1), wanted - lower
    )
    return -between.mean((1, 2))
