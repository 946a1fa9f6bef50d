"""The network object in a checkpoint of YOLOv5's or Ultralytics', and what it says beyond weights.

A checkpoint cannot be run, so whatever changes a network's function without changing the shapes of
its weights is checked here.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from torch import Tensor

from nasx.artifacts.importing.checkpoint_layers import ONE_TO_ONE, layers_in
from nasx.artifacts.importing.layers import LINEAR, Layer, Misfit
from nasx.artifacts.importing.matching import Match
from nasx.artifacts.importing.pickles import StandIn
from nasx.common.errors import OtherTask
from nasx.models.blocks.attention import SelfAttention
from nasx.models.blocks.csp import SPPF, Bottleneck
from nasx.models.detector import Detector
from nasx.models.families import FAMILIES
from nasx.spec.model import STRIDES

_KINDS = {"BatchNorm2d", "Bottleneck", "Concat", "Conv", "Conv2d", "Detect", "Identity"}
_KINDS |= {"MaxPool2d", "ModuleList", "SPPF", "Sequential", "SiLU", "Upsample"}
_KINDS |= {kind for family in FAMILIES if family.files for kind in family.files.modules}
_TASKS = {"Segment": "segment", "Pose": "pose", "OBB": "obb", "Classify": "classify"}
# Settings that have one value in all the families.
_FIXED: dict[str, dict[str, object]] = {
    "Conv2d": {"dilation": (1, 1), "padding_mode": "zeros"},
    "MaxPool2d": {"kernel_size": 5},
    "PSABlock": {"add": True},
    "Upsample": {"mode": "nearest", "scale_factor": 2},
}


class PickledNetwork:
    """The stand-ins of a network's modules, by their names."""

    def __init__(self, root: StandIn, file: Path) -> None:
        self._file = file
        self._modules = dict(_descendants(root, ""))
        self._rows = [name for name in self._modules if name.count(".") == 1]
        if not self._rows or not self._rows[0].startswith("model."):
            raise Misfit(file, f"it holds a {root.kind}")
        self.head = self._rows[-1]
        for beginning, task in _TASKS.items():
            if self._modules[self.head].kind.startswith(beginning):
                raise OtherTask(file, task)
        self.tensors = {
            f"{name}.{key}": tensor
            for name, module in self._modules.items()
            for store in ("_parameters", "_buffers")
            for key, tensor in vars(module).get(store, {}).items()
            if isinstance(tensor, Tensor)
        }
        self._check_modules()

    @property
    def strides(self) -> tuple[int, ...]:
        """Those of its outputs."""
        return tuple(map(int, vars(self._modules[self.head]).get("stride", ())))

    def keep_first_class(self) -> None:
        """Drop the other classes from the last layers of Ultralytics' class towers."""
        class_rows = re.compile(
            rf"{re.escape(self.head)}\.({ONE_TO_ONE})?cv3\.\d\.2\.(weight|bias)"
        )
        for name in filter(class_rows.fullmatch, list(self.tensors)):
            self.tensors[name] = self.tensors[name][:1]

    def layers(self, *, one_to_one: bool) -> list[Layer] | None:
        """The trunk's layers with those of one of the head's branches, or None if it lacks that."""
        in_head = [name for name in self.tensors if name.startswith(f"{self.head}.")]
        other_branch = {name for name in in_head if (ONE_TO_ONE in name) != one_to_one}
        if all(name in other_branch or ".dfl." in name for name in in_head):
            return None
        kept = {name: value for name, value in self.tensors.items() if name not in other_branch}
        return [self._described(layer) for layer in layers_in(kept, self.head)]

    def check_connections(self, match: Match, network: Detector) -> None:
        """Raise unless its layers and residuals are connected as those of `network` are."""
        usual = _joins(network)
        for number, name in enumerate(self._rows):
            inputs, wanted = vars(self._modules[name]).get("f"), usual.get(number, -1)
            if inputs != wanted:
                cause = f"its layer {name} takes {inputs}, where {match.name}'s takes {wanted}"
                raise Misfit(self._file, cause)
        own = [each for each in network.modules() if isinstance(each, Bottleneck | SPPF)]
        theirs = [name for name, x in self._modules.items() if x.kind in ("Bottleneck", "SPPF")]
        for name, block in zip(theirs, own, strict=False):
            if bool(vars(self._modules[name]).get("add")) != block.residual:
                has = "lacks the" if block.residual else "has a"
                raise Misfit(self._file, f"its block {name} {has} residual, unlike {match.name}")
        own_heads = [each.heads for each in network.modules() if isinstance(each, SelfAttention)]
        heads = [vars(x)["num_heads"] for x in self._modules.values() if x.kind == "Attention"]
        if heads != own_heads:
            raise Misfit(self._file, f"its attention has {heads} heads, and not {own_heads}")

    def _check_modules(self) -> None:
        for name, module in self._modules.items():
            # An activation is checked with its convolution.
            if module.kind not in _KINDS and not name.endswith(".act"):
                raise Misfit(self._file, f"its layer {name} is a {module.kind}")
            for key, wanted in _FIXED.get(module.kind, {}).items():
                value = vars(module).get(key, wanted)
                if value != wanted:
                    cause = f"its layer {name} has {key} {value}, and not {wanted}"
                    raise Misfit(self._file, cause)

    def _described(self, layer: Layer) -> Layer:
        conv = self._modules.get(f"{layer.name}.conv") or self._modules[layer.name]
        layer = replace(layer, stride=vars(conv)["stride"][0])
        activation = self._modules.get(f"{layer.name}.act")
        if activation:
            kind = LINEAR if activation.kind == "Identity" else activation.kind
            layer = replace(layer, activation=kind)
        if layer.norm:
            epsilon = vars(self._modules[f"{layer.name}.bn"])["eps"]
            layer = replace(layer, norm=layer.norm._replace(epsilon=epsilon))
        return layer


def _joins(network: Detector) -> dict[int, list[int]]:
    """By number, the makers' layers that take more than the one before them, and what they take."""
    spec, joins = network.spec, {}
    ends = list(accumulate(len(stage) for stage in network.backbone.stages))
    latest, number = dict(zip(STRIDES, ends, strict=True)), ends[-1]
    # A node is three layers: one that changes the map's size, a concatenation and a block.
    for stride in reversed(spec.neck_strides[:-1]):
        if network.neck.narrows:
            number += 1
            latest[2 * stride] = number
        joins[number + 2] = [-1, latest[stride]]
        number = latest[stride] = number + 3
    for stride in spec.strides[1:]:
        joins[number + 2] = [-1, latest[stride]]
        number = latest[stride] = number + 3
    return joins | {number + 1: [latest[stride] for stride in spec.strides]}


def _descendants(module: StandIn, prefix: str) -> Iterator[tuple[str, StandIn]]:
    for name, child in vars(module).get("_modules", {}).items():
        if isinstance(child, StandIn):
            yield prefix + name, child
            yield from _descendants(child, f"{prefix}{name}.")
