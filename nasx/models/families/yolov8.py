"""YOLOv8."""

from typing import TYPE_CHECKING

from nasx.models.families.base import (
    Family,
    Files,
    HeadKind,
    csp_backbone,
    module,
    pan_neck,
    scaled_repeats,
    sized,
)

if TYPE_CHECKING:
    from nasx.models.blocks.site import Site


def _stage(site: "Site") -> list[object]:
    c2f = site.c2f("residual")
    return [c2f, site.sppf()] if site.stride == 32 else [c2f]


_PARTS = {"backbone.name": "yolov8", "neck.kind": "yolov8", "head.kind": "yolov8"}
_SIZES = {
    "n": (0.33, 0.25, 1024),
    "s": (0.33, 0.50, 1024),
    "m": (0.67, 0.75, 768),
    "l": (1.00, 1.00, 512),
    "x": (1.00, 1.25, 512),
}
HEAD_SETTINGS = {"class_width", "tower_depth"}
FILES = Files("Ultralytics' AGPL-3.0", "args.yaml", {"C2f", "DFL"})
FAMILY = Family(
    "YOLOv8",
    parts=(
        csp_backbone("yolov8", _stage, 3, can_be_cut=True, repeats=scaled_repeats(3, 6, 6, 3)),
        pan_neck("yolov8", lambda site: site.c2f("plain"), can_be_cut=True),
        HeadKind("yolov8", module("heads.distances.DistanceHead", separable=False), HEAD_SETTINGS),
    ),
    presets=sized("yolov8", _PARTS, _SIZES),
    files=FILES,
)
