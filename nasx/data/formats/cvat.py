"""CVAT's own XML, for images or for a video's frames."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress

from lxml import etree

from nasx.common.errors import NasxError
from nasx.common.files import MAX_JSON_BYTES, MB
from nasx.data.folders import split_named
from nasx.data.formats.collector import (
    MALFORMED,
    Collector,
    NoArea,
    NoBox,
    bad_shape,
    without_whole_set,
)
from nasx.data.labels import (
    Corners,
    RawDataset,
    RawImage,
    RawSplit,
    around_ellipse,
    enclosing,
    number,
    rotated,
)


def read_cvat(root: str, pictures: list[str], files: list[str]) -> RawDataset:
    """A project's images state their subsets. Otherwise the file's or the image's folder does."""
    files = without_whole_set(files, root)
    collector = Collector("cvat", root, pictures, files)
    collector.dataset.frame = "stored"  # It states the size of the image that it showed.
    for file in files:
        split, tasks = collector.split_of(file), 1
        frames: dict[str, tuple[RawImage | None, RawSplit]] = {}
        for element in _elements(file):
            if element.tag == "meta":
                split = split or split_named(element.findtext("*/subset") or "")
                tasks = len(element.findall(".//tasks/task"))
            elif element.tag == "image":
                _add_image(collector, element, file, split)
            elif tasks > 1:
                raise NasxError(f"{file} has several videos. Export it as 'CVAT for images'.")
            else:
                _add_track(collector, element, file, split, frames)
    return collector.dataset


def _elements(file: str) -> Iterator[etree._Element]:
    """The root's children, one at a time, since one file holds the whole set."""
    if os.path.getsize(file) > MAX_JSON_BYTES:
        raise NasxError(f"{file} is past the limit of {MAX_JSON_BYTES // MB:,} MB for such a file.")
    tags = ("meta", "image", "track")
    try:
        for _, element in etree.iterparse(
            file, tag=tags, resolve_entities=False, remove_comments=True
        ):
            declared = element.getroottree().docinfo.internalDTD
            if declared is not None and declared.entities():
                raise NasxError(f"{file}: XML entities are not allowed.")
            yield element
            element.clear()
    except etree.XMLSyntaxError as error:
        raise NasxError(f"{file} is not valid XML: {error.msg}.") from error


def _add_image(collector: Collector, element: etree._Element, file: str, split: str | None) -> None:
    split = split_named(element.get("subset", "")) or split
    image, own = collector.add_image(element.get("name", ""), file, split)
    if not image:
        return
    with suppress(ValueError):
        image.declared_wh = number(element.get("width", "")), number(element.get("height", ""))
    for shape in element:
        if shape.tag != "tag":
            _add_shape(collector, shape, shape.get("label"), image, own)


def _add_track(
    collector: Collector,
    track: etree._Element,
    file: str,
    split: str | None,
    frames: dict[str, tuple[RawImage | None, RawSplit]],
) -> None:
    for shape in track:
        name = f"frame_{shape.get('frame', '').zfill(6)}"
        # A track ends with a shape that is marked as outside of the frame.
        if shape.get("outside") == "1":
            continue
        if name not in frames:
            frames[name] = collector.add_image(name, file, split)
        image, own = frames[name]
        if image:
            _add_shape(collector, shape, track.get("label"), image, own)


def _add_shape(
    collector: Collector, shape: etree._Element, name: str | None, image: RawImage, own: RawSplit
) -> None:
    value = f"{shape.tag!s} {name}"
    try:
        image.boxes.append(collector.box(_corners(shape), name, shape.sourceline, value))
    except MALFORMED as error:
        bad_shape(image, own, error, shape.sourceline, value)


def _corners(shape: etree._Element) -> Corners:
    def values(*names: str) -> list[float]:
        return [number(shape.attrib[name]) for name in names]

    degrees = number(shape.get("rotation", "0"))
    if shape.tag == "box":
        x0, y0, x1, y1 = values("xtl", "ytl", "xbr", "ybr")
        return rotated((x0, y0, x1, y1), degrees)
    if shape.tag == "polygon":
        points = [
            tuple(map(float, point.split(","))) for point in shape.attrib["points"].split(";")
        ]
        return enclosing([x for x, _ in points], [y for _, y in points])
    if shape.tag == "mask":
        left, top, width, height = values("left", "top", "width", "height")
        return left, top, left + width, top + height
    if shape.tag == "ellipse":
        x, y, across, down = values("cx", "cy", "rx", "ry")
        return around_ellipse(x, y, across, down, math.radians(degrees))
    if shape.tag in ("points", "polyline", "skeleton"):
        raise NoArea
    raise NoBox("the shape is not flat, or is of an unknown kind")
