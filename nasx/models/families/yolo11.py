"""YOLO11."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from nasx.models.families import yolov8
from nasx.models.families.base import (
    CSP_SETTINGS,
    BackboneKind,
    Changes,
    Family,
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


def backbone(spec: ModelSpec, *, residual_sppf: bool = False) -> nn.Module:
    """With YOLO26's residual, the pooling block always begins without an activation."""
    from nasx.models.backbones.csp import CSPBackbone
    from nasx.models.blocks.attention import C2PSA
    from nasx.models.blocks.c2f import C2f, Unit
    from nasx.models.blocks.csp import SPPF

    def blocks(stage: Stage) -> list[nn.Module]:
        is_early = stage.stride <= 8
        unit: Unit = "narrow" if is_early and not spec.nested_blocks else "nested"
        hidden = stage.outputs // (4 if is_early else 2)
        c2f = C2f(stage.inputs, stage.outputs, stage.repeats, unit, stage.style, hidden)
        if stage.stride < 32:
            return [c2f]
        linear = residual_sppf or spec.backbone.linear_sppf
        sppf = SPPF(stage.outputs, linear=linear, residual=residual_sppf)
        return [c2f, sppf, C2PSA(stage.outputs, stage.repeats)]

    return CSPBackbone(spec, blocks, stem_kernel=3)


def _neck(spec: ModelSpec, inputs: tuple[int, ...], classes: int) -> nn.Module:
    from nasx.models.blocks.c2f import C2f, Unit
    from nasx.models.necks.pan import PANet

    def block(node: Refinement) -> nn.Module:
        unit: Unit = "nested" if node.stride == 32 or spec.nested_blocks else "narrow"
        return C2f(node.inputs, node.outputs, node.repeats, unit, node.style)

    return PANet(spec, inputs, block)


def _head(spec: ModelSpec, inputs: tuple[int, ...], classes: int) -> nn.Module:
    from nasx.models.heads.distances import DistanceHead

    return DistanceHead(spec, inputs, classes)


def presets(name: str) -> dict[str, Changes]:
    """For a family with YOLO11's sizes, whose three parts have its name."""
    parts: Changes = {"backbone.name": name, "neck.kind": name, "head.kind": name}
    small = {"n": (0.5, 0.25, 1024), "s": (0.5, 0.5, 1024)}
    large = {"m": (0.5, 1.0, 512), "l": (1.0, 1.0, 512), "x": (1.0, 1.5, 512)}
    return sized(name, parts, small) | sized(name, parts | {"nested_blocks": True}, large)


BACKBONE = BackboneKind(
    "yolo11",
    backbone,
    CSP_SETTINGS | {"linear_sppf", "nested_blocks"},
    can_be_cut=True,
    repeats=scaled_repeats(2, 2, 2, 2),
    outputs=(64, 256, 512, 512, 1024),
)
NECK = NeckKind(
    "yolo11", _neck, CSP_SETTINGS | {"fusion", "nested_blocks"}, can_be_cut=True, repeats=2
)
_MODULES = {"Attention", "C2PSA", "C3k", "C3k2", "DFL", "DWConv", "PSABlock"}
FAMILY = Family(
    "YOLO11",
    parts=(BACKBONE, NECK, HeadKind("yolo11", _head, frozenset({"class_width"}))),
    presets=presets("yolo11"),
    files=replace(yolov8.FILES, modules=frozenset(_MODULES)),
)
