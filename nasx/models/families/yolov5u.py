"""YOLOv5u: YOLOv5 with YOLOv8's head."""

from dataclasses import replace

from nasx.models.families import yolov5, yolov8
from nasx.models.families.base import Family, sized

FAMILY = Family(
    "YOLOv5u",
    presets=sized("yolov5u", {"head.kind": "yolov8"}, yolov5.SIZES),
    files=replace(yolov8.FILES, modules={"C3", "DFL"}),
)
