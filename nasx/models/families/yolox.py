"""YOLOX (Ge et al., 2021). Its neck is YOLOv5's."""

import math
from typing import TYPE_CHECKING

from nasx.models.families.base import (
    Changes,
    Family,
    Files,
    HeadKind,
    csp_backbone,
    deepened,
    module,
)
from nasx.spec.coco import YOLOX_LICENCE

if TYPE_CHECKING:
    from nasx.models.blocks.site import Site
    from nasx.spec.model import ModelSpec


def _stage(site: "Site") -> list[object]:
    if site.stride == 32:
        return [site.sppf(), site.csp(residual=False)]
    return [site.csp(residual=True)]


def _repeats(depth: float) -> tuple[int, ...]:
    return tuple(factor * deepened(3, depth) for factor in (1, 3, 3, 1))


def _head_width(spec: "ModelSpec") -> int:
    return math.ceil(256 * spec.width / 8) * 8


def _preset(depth: float, width: float, **others: object) -> Changes:
    return {"backbone.name": "yolox", "head.kind": "yolox", "depth": depth, "width": width} | others


FAMILY = Family(
    "YOLOX",
    parts=(
        # Its Focus layer and its 3x3 convolution equal one 6x6 convolution, which is faster.
        csp_backbone("yolox", _stage, stem_kernel=6, can_be_cut=True, repeats=_repeats),
        HeadKind(
            "yolox", module("heads.yolox.YoloxHead"), {"separable", "tower_depth"}, _head_width
        ),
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
