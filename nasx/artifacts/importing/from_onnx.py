"""Reading an ONNX file into a network, checked against what ONNX Runtime makes of the file."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor

from nasx.artifacts.imported import ImportedModel
from nasx.artifacts.importing.layers import (
    Misfit,
    NormalisedInput,
    NotRebuilt,
    load_layers,
    new_network,
    own_layers,
)
from nasx.artifacts.importing.matching import match_family
from nasx.artifacts.importing.onnx_layers import read_layers
from nasx.artifacts.importing.own_exports import read_own_export
from nasx.artifacts.importing.training_record import TrainingRecord
from nasx.artifacts.weights import tensor_bytes
from nasx.deploy.onnx.detector import OnnxDetector
from nasx.deploy.onnx.file import OpenSize, has_half_weights, load_onnx
from nasx.deploy.onnx.layouts import Layout
from nasx.deploy.onnx.metadata import Metadata
from nasx.deploy.onnx.pixel_values import PixelValues
from nasx.deploy.onnx.probe_image import probe_image
from nasx.deploy.onnx.quantised import is_quantised
from nasx.models.detector import Decoding, Detector
from nasx.models.heads.anchors import ANCHORS
from nasx.spec.candidate import Candidate
from nasx.spec.model import MAX_SIDE

_USUAL_WH = (640, 640)  # for a file whose input is open, and that states no size
_TOLERANCE, _HALF_TOLERANCE = 0.005, 0.05  # as shares of the values, or of their usual size


@torch.no_grad()
def import_onnx(file: Path) -> ImportedModel:
    """Raises `NotRebuilt` unless nasx's network gives the file's own output."""
    try:
        model, has_size = load_onnx(file), True
    except OpenSize:
        model, has_size = load_onnx(file, usual_wh=_USUAL_WH), False
    if is_quantised(model):
        raise NotRebuilt(
            f"{file} is quantised to INT8. Give the float model that it was made from."
        )
    original = OnnxDetector(model, file)
    about = replace(original.metadata, names=original.names)
    image = probe_image(*original.input_wh)
    their_output = torch.from_numpy(
        original.box_format.to_standard(original.columns(image), original.input_wh)
    )
    tolerance = _HALF_TOLERANCE if has_half_weights(model) else _TOLERANCE
    if about.network:
        candidate, network = read_own_export(model, about.network, file)
        own = Decoding(network)(torch.from_numpy(image))
        unpadded = their_output[:, : own.shape[1], : own.shape[2]]
        if not _same_boxes(own, unpadded, original, tolerance):
            raise NotRebuilt(f"{file} no longer computes what the network in its metadata does.")
        names = about.names and about.names[: network.classes]
        about = replace(about, names=names, input_wh=original.input_wh)
        return _imported(file, candidate, network, about)

    found = read_layers(model, file)
    match = match_family(found.layers, found.strides, file)
    if original.pixel_values is PixelValues.NORMALISED:
        raise NormalisedInput(file)
    head = match.candidate.head
    has_one_box_each = original.layout is Layout.END_TO_END or about.nms_iou == 1
    changes = {
        "head.end_to_end": "end_to_end" in head.part.uses and has_one_box_each,
        "head.single_class_factor": head.has_anchors and match.classes == 1 and not about.by_nasx,
        "image_size": "{}x{}".format(*original.input_wh),
    }
    candidate = match.candidate.changed(changes, file)
    their_logits = _raw_predictions(model, found.predictions, image, file)
    if head.has_anchors and not original.layout.is_list:
        candidate = _with_anchors(candidate, their_logits, their_output, file)

    network = new_network(candidate, match.classes)
    load_layers(own_layers(network), found.layers)
    if "end_to_end" in head.part.uses:
        # A file holds only one of the two branches, which is the best start for the other too.
        load_layers(own_layers(network, one_to_one=True), found.layers)
    logits = network(torch.from_numpy(image))
    for own, theirs, names in zip(logits, their_logits, found.predictions, strict=True):
        if own.shape != theirs.shape or _error(own, theirs, theirs.std()).max() > tolerance:
            cause = f"it has the layers of {match.name}, but gives other values at {names[0]}"
            raise Misfit(file, cause)
    if not _same_boxes(network.head.decode(their_logits), their_output, original, tolerance):
        raise Misfit(file, f"it has the layers of {match.name}, but decodes its boxes otherwise")
    record = TrainingRecord(original.input_wh if has_size else None).completed(file, match)
    about = replace(about, input_wh=record.input_wh, licence=about.licence or match.files.licence)
    return _imported(file, candidate, network, about)


def _imported(
    file: Path, candidate: Candidate, network: Detector, about: Metadata
) -> ImportedModel:
    weights = tensor_bytes(network.state_dict())
    return ImportedModel.of(file, candidate, network.classes, weights, about)


def _raw_predictions(
    model: onnx.ModelProto, scales: list[list[str]], image: NDArray[np.float32], file: Path
) -> list[Tensor]:
    """What the original's head gives at each scale, before it is decoded."""
    tapped = onnx.ModelProto()
    tapped.CopyFrom(model)
    names = [name for scale in scales for name in scale]
    tapped.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    values = dict(zip(names, OnnxDetector(tapped, file).outputs(image)[-len(names) :], strict=True))
    return [torch.from_numpy(np.hstack([values[name] for name in scale])) for scale in scales]


def _with_anchors(
    candidate: Candidate, logits: list[Tensor], output: Tensor, file: Path
) -> Candidate:
    """YOLOv5 may refit its anchors. They are read off its boxes, however the graph stores them."""
    counts = [ANCHORS * scale[0, 0].numel() for scale in logits]
    if sum(counts) != output.shape[2]:
        raise Misfit(file, "its output does not have three boxes for each cell")
    anchors = []
    for scale, sizes in zip(logits, output[0, 2:4].split(counts, 1), strict=True):
        factors = (2 * scale[0].unflatten(0, (ANCHORS, -1))[:, 2:4].flatten(2).sigmoid()).square()
        ratios = sizes.unflatten(1, (ANCHORS, -1)).transpose(0, 1) / factors
        anchors.append(ratios.nanmedian(2).values.double().round(decimals=3).tolist())
    return candidate.with_anchors(anchors, file)


def _error(own: Tensor, theirs: Tensor, usual: Tensor | float) -> Tensor:
    return ((own - theirs).abs() / (theirs.abs() + usual)).nan_to_num(nan=torch.inf)


def _same_boxes(own: Tensor, theirs: Tensor, original: OnnxDetector, tolerance: float) -> bool:
    """Both are [1, 4 + classes, boxes]. A list holds only some of the boxes, in its own order."""
    if own.shape[1] != theirs.shape[1]:
        return False
    # nasx bounds a box's size, far beyond any image's.
    own, theirs = own.clamp(max=MAX_SIDE), theirs.clamp(max=MAX_SIDE)
    usual = torch.ones(own.shape[1], 1)
    usual[:4] = 32
    if original.layout is Layout.BEST_CLASS and own.shape == theirs.shape:
        own[:, 4:] *= theirs[:, 4:] > 0
    if not original.layout.is_list:
        return own.shape == theirs.shape and bool(_error(own, theirs, usual).max() <= tolerance)
    for listed in theirs[0].T:
        score, label = listed[4:].max(0)
        fields = [0, 1, 2, 3, 4 + int(label)]
        errors = _error(own[0, fields], listed[fields, None], usual[fields])
        if score > 0 and errors.amax(0).min() > tolerance:
            return False
    return True
