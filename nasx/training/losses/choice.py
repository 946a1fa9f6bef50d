"""Which loss a recipe asks for."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from nasx.models.heads.anchors import AnchorHead
from nasx.models.heads.base import Head
from nasx.spec.custom import is_custom, registered
from nasx.spec.recipe import Recipe
from nasx.training.losses.aligned import aligned_loss
from nasx.training.losses.darknet import darknet_loss
from nasx.training.losses.yolov5 import yolov5_loss
from nasx.training.objects import Objects

# From the logits, their objects and the head, the box, objectness and class terms with their gains.
Loss = Callable[[list[Tensor], Objects, Any, Recipe], Tensor]

_FOR_ANCHORS: dict[str, Loss] = {"yolov5": yolov5_loss, "darknet": darknet_loss}


def loss_for(recipe: Recipe, head: Head) -> Loss:
    """A head without anchors takes the aligned loss in place of one that needs them."""
    if is_custom(recipe.loss):
        return registered("loss", recipe.loss)
    if isinstance(head, AnchorHead):
        return _FOR_ANCHORS.get(recipe.loss, aligned_loss)
    return aligned_loss
