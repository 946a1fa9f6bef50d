"""The published models."""

from nasx.spec.model import ModelSpec, NeckSpec


def _yoga(depth: float, width: float) -> ModelSpec:
    return ModelSpec(depth=depth, width=width, ghost_ratio=2, neck=NeckSpec(fusion="iaff"))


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
}
