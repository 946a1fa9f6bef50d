"""Finding the preset that a list of layers is, or the first layer that fits none."""

from dataclasses import dataclass

import torch
from torch import nn

from nasx.artifacts.importing.layers import LINEAR, SILU, Layer, Misfit, own_layers
from nasx.data.labels import MAX_CLASSES
from nasx.models.blocks.conv import Conv
from nasx.models.blocks.csp import SPPF
from nasx.models.detector import Detector
from nasx.models.heads.anchors import ANCHORS
from nasx.spec.candidate import Candidate
from nasx.spec.model import C2F_FAMILIES
from nasx.spec.presets import PRESETS
from nasx.spec.recipes import FINETUNE

_FAMILIES = ("yolov5-", "yolov5u-", "yolov8-", "yolo11-", "yolo26-", "yolox-")


@dataclass(frozen=True)
class Match:
    """How far a file's layers follow a preset."""

    preset: str
    candidate: Candidate  # the preset, with what the file's own layers add to it
    classes: int
    fitting: int  # layers, from the first
    misfit: str | None


def match_preset(layers: list[Layer], file: object) -> Match:
    """Raises `Misfit`, which names where the nearest preset first differs."""
    if not layers:
        raise Misfit(file, "it has no convolutions with stored weights")
    presets = [name for name in PRESETS if name.startswith(_FAMILIES)]
    stem_width = len(layers[0].weight)
    likely = [name for name in presets if PRESETS[name].channels[0] == stem_width]
    matches = [_compared(name, layers) for name in likely or presets[:1]]
    best = max(matches, key=lambda match: (match.misfit is None, match.fitting))
    if best.misfit:
        raise Misfit(file, best.misfit)
    return best


def _compared(preset: str, layers: list[Layer]) -> Match:
    candidate = Candidate.preset(preset).changed({"coco_weights": None})
    candidate = candidate.model_copy(update={"recipe": FINETUNE})
    rows, class_width = layers[-1].weight.shape[:2]
    classes = rows // ANCHORS - 5 if candidate.head.has_anchors else rows
    classes = min(max(classes, 1), MAX_CLASSES)
    if candidate.head.kind in C2F_FAMILIES and 8 <= class_width <= 2048:
        candidate = candidate.changed({"head.class_width": class_width})
    with torch.device("meta"):
        network = Detector(candidate, classes)
    (sppf,) = (module for module in network.modules() if isinstance(module, SPPF))

    targets = own_layers(network)
    for place, (target, layer) in enumerate(zip(targets, layers, strict=False)):
        if target is sppf.reduce and layer.activation == LINEAR and target.activation:
            # Some of Ultralytics' releases build this layer without its activation.
            candidate = candidate.changed({"backbone.linear_sppf": True})
            sppf.reduce.activation = None
        difference = _difference(layer, target)
        if difference:
            cause = f"its layer {layer.name} {difference[0]}, where {preset} has {difference[1]}"
            return Match(preset, candidate, classes, place, cause)
    fitting = min(len(targets), len(layers))
    misfit = None
    if len(layers) > fitting:
        misfit = f"its layer {layers[fitting].name} is one more than {preset} has"
    elif len(targets) > fitting:
        misfit = f"it ends at {layers[-1].name}, where {preset} has further layers"
    return Match(preset, candidate, classes, fitting, misfit)


def _difference(layer: Layer, target: Conv | nn.Conv2d) -> tuple[str, str] | None:
    """What the file has, and what the preset has instead."""
    conv = target.conv if isinstance(target, Conv) else target
    if layer.weight.shape != conv.weight.shape:
        return f"has {_shape(layer.weight.shape)}", _shape(conv.weight.shape)
    if layer.stride not in (None, conv.stride[0]):
        return f"has stride {layer.stride}", f"stride {conv.stride[0]}"
    if isinstance(target, Conv):
        activation = SILU if target.activation else LINEAR
        if layer.activation not in (None, activation):
            return f"has {layer.activation}", activation
    elif layer.norm:
        return "has a batch norm", "none"
    return None


def _shape(shape: torch.Size) -> str:
    outputs, inputs, rows, columns = shape
    kernel = f"a {rows}x{columns} kernel"
    if inputs == 1:
        return f"{kernel} on each of {outputs} channels"
    return f"{kernel} from {inputs} to {outputs} channels"
