"""The published models."""

from nasx.spec.coco import COCO_FILES
from nasx.spec.model import ModelSpec, NeckSpec


def _yoga(depth: float, width: float) -> ModelSpec:
    return ModelSpec(depth=depth, width=width, ghost_ratio=2, neck=NeckSpec(fusion="iaff"))


def _c2f_family(family: str, sizes: dict[str, tuple[float, float, int]]) -> dict[str, ModelSpec]:
    parts = ModelSpec().changed({"backbone.name": family, "neck.kind": family, "head.kind": family})
    return {
        f"{family}-{size}": parts.changed(
            {
                "depth": depth,
                "width": width,
                "max_channels": max_channels,
                "nested_blocks": family != "yolov8" and size in "mlx",
            }
        )
        for size, (depth, width, max_channels) in sizes.items()
    }


def _yolox(depth: float, width: float, image_size: int = 640, separable: bool = False) -> ModelSpec:
    spec = ModelSpec(depth=depth, width=width, image_size=image_size, separable=separable)
    return spec.changed({"backbone.name": "yolox", "head.kind": "yolox"})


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

_YOLOV5 = {
    "n": ModelSpec(depth=0.33, width=0.25),
    "s": ModelSpec(depth=0.33, width=0.50),
    "m": ModelSpec(depth=0.67, width=0.75),
    "l": ModelSpec(depth=1.00, width=1.00),
    "x": ModelSpec(depth=1.33, width=1.25),
}
# Each size has a depth, a width and a cap on the channels.
_YOLOV8_SIZES = {
    "n": (0.33, 0.25, 1024),
    "s": (0.33, 0.50, 1024),
    "m": (0.67, 0.75, 768),
    "l": (1.00, 1.00, 512),
    "x": (1.00, 1.25, 512),
}
_YOLO11_SIZES = {
    "n": (0.5, 0.25, 1024),
    "s": (0.5, 0.50, 1024),
    "m": (0.5, 1.00, 512),
    "l": (1.0, 1.00, 512),
    "x": (1.0, 1.50, 512),
}

_SHAPES = {
    "yoga-n": _yoga(0.50, 0.33),
    "yoga-s": _yoga(0.57, 0.68),
    # The paper prints width 1.20; its parameter count and its release both have 1.00.
    "yoga-m": _yoga(1.00, 1.00),
    "yoga-l": _yoga(1.50, 1.41),
    **{f"yolov5-{size}": spec for size, spec in _YOLOV5.items()},
    **{f"yolov5u-{size}": spec.changed({"head.kind": "yolov8"}) for size, spec in _YOLOV5.items()},
    **_c2f_family("yolov8", _YOLOV8_SIZES),
    **_c2f_family("yolo11", _YOLO11_SIZES),
    **_c2f_family("yolo26", _YOLO11_SIZES),
    "yolox-nano": _yolox(0.33, 0.25, image_size=416, separable=True),
    "yolox-tiny": _yolox(0.33, 0.375, image_size=416),
    "yolox-s": _yolox(0.33, 0.50),
    "yolox-m": _yolox(0.67, 0.75),
    "yolox-l": _yolox(1.00, 1.00),
    "yolox-x": _yolox(1.33, 1.25),
    # From scratch, because timm has no ImageNet weights for this width.
    "yolo-ret-m0.75": _yolo_ret("mobilenetv2_075", 2, pretrained_blocks=0),
    "yolo-ret-m1.4": _yolo_ret("mobilenetv2_140", 2),
    "yolo-ret-eb3": _yolo_ret("efficientnet_b3", 3),
    "yolov4-tiny": _TINY,
    "yolov4-tiny-3l": _TINY_3L,
    "yolov4-tiny-rfcr": _TINY.changed({"rfcr.inputs": 4}),
    "yolov4-tiny-3l-rfcr": _TINY_3L.changed({"rfcr.inputs": 4}),
}


PRESETS = _SHAPES | {name: _SHAPES[name].changed({"coco_weights": name}) for name in COCO_FILES}
