"""YOLOv8."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nasx.models.families.base import (
    CSP_SETTINGS,
    BackboneKind,
    Family,
    Files,
    HeadKind,
    NeckKind,
    scaled_repeats,
    sized,
)

if TYPE_CHECKING:
    from torch import nn

    from nasx.models.backbones.csp import Stage
    from nasx.models.necks.pan import Refinement
    from nasx.spec.model import ModelSpec


def _backbone(spec: ModelSpec) -> nn.Module:
    from nasx.models.backbones.csp import CSPBackbone
    from nasx.models.blocks.c2f import C2f
    from nasx.models.blocks.csp import SPPF

    def blocks(stage: Stage) -> list[nn.Module]:
        c2f = C2f(stage.inputs, stage.outputs, stage.repeats, "residual", stage.style)
        if stage.stride < 32:
            return [c2f]
        return [c2f, SPPF(stage.outputs, linear=spec.backbone.linear_sppf)]

    return CSPBackbone(spec, blocks, stem_kernel=3)


def _neck(spec: ModelSpec, inputs: tuple[int, ...], classes: int) -> nn.Module:
    from nasx.models.blocks.c2f import C2f
    from nasx.models.necks.pan import PANet

    def block(node: Refinement) -> nn.Module:
        return C2f(node.inputs, node.outputs, node.repeats, "plain", node.style)

    return PANet(spec, inputs, block)


def _head(spec: ModelSpec, inputs: tuple[int, ...], classes: int) -> nn.Module:
    from nasx.models.heads.distances import DistanceHead

    return DistanceHead(spec, inputs, classes, separable=False)


_PARTS = {"backbone.name": "yolov8", "neck.kind": "yolov8", "head.kind": "yolov8"}
_SIZES = {
    "n": (0.33, 0.25, 1024),
    "s": (0.33, 0.50, 1024),
    "m": (0.67, 0.75, 768),
    "l": (1.00, 1.00, 512),
    "x": (1.00, 1.25, 512),
}
FILES = Files("Ultralytics' AGPL-3.0", "args.yaml", frozenset({"C2f", "DFL"}))
FAMILY = Family(
    "YOLOv8",
    parts=(
        BackboneKind(
            "yolov8",
            _backbone,
            CSP_SETTINGS | {"linear_sppf"},
            can_be_cut=True,
            repeats=scaled_repeats(3, 6, 6, 3),
        ),
        NeckKind("yolov8", _neck, CSP_SETTINGS | {"fusion"}, can_be_cut=True),
        HeadKind("yolov8", _head, frozenset({"class_width"})),
    ),
    presets=sized("yolov8", _PARTS, _SIZES),
    files=FILES,
)
