"""YOLOv4-tiny (Wang, Bochkovskiy and Liao, 2021)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nasx.models.families.base import (
    BackboneKind,
    Changes,
    Family,
    HeadKind,
    NeckKind,
)

if TYPE_CHECKING:
    from torch import nn

    from nasx.spec.model import ModelSpec


def _backbone(spec: ModelSpec) -> nn.Module:
    from nasx.models.backbones.tiny import TinyBackbone

    return TinyBackbone(spec)


def _neck(spec: ModelSpec, inputs: tuple[int, ...], classes: int) -> nn.Module:
    from nasx.models.necks.tiny import TinyNeck

    return TinyNeck(spec, inputs)


def _head(spec: ModelSpec, inputs: tuple[int, ...], classes: int) -> nn.Module:
    from nasx.models.heads.anchors import AnchorHead

    return AnchorHead(spec, inputs, classes, reach=1.05)


def _preset(image_size: int, *anchors: list[tuple[int, int]]) -> Changes:
    return {
        "backbone.name": "darknet_tiny",
        "neck.kind": "tiny",
        "head": {"kind": "yolov4", "scales": len(anchors), "anchors": anchors},
        "image_size": image_size,
    }


# 81x82 stands twice in Darknet's own file.
_TWO_SCALES = _preset(416, [(23, 27), (37, 58), (81, 82)], [(81, 82), (135, 169), (344, 319)])
_THREE_SCALES = _preset(
    608,
    [(12, 16), (19, 36), (40, 28)],
    [(36, 75), (76, 55), (72, 146)],
    [(142, 110), (192, 243), (459, 401)],
)
FAMILY = Family(
    "YOLOv4-tiny",
    parts=(
        BackboneKind("darknet_tiny", _backbone),
        NeckKind("tiny", _neck, frozenset({"fusion"})),
        HeadKind("yolov4", _head, frozenset({"anchors"})),
    ),
    presets={
        "yolov4-tiny": _TWO_SCALES,
        "yolov4-tiny-3l": _THREE_SCALES,
        "yolov4-tiny-rfcr": _TWO_SCALES | {"rfcr.inputs": 4},
        "yolov4-tiny-3l-rfcr": _THREE_SCALES | {"rfcr.inputs": 4},
    },
)
