"""LabelMe: a JSON file for each image. AnyLabeling writes the same."""

import math
import os
from contextlib import suppress
from typing import Any

from nasx.common.errors import NasxError
from nasx.common.files import read_json
from nasx.data.dataset import Problem
from nasx.data.folders import stem
from nasx.data.formats.collector import MALFORMED, Collector, NoArea, bad_shape
from nasx.data.labels import Corners, RawBox, RawDataset, RawImage, RawSplit, enclosing

_NO_OBJECTS = ("__ignore__", "_background_")


def read_labelme(root: str, pictures: list[str], files: list[str]) -> RawDataset:
    """A file belongs to the image of its own name, and only failing that to its `imagePath`."""
    collector = Collector("labelme", root, pictures, files)
    collector.dataset.frame = "stored"  # It states the size of the image that it showed.
    described = {stem(file) for file in files}
    for file in files:
        split = collector.split_of(os.path.dirname(file))
        try:
            document = read_json(file)
            if not (isinstance(document, dict) and isinstance(document.get("shapes"), list)):
                raise NasxError(f"{file} has no list of 'shapes'.")
        except NasxError as error:
            cause = f"the file {str(error).removeprefix(f'{file} ').rstrip('.')}"
            collector.split(split or "train").bad_images.append(Problem("left out", cause, file))
            continue
        name = str(document.get("imagePath") or "")
        found = collector.pictures.by_stem.get(stem(file))
        if not found and stem(name.replace("\\", "/")) in described:
            name = ""
        image, own = collector.add_image(name, file, split, found)
        if image:
            with suppress(*MALFORMED):
                image.declared_wh = float(document["imageWidth"]), float(document["imageHeight"])
            _add_shapes(collector, document["shapes"], image, own)
    return collector.dataset


def _add_shapes(collector: Collector, shapes: list[Any], image: RawImage, own: RawSplit) -> None:
    """Polygons of one class and group are the visible parts of one object."""
    places: dict[tuple[int, str], int] = {}
    for shape in shapes:
        try:
            if shape["label"] in _NO_OBJECTS:
                continue
            kind = shape.get("shape_type") or "polygon"
            box = collector.box(
                _corners(shape, kind), shape["label"], None, f"{kind} {shape['label']}"
            )
        except MALFORMED as error:
            bad_shape(image, own, error, None, str(shape))
            continue
        place = len(image.boxes)
        if kind == "polygon" and shape.get("group_id") is not None:
            place = places.setdefault((box.label, str(shape["group_id"])), place)
        if place == len(image.boxes):
            image.boxes.append(box)
        else:
            both = (*box[:4], *image.boxes[place][:4])
            image.boxes[place] = RawBox(
                *enclosing(both[::2], both[1::2]), box.label, None, box.value
            )


def _corners(shape: dict[str, Any], kind: str) -> Corners:
    points = [(float(x), float(y)) for x, y in shape["points"]]
    if kind == "circle":
        (x, y), radius = points[0], math.dist(*points)
        return x - radius, y - radius, x + radius, y + radius
    if kind in ("point", "points", "line", "linestrip"):
        raise NoArea
    # A rectangle's two corners are in the order in which they were clicked.
    return enclosing([x for x, _ in points], [y for _, y in points])
