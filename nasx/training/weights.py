"""A trained model's weights: storing and loading them, and copying them into another model."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from nasx.common.errors import NasxError
from nasx.data.pixel_range import PixelRange
from nasx.data.seen import SeenImages
from nasx.export.metadata import Metadata
from nasx.models.detector import Detector
from nasx.spec.trained import SEEN, TrainedModel


def tensor_bytes(tensors: Mapping[str, Tensor]) -> bytes:
    """Tensors as the content of a safetensors file."""
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    return safetensors.torch.save(plain)


def load_tensors(path: Path) -> dict[str, Tensor]:
    """The tensors in a safetensors file."""
    try:
        return safetensors.torch.load_file(path)
    except (OSError, SafetensorError) as error:
        raise NasxError(f"Cannot read the weights in {path}: {error}.") from error


def load_detector(trained: TrainedModel) -> Detector:
    """A trained model's network, ready for inference."""
    detector = Detector(trained.candidate, len(trained.classes))
    try:
        detector.load_state_dict(load_tensors(trained.weights))
    except RuntimeError as error:
        raise NasxError(f"{trained.weights} does not fit the spec.yaml beside it.") from error
    return detector.eval()


def seen_by(trained: TrainedModel) -> SeenImages | None:
    """The images that it trained on. Formats 1 and 2 did not record them."""
    file = trained.folder / SEEN
    return SeenImages.read(file) if file.exists() else None


def pixel_range_of(trained: TrainedModel) -> PixelRange | None:
    """How it reads 16-bit images. None if it was trained on none."""
    stored = trained.facts.get("pixel_range")
    return PixelRange(*stored) if stored else None


@torch.no_grad()
def copy_weights(model: Detector, classes: list[str], source: TrainedModel) -> float:
    """Copy what fits, and return its share of the model. Classes carry over by name."""
    theirs, own = load_tensors(source.weights), model.state_dict()
    lead, boxes = model.head.lead, model.head.per_cell
    same_head = source.candidate.head.kind == model.spec.head.kind
    pairs = [(i, i) for i in range(lead)] + [
        (lead + i, lead + source.classes.index(name))
        for i, name in enumerate(classes)
        if name in source.classes
    ]
    own_fields, their_fields = ([pair[side] for pair in pairs] for side in (0, 1))
    copied = 0
    for name in own.keys() & theirs.keys():
        target, found = own[name], theirs[name].to(own[name].device)
        if name.startswith("head.") and not same_head:
            continue
        if name.startswith("head.convs.") and target.shape[1:] == found.shape[1:]:
            rows = found.unflatten(0, (boxes, -1))[:, their_fields]
            target.unflatten(0, (boxes, -1))[:, own_fields] = rows
            copied += rows.numel()
        elif target.shape == found.shape:
            copied += target.copy_(found).numel()
    share = copied / sum(tensor.numel() for tensor in own.values())
    if share < 0.5:
        raise NasxError(
            f"Only {share:.0%} of the model's weights are in {source.folder}, which is a different "
            "network. Start from a model of the same parts and width."
        )
    return share


def export_metadata(trained: TrainedModel) -> Metadata:
    """What an exported file carries of the model's training."""
    return Metadata(
        pixel_range=pixel_range_of(trained),
        nms_iou=trained.candidate.recipe.nms_iou,
        seen=seen_by(trained),
    )
