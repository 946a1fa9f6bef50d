"""The anchor-free head's loss, with task-aligned assignment (Feng et al., 2021).

An object trains the cells whose present score and box already suit it best, and their score's
target is how well they suit it. So the score comes to rank boxes by their fit.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from nasx.models.head import AnchorFreeHead
from nasx.spec.recipe import Recipe
from nasx.training.augment import Objects
from nasx.training.overlap import Padded, iou, padded

_CELLS = 10  # for each object
_SCORE_POWER, _FIT_POWER = 0.5, 6
_BOX_SCALE = 100  # so that one recipe's box_gain suits both kinds of head


class Assignment(NamedTuple):
    """For each cell, [batch, cells]."""

    owners: Tensor  # which object
    targets: Tensor  # for its score; 0 where the cell is background


@torch.no_grad()
def align(
    xy: Tensor, wh: Tensor, logits: Tensor, truth: Padded, head: AnchorFreeHead
) -> Assignment:
    """Give each object its cells, from the predicted boxes and class logits."""
    true_xy, true_wh = truth.xy[..., None], truth.wh[..., None]
    # An object smaller than a cell may hold no cell's centre, so it gets the cells around it.
    reach = (true_wh / 2).clamp(min=head.strides[0])
    near = ((head.offset - true_xy).abs() < reach).all(2) & (true_wh[:, :, 0] > 0)
    fit = iou(xy[:, None], wh[:, None], true_xy, true_wh, dim=2).clamp(min=1e-3) * near
    scores = logits.sigmoid().gather(1, truth.labels[..., None].expand_as(fit))
    suits = scores.clamp(min=1e-9) ** _SCORE_POWER * fit**_FIT_POWER
    best = suits.topk(min(_CELLS, suits.shape[2])).indices
    chosen = torch.zeros_like(fit).scatter_(2, best, 1.0) * fit
    owners = chosen.max(1, keepdim=True).indices
    kept = torch.zeros_like(fit).scatter_(1, owners, 1.0) * (chosen > 0)
    suits = suits * kept
    targets = suits / (suits.amax(2, keepdim=True) + 1e-30) * (fit * kept).amax(2, keepdim=True)
    return Assignment(owners[:, 0], targets.amax(1))


def aligned_loss(
    logits: list[Tensor], objects: Objects, head: AnchorFreeHead, recipe: Recipe
) -> Tensor:
    """The box, objectness and class terms with their gains. Objectness is always 0."""
    xy, wh, class_logits = head.predictions([x.float() for x in logits])
    truth = padded(objects, len(xy), xy.device)
    owners, targets = align(xy, wh, class_logits, truth, head)
    total = targets.sum().clamp(min=1)
    true_xy, true_wh = (t.mT.gather(2, owners[:, None].expand_as(xy)) for t in truth[:2])
    box_term = ((1 - iou(xy, wh, true_xy, true_wh, recipe.box_loss)) * targets).sum() / total
    targets = targets[:, None]
    wanted = (targets * (recipe.label_smoothing / 2)).expand_as(class_logits)
    labels = truth.labels.gather(1, owners)[:, None]
    wanted = wanted.scatter(1, labels, targets * (1 - recipe.label_smoothing / 2))
    class_term = F.binary_cross_entropy_with_logits(class_logits, wanted, reduction="sum") / total
    box_term = box_term * (recipe.box_gain * _BOX_SCALE)
    return torch.stack([box_term, torch.zeros_like(box_term), class_term * recipe.class_gain])
