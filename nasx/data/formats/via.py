"""The VGG Image Annotator, versions 1 and 2: its project file, and its JSON and CSV exports."""

import csv
import io
import json
import math
import os
from collections import defaultdict
from typing import Any, NamedTuple

from nasx.common.errors import NasxError
from nasx.common.files import MAX_JSON_BYTES, read_json, read_text
from nasx.data.formats.collector import (
    MALFORMED,
    ONLY_CLASS,
    Collector,
    NoArea,
    NoBox,
    bad_shape,
    without_whole_set,
)
from nasx.data.labels import Corners, RawDataset, around_ellipse, enclosing

_CLASS_ATTRIBUTES = ("class", "label", "category")  # The first wins.
_SHAPE, _ATTRIBUTES = "region_shape_attributes", "region_attributes"


class _Region(NamedTuple):
    """One shape, with the attributes that are filled in."""

    shape: dict[str, Any]
    attributes: dict[str, Any]
    line: int | None = None


def read_via(root: str, pictures: list[str], files: list[str]) -> RawDataset:
    """The images' folders give the splits, or else the names of the files and their folders."""
    files = without_whole_set(files, root)
    collector = Collector("via", root, pictures, files)
    contents = {file: _regions_by_image(file) for file in files}
    attribute = _class_attribute(contents)
    for file, images in contents.items():
        for name, regions in images.items():
            # One export of the whole project is often copied into each split's folder.
            found = collector.pictures.named(name)
            lies_in = collector.split_of(os.path.dirname(found[0])) if len(found) == 1 else None
            image, own = collector.add_image(name, file, lies_in or collector.split_of(file))
            if not image:
                continue
            for shape, attributes, line in regions:
                value = f"{shape.get('name')} in {name}"
                try:
                    corners = _corners(shape)
                    label = _chosen(attributes.get(attribute)) if attribute else ONLY_CLASS
                    image.boxes.append(collector.box(corners, label, line, value))
                except MALFORMED as error:
                    bad_shape(image, own, error, line, value)
    return collector.dataset


def _regions_by_image(file: str) -> dict[str, list[_Region]]:
    try:
        return _from_json(file) if file.lower().endswith(".json") else _from_csv(file)
    except (*MALFORMED, csv.Error) as error:
        raise NasxError(
            f"{file} is not as VIA writes it ({type(error).__name__}: {error}). Export it again."
        ) from error


def _from_json(file: str) -> dict[str, list[_Region]]:
    document = read_json(file)
    if isinstance(document, dict):
        document = list(document.get("_via_img_metadata", document).values())
    images: dict[str, list[_Region]] = defaultdict(list)
    for entry in document:
        # Version 1 numbers its regions in a map.
        given = entry["regions"]
        regions = given.values() if isinstance(given, dict) else given
        images[str(entry["filename"])] += [
            _Region(dict(region["shape_attributes"]), _filled(region.get(_ATTRIBUTES, {})))
            for region in filter(None, regions)
        ]
    return images


def _from_csv(file: str) -> dict[str, list[_Region]]:
    text = io.StringIO(read_text(file, MAX_JSON_BYTES), newline="")
    lines = enumerate(map(str.lower, text), 1)
    above, header = next(((number, line) for number, line in lines if _SHAPE in line), (0, ""))
    separator = max(",;\t|", key=header.count)
    headings = [cell.strip('#"\r\n ') for cell in header.split(separator)]
    reader = csv.DictReader(text, headings, restval="", delimiter=separator, skipinitialspace=True)
    images: dict[str, list[_Region]] = defaultdict(list)
    for row in reader:
        if not row["filename"].strip():
            continue
        regions, line = images[row["filename"].strip()], above + reader.line_num
        try:
            shape, attributes = (json.loads(row[key] or "{}") for key in (_SHAPE, _ATTRIBUTES))
        except ValueError as error:
            raise NasxError(
                f"{file}, line {line}: the region is not the JSON that VIA writes. Export it again."
            ) from error
        if shape:
            regions.append(_Region(dict(shape), _filled(attributes), line))
    return images


def _filled(attributes: dict[str, Any]) -> dict[str, Any]:
    given = attributes.items()
    return {name.strip().lower(): value for name, value in given if value not in (None, "", {})}


def _class_attribute(contents: dict[str, dict[str, list[_Region]]]) -> str | None:
    """VIA has no classes, only attributes that the user names."""
    regions = (one for images in contents.values() for own in images.values() for one in own)
    names = sorted({name for region in regions for name in region.attributes})
    usual = [name for name in _CLASS_ATTRIBUTES if name in names]
    if len(names) > 1 and not usual:
        raise NasxError(
            f"The regions in {next(iter(contents))} have the attributes {', '.join(names[:8])}. "
            "In VIA, rename the one that holds the class to 'class'."
        )
    return next(iter(usual or names), None)


def _chosen(value: object) -> str:
    """An attribute's text, or its one ticked checkbox."""
    if not isinstance(value, dict):
        return "" if value is None else str(value)
    ticked = [str(option) for option, is_ticked in value.items() if is_ticked]
    if len(ticked) > 1:
        raise NoBox("the region has several classes ticked")
    return "".join(ticked)


def _corners(shape: dict[str, Any]) -> Corners:
    def values(*names: str) -> list[float]:
        return [float(shape[name]) for name in names]

    kind = shape.get("name")
    if kind == "rect":
        x, y, width, height = values("x", "y", "width", "height")
        return x, y, x + width, y + height
    if kind == "circle":
        x, y, radius = values("cx", "cy", "r")
        return around_ellipse(x, y, radius, radius, 0)
    if kind == "ellipse":
        x, y, across, down = values("cx", "cy", "rx", "ry")
        return around_ellipse(x, y, across, down, float(shape.get("theta", 0)))
    if kind in ("polygon", "polyline"):
        xs, ys = (list(map(float, shape[key])) for key in ("all_points_x", "all_points_y"))
        corners = enclosing(xs, ys)
        # People outline objects with the polyline tool too, and then end near where they began.
        gap = math.dist((xs[0], ys[0]), (xs[-1], ys[-1]))
        if kind == "polygon" or gap < math.dist(corners[:2], corners[2:]) / 2:
            return corners
    if kind in ("point", "polyline"):
        raise NoArea
    raise NoBox("the shape is of an unknown kind")
