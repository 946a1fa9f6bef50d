"""YOLOv5's loss."""

from torch import Tensor
from torch.nn import functional as F

from nasx.models.heads.anchors import AnchorHead
from nasx.spec.recipe import Recipe
from nasx.training.losses.anchors import positives, with_gains
from nasx.training.objects import Objects

_BALANCE = (4.0, 1.0, 0.4, 0.1)  # of objectness, finest scale first


def yolov5_loss(logits: list[Tensor], objects: Objects, head: AnchorHead, recipe: Recipe) -> Tensor:
    """Every anchor of about an object's size learns it, and its objectness learns the fit."""
    found = positives(logits, objects, head, recipe, recipe.anchor_ratio)
    object_term = found.fit.new_zeros(())
    qualities = found.fit.detach().split([len(rows) for rows in found.rows])
    for table, own, quality, weight in zip(
        found.tables, found.rows, qualities, _BALANCE, strict=False
    ):
        wanted = table.new_zeros(len(table)).scatter_reduce_(0, own, quality, "amax")
        object_term = object_term + weight * F.binary_cross_entropy_with_logits(table[:, 4], wanted)
    if head.reach < 2:  # without the neighbouring cells, it has a third of the positives
        object_term = object_term * 3
    width, height = head.grid(logits).input_wh
    return with_gains(
        ((1 - found.fit) * found.shares).sum(),
        object_term * (width * height / 640**2),
        (found.class_errors.sum(1) * found.shares).sum() / 80,
        recipe,
    )
