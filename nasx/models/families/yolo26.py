"""YOLO26: YOLO11 with attention in its neck, and a head that can do without NMS."""

from functools import partial
from typing import TYPE_CHECKING

from nasx.models.families import yolo11, yolov8
from nasx.models.families.base import Family, HeadKind, module

if TYPE_CHECKING:
    from nasx.models.blocks.site import Site


def _node(site: "Site") -> object:
    return site._replace(repeats=1).c2f("attending") if site.stride == 32 else site.c2f("nested")


_HEAD = module("heads.distances.DistanceHead", bins=1, one_to_one=True)

FAMILY = Family(
    "YOLO26",
    parts=(
        yolo11.backbone("yolo26", partial(yolo11.stage, residual_sppf=True)),
        yolo11.neck("yolo26", _node),
        HeadKind("yolo26", _HEAD, yolov8.HEAD_SETTINGS | {"end_to_end"}),
    ),
    presets=yolo11.presets("yolo26"),
    files=yolo11.FAMILY.files,
)
