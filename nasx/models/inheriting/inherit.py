"""Giving a new network the weights of a trained one, and making them ready to train."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn

from nasx.common.errors import NasxError
from nasx.data.class_pairs import ClassPairs
from nasx.models.blocks.conv import Conv
from nasx.models.detector import Detector
from nasx.models.inheriting.activations import Batch
from nasx.models.inheriting.regression import fit_to_parent, name_in_parent
from nasx.spec.descent import can_descend
from nasx.spec.model import ModelSpec

_LEAST_SHARE = 0.5  # of the weights; with less, the source is another network


class Source(NamedTuple):
    """A trained network."""

    name: str
    spec: ModelSpec
    classes: list[str]
    tensors: dict[str, Tensor]


def inherit(model: Detector, classes: list[str], source: Source, batches: Sequence[Batch]) -> str:
    """Give a new model the source's weights, ready to train, and say how in a few words.

    `batches` are some of the training images.
    """
    with _in_inference(model):
        parent = source.spec
        if parent.architecture() != model.spec.architecture() and can_descend(model.spec, parent):
            with torch.random.fork_rng(devices=[]):
                # The seed is for the rows of new classes.
                torch.manual_seed(0)
                teacher = Detector(parent, model.classes).to(batches[0][0].device)
            copy_weights(teacher, classes, source)
            fit_to_parent(model, teacher, batches)
            how = "The weights are fitted to those of"
        else:
            how = f"{copy_weights(model, classes, source):.0%} of the weights come from"
    restore_norms(model, [images for images, _ in batches])
    return f"{how} {source.name}"


@torch.no_grad()
def copy_weights(model: Detector, classes: list[str], source: Source) -> float:
    """Copy what fits, and return its share of the model. Classes carry over by name."""
    theirs, own = source.tensors, model.state_dict()
    if source.spec.head.kind != model.spec.head.kind:
        theirs = {name: tensor for name, tensor in theirs.items() if not name.startswith("head.")}
    lead, boxes = model.head.lead, model.head.per_cell
    pairs = ClassPairs.shared(classes, source.classes)
    own_fields = [*range(lead), *(lead + label for label in pairs.in_dataset)]
    their_fields = [*range(lead), *(lead + label for label in pairs.in_model)]
    class_layers = model.head.class_layers()
    with_class_rows = {name for name, layer in model.named_modules() if layer in class_layers}
    # A head that does not say where its classes are can keep its outputs only for the same ones.
    unplaced = model.head.output_layers() if not class_layers and classes != source.classes else []
    left_new = {name for name, layer in model.named_modules() if layer in unplaced}
    copied = 0
    for name, target in own.items():
        found = theirs.get(name_in_parent(name, model.spec, source.spec))
        if found is None or name.rpartition(".")[0] in left_new:
            continue
        found = found.to(target.device)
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
            f"Only {share:.0%} of the model's weights are in {source.name}, which is a different "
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

    with _in_inference(model), ExitStack() as hooks:
        for block in blocks:
            hooks.enter_context(block.conv.register_forward_hook(note))
        for images in batches:
            model(images)
    # A user's part may have blocks that do not run in inference.
    for block in (block for block in blocks if moments[block.conv]):
        variances, means = torch.stack(moments[block.conv]).unbind(1)
        _refit(block, means.mean(0), variances.mean(0) + means.var(0, correction=0))


@contextmanager
def _in_inference(model: Detector) -> Iterator[None]:
    """Afterwards each layer is in its own mode again, since a frozen one's differs."""
    modes = {module: module.training for module in model.modules()}
    model.eval()
    # YOLO26 runs both of its branches only in training.
    model.head.training = True
    try:
        yield
    finally:
        for module, mode in modes.items():
            module.training = mode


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
