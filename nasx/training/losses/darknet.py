"""Darknet's loss, as YOLO-ReT has it."""

import torch
from torch import Tensor
from torch.nn import functional as F

from nasx.models.heads.anchors import ANCHORS, AnchorHead
from nasx.spec.recipe import Recipe
from nasx.training.losses.anchors import positives, with_gains
from nasx.training.losses.overlap import iou, padded
from nasx.training.objects import Objects


def darknet_loss(
    logits: list[Tensor], objects: Objects, head: AnchorHead, recipe: Recipe
) -> Tensor:
    """An object's best anchor alone learns it. Other boxes that are near to it are ignored."""
    batch = len(logits[0])
    found = positives(logits, objects, head, recipe, anchor_ratio=None)
    with torch.no_grad():
        boxes = head.decode([x.float() for x in logits])
        xy, wh = boxes[:, None, :2], boxes[:, None, 2:4]
        fits = [
            iou(xy, wh, some.xy[..., None], some.wh[..., None], dim=2).amax(1)
            for some in padded(objects, batch, boxes.device).in_parts(boxes.shape[2])
        ]
        far = torch.stack(fits).amax(0) < recipe.ignore_iou
    object_term = found.fit.new_zeros(())
    scales = far.split([len(table) // batch for table in found.tables], 1)
    for table, own, negative in zip(found.tables, found.rows, scales, strict=True):
        wanted = table.new_zeros(len(table)).index_fill_(0, own, 1.0)
        counts = torch.maximum(negative.unflatten(1, (ANCHORS, -1)).mT.flatten(), wanted)
        object_term = object_term + F.binary_cross_entropy_with_logits(
            table[:, 4], wanted, counts, reduction="sum"
        )
    box_term, class_term = (1 - found.fit).sum(), found.class_errors.sum()
    return with_gains(box_term / batch, object_term / batch, class_term / batch, recipe)
