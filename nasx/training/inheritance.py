"""Giving a new network the weights of a trained one, and making them ready to train."""

from collections.abc import Iterable
from contextlib import ExitStack

import torch
from torch import Tensor, nn

from nasx.common.errors import NasxError
from nasx.models.blocks import Conv
from nasx.models.detector import Detector
from nasx.spec.trained import TrainedModel
from nasx.training.class_pairs import ClassPairs
from nasx.training.weights import tensors_of

_LEAST_SHARE = 0.5  # of the weights; with less, the source is another network


@torch.no_grad()
def copy_weights(model: Detector, classes: list[str], source: TrainedModel) -> float:
    """Copy what fits, and return its share of the model. Classes carry over by name."""
    theirs, own = tensors_of(source), model.state_dict()
    if source.candidate.head.kind != model.spec.head.kind:
        theirs = {name: tensor for name, tensor in theirs.items() if not name.startswith("head.")}
    lead, boxes = model.head.lead, model.head.per_cell
    pairs = ClassPairs.shared(classes, source.classes)
    own_fields = [*range(lead), *(lead + label for label in pairs.in_dataset)]
    their_fields = [*range(lead), *(lead + label for label in pairs.in_model)]
    class_layers = model.head.class_layers()
    with_class_rows = {name for name, layer in model.named_modules() if layer in class_layers}
    copied = 0
    for name in own.keys() & theirs.keys():
        target, found = own[name], theirs[name].to(own[name].device)
        if name.rpartition(".")[0] in with_class_rows:
            if target.shape[1:] == found.shape[1:]:
                rows = found.unflatten(0, (boxes, -1))[:, their_fields]
                target.unflatten(0, (boxes, -1))[:, own_fields] = rows
                copied += rows.numel()
        elif target.shape == found.shape:
            copied += target.copy_(found).numel()
    share = copied / sum(tensor.numel() for tensor in own.values())
    if share < _LEAST_SHARE:
        remedy = ", or set coco_weights to null" if model.spec.coco_weights else ""
        raise NasxError(
            f"Only {share:.0%} of the model's weights are in {source.folder}, which is a different "
            f"network. Start from a model of the same parts and width{remedy}."
        )
    return share


@torch.no_grad()
def restore_norms(model: Detector, batches: Iterable[Tensor]) -> None:
    """Fit every batch norm to these images, without changing what the network computes.

    Training normalises by each batch's own statistics. Those of a folded file, or of other images,
    are far from them, so the first step would otherwise wreck the features. Every filter is also
    brought to length 1, so that one learning rate suits them all.
    """
    blocks = [module for module in model.modules() if isinstance(module, Conv)]
    moments: dict[nn.Module, list[Tensor]] = {block.conv: [] for block in blocks}

    def note(conv: nn.Module, _: object, output: Tensor) -> None:
        moments[conv].append(torch.stack(torch.var_mean(output, (0, 2, 3), correction=0)))

    modes = {module: module.training for module in model.modules()}
    model.eval()
    # YOLO26 runs both of its branches only in training.
    model.head.training = True
    with ExitStack() as hooks:
        for block in blocks:
            hooks.enter_context(block.conv.register_forward_hook(note))
        for images in batches:
            model(images)
    for module, mode in modes.items():
        module.training = mode
    for block in blocks:
        variances, means = torch.stack(moments[block.conv]).unbind(1)
        _refit(block, means.mean(0), variances.mean(0) + means.var(0, correction=0))


def _refit(block: Conv, mean: Tensor, variance: Tensor) -> None:
    conv, norm = block.conv, block.norm
    assert isinstance(norm, nn.BatchNorm2d)
    assert norm.running_mean is not None and norm.running_var is not None
    gain = norm.weight / (norm.running_var + norm.eps).sqrt()
    norm.bias.add_(gain * (mean - norm.running_mean))
    factor = 1 / conv.weight.flatten(1).norm(dim=1).clamp(min=1e-6)
    conv.weight *= factor.view(-1, 1, 1, 1)
    if conv.bias is not None:
        conv.bias *= factor
    norm.running_mean.copy_(mean * factor)
    norm.running_var.copy_(variance * factor.square())
    norm.weight.copy_(gain / factor * (norm.running_var + norm.eps).sqrt())
