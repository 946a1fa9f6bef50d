"""Reading a .pt file of YOLOv5's or Ultralytics', or a .pth file of YOLOX's."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from nasx.artifacts.imported import ImportedModel
from nasx.artifacts.importing.checkpoint_layers import layers_in
from nasx.artifacts.importing.layers import (
    Layer,
    Misfit,
    NormalisedInput,
    load_layers,
    new_network,
    own_layers,
)
from nasx.artifacts.importing.matching import Match, match_family
from nasx.artifacts.importing.pickled_network import PickledNetwork
from nasx.artifacts.importing.pickles import StandIn, load_checkpoint
from nasx.artifacts.importing.training_record import TrainingRecord
from nasx.artifacts.weights import tensor_bytes
from nasx.common.errors import NasxError
from nasx.common.files import file_digest
from nasx.data.class_names import MERGED, listed_names
from nasx.deploy.onnx.layouts import YOLOX_STRIDES
from nasx.deploy.onnx.metadata import Metadata
from nasx.deploy.onnx.pixel_values import takes_bytes
from nasx.spec.candidate import Candidate
from nasx.spec.coco import COCO_CLASSES

_YOLOX_STEM = "backbone.backbone.stem."


class _Rebuilt(NamedTuple):
    """What a checkpoint holds, without what the files beside it add."""

    match: Match
    candidate: Candidate
    weights: bytes  # of a safetensors file
    names: tuple[str, ...] | None
    licence: str
    record: TrainingRecord


def import_checkpoint(file: Path) -> ImportedModel:
    """Nothing that the file names is imported or run."""
    rebuilt = _rebuilt(file, file_digest(file))
    record = rebuilt.record.completed(file, rebuilt.match)
    about = Metadata(
        names=list(rebuilt.names) if rebuilt.names else None,
        input_wh=record.input_wh,
        by_nasx=False,
        licence=rebuilt.licence,
        trained_on_name=record.dataset,
    )
    return ImportedModel.of(file, rebuilt.candidate, rebuilt.match.classes, rebuilt.weights, about)


@lru_cache(maxsize=2)
def _rebuilt(file: Path, digest: str) -> _Rebuilt:
    """A program that calls the API in a loop has its file read once, until `digest` changes."""
    checkpoint = load_checkpoint(file)
    stored = checkpoint.get("ema") or checkpoint.get("model") or checkpoint
    try:
        if isinstance(stored, StandIn):
            return _from_network_object(stored, checkpoint, file)
        return _from_yolox_weights(stored, file)
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        # A pickle can hold any value in any place.
        raise Misfit(file, f"its parts are not where they belong ({error!r})") from error


def _from_network_object(root: StandIn, checkpoint: dict[str, Any], file: Path) -> _Rebuilt:
    pickled = PickledNetwork(root, file)
    settings = _settings(checkpoint, root)
    names = listed_names(vars(root).get("names"))
    if settings.get("single_cls") is True and names and len(names) > 1:
        # Some of Ultralytics' releases keep every class in the head, but train only the first.
        pickled.keep_first_class()
        names = MERGED
    one_to_one = pickled.layers(one_to_one=True)
    one_to_many = pickled.layers(one_to_one=False)
    layers = one_to_many or one_to_one or []
    match = match_family(layers, pickled.strides, file)
    candidate = match.candidate
    if candidate.head.has_anchors:
        in_cells = pickled.tensors[f"{pickled.head}.anchors"].float()
        anchors = (in_cells * torch.tensor(candidate.strides).view(-1, 1, 1)).tolist()
        candidate = candidate.with_anchors(anchors, file)
        candidate = candidate.changed({"head.single_class_factor": match.classes == 1})
    has_two_branches = "end_to_end" in candidate.head.part.uses
    if has_two_branches and one_to_many is None:
        candidate = candidate.changed({"head.end_to_end": True})

    network = new_network(candidate, match.classes)
    pickled.check_connections(match, network)
    load_layers(own_layers(network), layers)
    if has_two_branches:
        match_family(one_to_one or layers, pickled.strides, file)
        load_layers(own_layers(network, one_to_one=True), one_to_one or layers)
    licence = checkpoint.get("license")
    return _Rebuilt(
        match,
        candidate,
        tensor_bytes(network.state_dict()),
        tuple(names) if names and len(names) == match.classes else None,
        licence if licence and isinstance(licence, str) else match.files.licence,
        TrainingRecord.of(settings),
    )


def _from_yolox_weights(stored: Mapping[str, Any], file: Path) -> _Rebuilt:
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
    stored_layers = layers_in(tensors, "head")
    layers = [layer.without_focus() for layer in stored_layers[:1]] + stored_layers[1:]
    match = match_family(layers, YOLOX_STRIDES, file)
    _check_pixel_values(stored_layers[0], file)
    network = new_network(match.candidate, match.classes)
    load_layers(own_layers(network), layers)
    names = tuple(COCO_CLASSES) if match.classes == len(COCO_CLASSES) else None
    weights = tensor_bytes(network.state_dict())
    return _Rebuilt(match, match.candidate, weights, names, match.files.licence, TrainingRecord())


def _check_pixel_values(stem: Layer, file: Path) -> None:
    weight, bias = stem.folded()
    if takes_bytes(weight.numpy(force=True), bias.numpy(force=True)) is False:
        raise NasxError(
            f"{NormalisedInput(file)} Export it to ONNX, which nasx can score and time as it is."
        )


def _settings(checkpoint: dict[str, Any], root: StandIn) -> dict[str, Any]:
    """Those of its training, which some releases do not store."""
    stored = checkpoint.get("train_args") or checkpoint.get("opt") or vars(root).get("args") or {}
    settings = dict(vars(stored) if isinstance(stored, StandIn) else stored)
    data = settings.get("data")
    if isinstance(data, StandIn) and data.kind.endswith("Path"):
        settings["data"] = "/".join(map(str, data.given))
    return settings
