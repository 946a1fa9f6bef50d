"""How a dataset is named: a path, or FORMAT:PATH where the user has chosen the format."""

import os
from pathlib import Path

from nasx.common.errors import NasxError, suggest
from nasx.data.demo import DEMO

FORMATS = {
    "yolo": "YOLO",
    "coco": "COCO",
    "voc": "Pascal VOC",
    "cvat": "CVAT XML",
    "labelme": "LabelMe",
    "label_studio": "Label Studio",
    "via": "VIA",
    "kitti": "KITTI",
    "csv": "CSV",
}


def parts_of(data: str | Path) -> tuple[str | None, str]:
    """The chosen format, if any, and the path."""
    chosen, _, path = str(data).partition(":")
    if chosen in FORMATS and path and not os.path.exists(data):
        return chosen, path
    return None, str(data)


def in_format(data: str | Path | None, chosen: str | None) -> str | None:
    """The name of a dataset that is to be read as `--format` says."""
    if chosen is None:
        return None if data is None else str(data)
    name = chosen.lower().replace("-", "_")
    if name not in FORMATS:
        raise NasxError(f"There is no --format {chosen}. {suggest(name, FORMATS)}")
    if data is None or data == DEMO:
        raise NasxError("--format says how to read --data. Give both.")
    return f"{name}:{parts_of(data)[1]}"


def locate(data: str | Path) -> str:
    """The same name with an absolute path, or DEMO, which no path can be mistaken for."""
    if data == DEMO:
        return DEMO
    chosen, path = parts_of(data)
    found = os.path.abspath(os.path.expanduser(path))
    if not path or not os.path.exists(found):
        raise NasxError(f"There is no folder or file '{path}'. Check the path to the dataset.")
    return f"{chosen}:{found}" if chosen else found
