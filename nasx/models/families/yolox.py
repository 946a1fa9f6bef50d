"""YOLOX (Ge et al., 2021). Its neck is YOLOv5's."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from nasx.models.families.base import (
    CSP_SETTINGS,
    BackboneKind,
    Changes,
    Family,
    Files,
    HeadKind,
    deepened,
)
from nasx.spec.coco import YOLOX_LICENCE

if TYPE_CHECKING:
    from torch import nn

    from nasx.models.backbones.csp import Stage
    from nasx.spec.model import ModelSpec


def _backbone(spec: ModelSpec) -> nn.Module:
    from nasx.models.backbones.csp import CSPBackbone
    from nasx.models.blocks.csp import CSP, SPPF

    def blocks(stage: Stage) -> list[nn.Module]:
        shape = stage.inputs, stage.outputs, stage.repeats, stage.style
        if stage.stride < 32:
            return [CSP(*shape, residual=True)]
        return [SPPF(stage.inputs, linear=spec.backbone.linear_sppf), CSP(*shape, residual=False)]

    # Its Focus layer and its 3x3 convolution equal one 6x6 convolution, which is faster.
    return CSPBackbone(spec, blocks, stem_kernel=6)


def _repeats(depth: float) -> tuple[int, ...]:
    return tuple(factor * deepened(3, depth) for factor in (1, 3, 3, 1))


def _head(spec: ModelSpec, inputs: tuple[int, ...], classes: int) -> nn.Module:
    from nasx.models.heads.yolox import YoloxHead

    return YoloxHead(spec, inputs, classes, _head_width(spec))


def _head_width(spec: ModelSpec) -> int:
    return math.ceil(256 * spec.width / 8) * 8


def _preset(depth: float, width: float, **others: object) -> Changes:
    return {"backbone.name": "yolox", "head.kind": "yolox", "depth": depth, "width": width} | others


FAMILY = Family(
    "YOLOX",
    parts=(
        BackboneKind(
            "yolox", _backbone, CSP_SETTINGS | {"linear_sppf"}, can_be_cut=True, repeats=_repeats
        ),
        HeadKind("yolox", _head, frozenset({"separable"}), _head_width),
    ),
    presets={
        "yolox-nano": _preset(
            0.33, 0.25, image_size=416, separable=True, coco_weights="yolox-nano"
        ),
        "yolox-tiny": _preset(0.33, 0.375, image_size=416, coco_weights="yolox-tiny"),
        "yolox-s": _preset(0.33, 0.50, coco_weights="yolox-s"),
        "yolox-m": _preset(0.67, 0.75),
        "yolox-l": _preset(1.00, 1.00),
        "yolox-x": _preset(1.33, 1.25),
    },
    files=Files(YOLOX_LICENCE, "train_log.txt"),
)
