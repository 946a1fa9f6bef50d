"""Reading a .pt file of YOLOv5's or Ultralytics', or a .pth file of YOLOX's."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from nasx.common.errors import NasxError
from nasx.export.metadata import Metadata
from nasx.importing.checkpoint_layers import layers_in
from nasx.importing.imported import ImportedModel
from nasx.importing.layers import Misfit, load_layers, own_layers
from nasx.importing.matching import Match, match_preset
from nasx.importing.pickled_network import PickledNetwork
from nasx.importing.pickles import StandIn, load_checkpoint
from nasx.models.detector import Detector
from nasx.spec.candidate import Candidate
from nasx.spec.coco import COCO_CLASSES
from nasx.spec.model import STRIDES

_YOLOX_STEM = "backbone.backbone.stem."


def import_checkpoint(file: Path) -> ImportedModel:
    """Nothing that the file names is imported or run."""
    checkpoint = load_checkpoint(file)
    stored = checkpoint.get("ema") or checkpoint.get("model") or checkpoint
    try:
        if isinstance(stored, StandIn):
            return _from_network_object(stored, checkpoint, file)
        return _from_yolox_weights(stored, file)
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        # A pickle can hold any value in any place.
        raise Misfit(file, f"its parts are not where they belong ({error!r})") from error


def _from_network_object(root: StandIn, checkpoint: dict[str, Any], file: Path) -> ImportedModel:
    pickled = PickledNetwork(root, file)
    one_to_one = pickled.layers(one_to_one=True)
    one_to_many = pickled.layers(one_to_one=False)
    layers = one_to_many or one_to_one or []
    match = match_preset(layers, file)
    candidate = match.candidate
    if candidate.head.has_anchors:
        in_cells = pickled.tensors[f"{pickled.head}.anchors"].float()
        anchors = (in_cells * torch.tensor(STRIDES).view(-1, 1, 1)).tolist()
        changes = {"head.anchors": anchors, "head.single_class_factor": match.classes == 1}
        candidate = candidate.changed(changes, file)
    if candidate.head.kind == "yolo26" and one_to_many is None:
        candidate = candidate.changed({"head.end_to_end": True})

    network = _new_network(candidate, match.classes)
    pickled.check_connections(match, network)
    load_layers(own_layers(network), layers)
    if candidate.head.kind == "yolo26":
        match_preset(one_to_one or layers, file)
        load_layers(own_layers(network, one_to_one=True), one_to_one or layers)
    licence = checkpoint.get("license")
    about = Metadata(
        names=_class_names(root, match),
        input_wh=_input_wh(checkpoint),
        by_nasx=False,
        licence=licence if isinstance(licence, str) else None,
    )
    return ImportedModel.of(file, candidate, network, about)


def _from_yolox_weights(stored: Mapping[str, Any], file: Path) -> ImportedModel:
    # Training on several GPUs can leave this prefix on every name.
    tensors = {
        name.removeprefix("module."): value
        for name, value in stored.items()
        if isinstance(value, Tensor)
    }
    if not any(name.startswith(_YOLOX_STEM) for name in tensors):
        raise NasxError(
            f"{file} holds neither a whole YOLOv5 or Ultralytics model, nor YOLOX's weights. Give "
            "the checkpoint that the training wrote, such as best.pt, or an ONNX export."
        )
    layers = layers_in(tensors, "head")
    layers = [layer.without_focus() for layer in layers[:1]] + layers[1:]
    match = match_preset(layers, file)
    network = _new_network(match.candidate, match.classes)
    load_layers(own_layers(network), layers)
    names = COCO_CLASSES if match.classes == len(COCO_CLASSES) else None
    return ImportedModel.of(file, match.candidate, network, Metadata(names=names, by_nasx=False))


def _new_network(candidate: Candidate, classes: int) -> Detector:
    with torch.random.fork_rng(devices=[]):
        return Detector(candidate, classes)


def _class_names(root: StandIn, match: Match) -> list[str] | None:
    names = vars(root).get("names") or []
    if isinstance(names, dict):
        names = [names[label] for label in sorted(names, key=int)]
    return [str(name) for name in names] if len(names) == match.classes else None


def _input_wh(checkpoint: dict[str, Any]) -> tuple[int, int] | None:
    """The size that it was trained at. Its trainer rounds that up to whole cells too."""
    settings = checkpoint.get("train_args") or checkpoint.get("opt") or {}
    size = (vars(settings) if isinstance(settings, StandIn) else settings).get("imgsz")
    if not size:
        return None
    sides = size if isinstance(size, list | tuple) else [size]
    height, width = (math.ceil(side / STRIDES[-1]) * STRIDES[-1] for side in (sides[0], sides[-1]))
    return width, height
