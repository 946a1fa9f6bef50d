"""One rule for bad items: repair what is certain, list what is unusable, stop on a misread."""

import math
from collections import Counter

import numpy as np

from nasx.common.errors import NasxError
from nasx.data.dataset import BOX, Problem, Split
from nasx.data.images import BadImage, header
from nasx.data.labels import RawBox, RawDataset, RawImage, RawSplit
from nasx.data.scanning import scan

OVERHANG = 0.1  # of the image's side; a box further out than this is not just sloppy
LARGE_SHARE = 0.2
_RESIZED = "the image was resized or turned after it was labelled"
_ROUNDING = 0.05  # pixels; labels written with few decimals stick out this far


def check_split(
    name: str, dataset: RawDataset, problems: list[Problem], *, pictures: bool = True
) -> Split:
    """The usable part of a split. Without `pictures`, sizes in the labels are taken on trust."""
    raw = dataset.splits[name]
    paths: list[str] = []
    ids, sizes, rows = [], [], []
    total_images = len(raw.images) + len(raw.bad_images)
    files = [image.path for image in raw.images]
    headers = list(scan(header, files) if pictures else map(_declared_header, raw.images))
    resized = _resized(raw.images, headers)
    for image, own_id, found in zip(raw.images, raw.image_ids(), headers, strict=True):
        try:
            if isinstance(found, str):
                raise BadImage(image.path, found)
            if image.path in resized:
                raise BadImage(image.path, _RESIZED)
            width, height, turn = found
            _reconcile_size(image, width, height, turn, problems)
        except BadImage as error:
            raw.bad_images.append(Problem("left out", error.cause, image.path))
            continue
        for box in image.boxes:
            if corners := _corners(box, image, (width, height), dataset.fractions, raw, problems):
                area = (corners[2] - corners[0]) * (corners[3] - corners[1])
                area = box.area if 0 < box.area < math.inf else area
                rows.append((len(paths), box.label, corners, area, box.crowd, box.difficult))
        paths.append(image.path)
        ids.append(own_id)
        sizes.append((width, height))
    boxes = np.array(rows, BOX)
    stop_if_many(raw.bad_images, total_images, f"images in the {name} split")
    stop_if_many(raw.bad_boxes, len(boxes) + len(raw.bad_boxes), f"boxes in the {name} split")
    if len(boxes) and boxes["xyxy"].max() <= 1.5:
        raise NasxError(
            f"Every box of the {name} split lies within the first pixel, as in "
            f"{raw.images[0].source}. These look like fractions, where {dataset.format.upper()} "
            "has pixels."
        )
    problems += raw.bad_images + raw.bad_boxes
    category_ids = raw.category_ids or list(range(len(dataset.classes)))
    return Split(paths, ids, category_ids, np.array(sizes, np.int64).reshape(-1, 2), boxes)


def _declared_header(image: RawImage) -> tuple[int, int, int] | str:
    if not image.declared_wh or not all(1 <= side < math.inf for side in image.declared_wh):
        return "the image is missing"
    return int(image.declared_wh[0]), int(image.declared_wh[1]), 1


def stop_if_many(bad: list[Problem], total: int, what: str) -> None:
    if bad and (len(bad) == total or len(bad) > max(2, LARGE_SHARE * total)):
        cause = Counter(problem.cause for problem in bad).most_common(1)[0][0]
        example = next(problem for problem in bad if problem.cause == cause)
        raise NasxError(
            f"{len(bad):,} of the {total:,} {what} are unusable, too many to leave out. "
            f"The usual cause is as in {example}."
        )


def _fits(boxes: list[RawBox], width: float, height: float, slack: float = OVERHANG) -> bool:
    return all(b.x1 <= width * (1 + slack) and b.y1 <= height * (1 + slack) for b in boxes)


def _resized(images: list[RawImage], headers: list[tuple[int, int, int] | str]) -> set[str]:
    """Images of the declared shape but another size, where their boxes side with the declared one.

    One image's boxes may fit either size by chance, so those scaled alike are judged together.
    """
    shrunk, enlarged = {}, {}
    for image, found in zip(images, headers, strict=True):
        declared = image.declared_wh
        if isinstance(found, str) or not declared or not min(declared) > 0 or not image.boxes:
            continue
        across, down = found[0] / declared[0], found[1] / declared[1]
        if abs(across - down) <= 0.02 * across and across < 0.99:
            shrunk[image.path] = not _fits(image.boxes, found[0], found[1], slack=0.01)
        elif abs(across - down) <= 0.02 * across and across > 1.01:
            enlarged[image.path] = _fits(image.boxes, *declared, slack=0.01)
    overflowing = sum(shrunk.values()) > 0.02 * len(shrunk)
    return {*(shrunk if overflowing else ()), *(enlarged if all(enlarged.values()) else ())}


def _reconcile_size(
    image: RawImage, width: int, height: int, turn: int, problems: list[Problem]
) -> None:
    declared = image.declared_wh
    if not declared or declared == (width, height) or min(declared) <= 0:
        return
    value = f"labels say {declared[0]:g}x{declared[1]:g}, the image is {width}x{height}"
    if turn >= 5 and declared == (height, width) and _fits(image.boxes, *declared):
        image.boxes = [_turned(box, width, height, turn) for box in image.boxes]
        cause = "labelled without its EXIF rotation, so the boxes were turned with the image"
        problems.append(Problem("repaired", cause, image.source, value=value))
    elif _fits(image.boxes, width, height) or not _fits(image.boxes, *declared):
        cause = "wrong size in the labels; the boxes are read in the image's own pixels"
        problems.append(Problem("warning", cause, image.source, value=value))
    else:
        raise BadImage(image.path, _RESIZED)


def _turned(box: RawBox, width: int, height: int, turn: int) -> RawBox:
    x0, y0, x1, y1 = box.y0, box.x0, box.y1, box.x1
    if turn in (6, 7):
        x0, x1 = width - x1, width - x0
    if turn in (7, 8):
        y0, y1 = height - y1, height - y0
    return box._replace(x0=x0, y0=y0, x1=x1, y1=y1)


def _corners(
    box: RawBox,
    image: RawImage,
    size_wh: tuple[int, int],
    fractions: bool,
    raw: RawSplit,
    problems: list[Problem],
) -> tuple[float, float, float, float] | None:
    width, height = size_wh
    x0, y0, x1, y1 = box[:4]
    if fractions:
        x0, y0, x1, y1 = x0 * width, y0 * height, x1 * width, y1 * height
    if 0 <= x0 < x1 <= width and 0 <= y0 < y1 <= height:
        return x0, y0, x1, y1
    out_x, out_y = max(-x0, x1 - width), max(-y0, y1 - height)
    if not math.isfinite(x0 + y0 + x1 + y1):
        cause = "the box has a value that is not a number"
    elif x1 < x0 or y1 < y0:
        cause = "the box has a negative width or height"
    elif x1 == x0 or y1 == y0:
        cause = "the box has zero area"
    elif max(out_x / width, out_y / height) > OVERHANG or min(x1, y1, width - x0, height - y0) <= 0:
        cause = "the box lies far outside its image"
    else:
        if max(out_x, out_y) > _ROUNDING:
            cause = "the box was a little outside its image, and was clipped"
            problems.append(Problem("repaired", cause, image.source, box.line, box.value))
        return max(x0, 0), max(y0, 0), min(x1, width), min(y1, height)
    raw.bad_boxes.append(Problem("left out", cause, image.source, box.line, box.value))
    return None
