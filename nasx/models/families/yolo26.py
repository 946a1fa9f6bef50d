"""YOLO26: YOLO11 with attention in its neck, and a head that can do without NMS."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from nasx.models.families import yolo11
from nasx.models.families.base import (
    Family,
    HeadKind,
)

if TYPE_CHECKING:
    from torch import nn

    from nasx.models.necks.pan import Refinement
    from nasx.spec.model import ModelSpec


def _neck(spec: ModelSpec, inputs: tuple[int, ...], classes: int) -> nn.Module:
    from nasx.models.blocks.c2f import C2f
    from nasx.models.necks.pan import PANet

    def block(node: Refinement) -> nn.Module:
        if node.stride == 32:
            return C2f(node.inputs, node.outputs, 1, "attending", node.style)
        return C2f(node.inputs, node.outputs, node.repeats, "nested", node.style)

    return PANet(spec, inputs, block)


def _head(spec: ModelSpec, inputs: tuple[int, ...], classes: int) -> nn.Module:
    from nasx.models.heads.distances import DistanceHead

    return DistanceHead(spec, inputs, classes, bins=1, one_to_one=True)


FAMILY = Family(
    "YOLO26",
    parts=(
        replace(yolo11.BACKBONE, name="yolo26", build=partial(yolo11.backbone, residual_sppf=True)),
        replace(yolo11.NECK, name="yolo26", build=_neck),
        HeadKind("yolo26", _head, frozenset({"class_width", "end_to_end"})),
    ),
    presets=yolo11.presets("yolo26"),
    files=yolo11.FAMILY.files,
)
