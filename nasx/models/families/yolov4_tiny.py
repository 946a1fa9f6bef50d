"""YOLOv4-tiny (Wang, Bochkovskiy and Liao, 2021)."""

from nasx.models.families.base import BackboneKind, Changes, Family, HeadKind, NeckKind, module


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
        BackboneKind("darknet_tiny", module("backbones.tiny.TinyBackbone")),
        NeckKind("tiny", module("necks.tiny.TinyNeck"), {"fusion"}),
        HeadKind("yolov4", module("heads.anchors.AnchorHead", reach=1.05), {"anchors"}),
    ),
    presets={
        "yolov4-tiny": _TWO_SCALES,
        "yolov4-tiny-3l": _THREE_SCALES,
        "yolov4-tiny-rfcr": _TWO_SCALES | {"rfcr.inputs": 4},
        "yolov4-tiny-3l-rfcr": _THREE_SCALES | {"rfcr.inputs": 4},
    },
)
