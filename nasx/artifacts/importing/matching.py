"""Finding the family, width and depth of a list of layers, or the first layer that fits none."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import torch
from torch import nn

from nasx.artifacts.importing.layers import LINEAR, SILU, Layer, Misfit, own_layers
from nasx.artifacts.importing.scaling import MOST_REPEATS, with_channels, with_repeats
from nasx.data.labels import MAX_CLASSES
from nasx.models.blocks.conv import Conv, convolution_of
from nasx.models.blocks.csp import SPPF
from nasx.models.counts import ShapesOnly
from nasx.models.detector import Detector
from nasx.models.families import FAMILIES
from nasx.models.families.base import Family, Files
from nasx.models.heads.anchors import ANCHORS
from nasx.spec.candidate import Candidate
from nasx.spec.model import PRESETS, STRIDES, ModelSpec
from nasx.spec.recipes import FINETUNE


@dataclass(frozen=True)
class Match:
    """How far a file's layers follow a network of one family."""

    family: Family
    files: Files
    candidate: Candidate  # the network, with what the file's own layers add to it
    classes: int = 1
    fitting: int = 0  # layers, from the first
    misfit: str | None = None

    @property
    def preset(self) -> str | None:
        """The family's preset of this width and depth, if it has one."""
        names = self.family.presets
        return next((name for name in names if _size(PRESETS[name]) == _size(self.candidate)), None)

    @property
    def name(self) -> str:
        return self.preset or self.family.title


def match_family(layers: list[Layer], strides: tuple[int, ...], file: object) -> Match:
    """`strides` are of its outputs. `Misfit` names where the nearest network first differs."""
    if not layers:
        raise Misfit(file, "it has no convolutions with stored weights")
    tried = []
    for start in _starts(_channels(layers), strides):
        tried.append(_compared(start, layers))
        if not tried[-1].misfit:
            return tried[-1]
    for match in sorted(tried, key=lambda each: -each.fitting):
        tried.append(_deepened(match, layers) if match.fitting else match)
        if not tried[-1].misfit:
            return tried[-1]
    raise Misfit(file, str(max(tried, key=lambda each: each.fitting).misfit))


def _size(spec: ModelSpec) -> tuple[object, ...]:
    return spec.channels, spec.repeats, spec.neck_repeats, spec.separable, spec.nested_blocks


def _channels(layers: list[Layer]) -> list[int]:
    """Those after each of the first five halvings of the map, which may be separable."""
    halving = [
        following if layer.weight.shape[1] == 1 else layer
        for layer, following in pairwise(layers)
        if layer.stride == 2
    ]
    return [len(layer.weight) for layer in halving[:5]]


def _starts(channels: list[int], strides: tuple[int, ...]) -> Iterator[Match]:
    """For each kind of block in each family, its nearest preset, given these channels."""
    outputs = (
        {"head.scales": len(strides), "head.max_stride": strides[-1]} if _is_run(strides) else {}
    )
    for family in FAMILIES:
        if not family.files:
            continue
        by_blocks = defaultdict(list)
        for name in family.presets:
            by_blocks[PRESETS[name].separable, PRESETS[name].nested_blocks].append(PRESETS[name])
        for presets in by_blocks.values():
            spec = with_channels(presets, channels).changed(outputs | {"coco_weights": None})
            yield Match(family, family.files, Candidate(**dict(spec), recipe=FINETUNE))


def _is_run(strides: tuple[int, ...]) -> bool:
    return bool(strides) and strides == tuple(s for s in STRIDES if strides[0] <= s <= strides[-1])


def _deepened(start: Match, layers: list[Layer]) -> Match:
    """Each stage in turn, and then the neck, gets more blocks for as long as more layers fit."""

    def compared(repeats: list[int]) -> Match:
        return _compared(replace(start, candidate=with_repeats(start.candidate, repeats)), layers)

    repeats = [1] * (len(STRIDES) + 1)
    best = compared(repeats)
    for place in range(len(repeats)):
        while best.misfit and repeats[place] < MOST_REPEATS[place]:
            repeats[place] += 1
            deeper = compared(repeats)
            if deeper.fitting <= best.fitting:
                repeats[place] -= 1
                break
            best = deeper
    return best


def _compared(match: Match, layers: list[Layer]) -> Match:
    candidate, name = match.candidate, match.name
    rows, class_width = layers[-1].weight.shape[:2]
    classes = rows // ANCHORS - 5 if candidate.head.has_anchors else rows
    classes = min(max(classes, 1), MAX_CLASSES)
    if "class_width" in candidate.head.part.uses and 8 <= class_width <= 2048:
        candidate = candidate.changed({"head.class_width": class_width})
    with ShapesOnly():
        network = Detector(candidate, classes)
    (sppf,) = (module for module in network.modules() if isinstance(module, SPPF))

    targets = own_layers(network)
    fitting, misfit = min(len(targets), len(layers)), None
    if len(layers) > fitting:
        misfit = f"its layer {layers[fitting].name} is one more than {name} has"
    elif len(targets) > fitting:
        misfit = f"it ends at {layers[-1].name}, where {name} has further layers"
    for place, (target, layer) in enumerate(zip(targets, layers, strict=False)):
        if target is sppf.reduce and layer.activation == LINEAR and target.activation:
            # Some of Ultralytics' releases build this layer without its activation.
            candidate = candidate.changed({"backbone.linear_sppf": True})
            sppf.reduce.activation = None
        difference = _difference(layer, target)
        if difference:
            misfit = f"its layer {layer.name} {difference[0]}, where {name} has {difference[1]}"
            fitting = place
            break
    return replace(match, candidate=candidate, classes=classes, fitting=fitting, misfit=misfit)


def _difference(layer: Layer, target: Conv | nn.Conv2d) -> tuple[str, str] | None:
    """What the file has, and what the network has instead."""
    conv = convolution_of(target)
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
