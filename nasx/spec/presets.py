"""The published models."""

from nasx.spec.model import ModelSpec, NeckSpec


def _yoga(depth: float, width: float) -> ModelSpec:
    return ModelSpec(depth=depth, width=width, ghost_ratio=2, neck=NeckSpec(fusion="iaff"))


def _yolo_ret(backbone: str, truncate: int, pretrained_blocks: int | None = None) -> ModelSpec:
    return ModelSpec().changed(
        {
            "backbone.name": backbone,
            "backbone.truncate": truncate,
            "backbone.pretrained_blocks": pretrained_blocks,
            "rfcr.inputs": 4,
            "neck.kind": "panet",
            "head.kind": "yolov3",
            "image_size": 320,
        }
    )


def _yolov4_tiny(image_size: int, anchors: list[list[tuple[int, int]]]) -> ModelSpec:
    return ModelSpec().changed(
        {
            "backbone.name": "darknet_tiny",
            "neck.kind": "tiny",
            "head": {"kind": "yolov4", "scales": len(anchors), "anchors": anchors},
            "image_size": image_size,
        }
    )


# 81x82 stands twice in Darknet's own file.
_TINY = _yolov4_tiny(416, [[(23, 27), (37, 58), (81, 82)], [(81, 82), (135, 169), (344, 319)]])
_TINY_3L = _yolov4_tiny(
    608,
    [
        [(12, 16), (19, 36), (40, 28)],
        [(36, 75), (76, 55), (72, 146)],
        [(142, 110), (192, 243), (459, 401)],
    ],
)

PRESETS = {
    "yoga-n": _yoga(0.50, 0.33),
    "yoga-s": _yoga(0.57, 0.68),
    # The paper prints width 1.20; its parameter count and its release both have 1.00.
    "yoga-m": _yoga(1.00, 1.00),
    "yoga-l": _yoga(1.50, 1.41),
    "yolov5-n": ModelSpec(depth=0.33, width=0.25),
    "yolov5-s": ModelSpec(depth=0.33, width=0.50),
    "yolov5-m": ModelSpec(depth=0.67, width=0.75),
    "yolov5-l": ModelSpec(depth=1.00, width=1.00),
    # From scratch, because timm has no ImageNet weights for this width.
    "yolo-ret-m0.75": _yolo_ret("mobilenetv2_075", 2, pretrained_blocks=0),
    "yolo-ret-m1.4": _yolo_ret("mobilenetv2_140", 2),
    "yolo-ret-eb3": _yolo_ret("efficientnet_b3", 3),
    "yolov4-tiny": _TINY,
    "yolov4-tiny-3l": _TINY_3L,
    "yolov4-tiny-rfcr": _TINY.changed({"rfcr.inputs": 4}),
    "yolov4-tiny-3l-rfcr": _TINY_3L.changed({"rfcr.inputs": 4}),
}
