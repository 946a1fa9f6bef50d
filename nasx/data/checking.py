"""One rule for bad items: repair what is certain, list what is unusable, stop on a misread."""

import math
import os
from collections import Counter

import numpy as np

from nasx.common.errors import NasxError
from nasx.data.dataset import BOX, TRAITS, Problem, Split
from nasx.data.images import Header, header
from nasx.data.labels import OVERHANG, RawBox, RawDataset, RawImage, RawSplit
from nasx.data.scanning import scan
from nasx.data.stated_sizes import disproved_sizes, reconcile_size

LARGE_SHARE = 0.2
_ROUNDING = 0.05  # pixels; labels written with few decimals stick out this far


def read_headers(dataset: RawDataset) -> dict[str, Header | str]:
    """By path, each image's header or the cause why it is unusable."""
    paths = list(dict.fromkeys(image.path for image in dataset.images))
    return dict(zip(paths, scan(header, paths), strict=True))


def leave_out_contradicted(dataset: RawDataset) -> None:
    """An image is not scored if the training split gives it other boxes.

    Its boxes were shared out among the splits, or its own file is missing and has a namesake.
    """
    train = {image.path: image for image in dataset.splits.get("train", RawSplit()).images}
    cause = "the train split gives this image other boxes; keep all boxes of an image in one split"
    for split in (dataset.splits[name] for name in dataset.splits.keys() - {"train"}):
        kept = []
        for image in split.images:
            other = train.get(image.path)
            if other and not _same_boxes(image, other) and os.path.exists(image.path):
                split.bad_images.append(Problem("left out", cause, image.path, value=image.source))
            else:
                kept.append(image)
        split.images = kept


def check_split(
    name: str, dataset: RawDataset, headers: dict[str, Header | str] | None, problems: list[Problem]
) -> Split:
    """The usable part of a split. Without `headers`, sizes in the labels are taken on trust."""
    raw = dataset.splits[name]
    raw.images = _described_once(raw.images, problems)
    paths: list[str] = []
    ids, sizes, deep, rows = [], [], [], []
    total_images = len(raw.images) + len(raw.bad_images)
    false_sizes = disproved_sizes(raw.images)
    for image, own_id in zip(raw.images, raw.image_ids(), strict=True):
        found = headers[image.path] if headers else _stated_header(image)
        if isinstance(found, str):
            raw.bad_images.append(Problem("left out", found, image.path))
            continue
        problem = reconcile_size(image, found, false_sizes)
        if problem and problem.action == "left out":
            raw.bad_images.append(problem)
            continue
        if problem:
            problems.append(problem)
        # Beside boxes, marks are keypoints or lanes. Alone, they may stand for the objects.
        (problems if image.boxes else raw.bad_boxes).extend(image.marks)
        size_wh = found.width, found.height
        for box in _distinct_boxes(image, problems):
            if corners := _corners(box, image, size_wh, dataset.fractions, raw, problems):
                area = (corners[2] - corners[0]) * (corners[3] - corners[1])
                area = box.area if 0 < box.area < math.inf else area
                rows.append((len(paths), box.label, corners, area, box.crowd, box.difficult))
        paths.append(image.path)
        ids.append(own_id)
        sizes.append(size_wh)
        deep.append(found.deep)
    boxes = np.array(rows, BOX)
    stop_if_many(raw.bad_images, total_images, f"images in the {name} split")
    if raw.refusal:
        raise NasxError(raw.refusal)
    stop_if_many(raw.bad_boxes, len(boxes) + len(raw.bad_boxes), f"boxes in the {name} split")
    if len(boxes) and boxes["xyxy"].max() <= 1.5:
        raise NasxError(
            f"Every box of the {name} split lies within the first pixel, as in "
            f"{raw.images[0].source}. These look like fractions, where {dataset.format.upper()} "
            "has pixels."
        )
    problems += raw.bad_images + raw.bad_boxes
    category_ids = raw.category_ids or list(range(len(dataset.classes)))
    traits = np.zeros(len(paths), TRAITS)
    traits["deep"] = deep
    return Split(paths, ids, category_ids, np.array(sizes, np.int64).reshape(-1, 2), boxes, traits)


def is_many(some: int, total: int) -> bool:
    """Whether so many faults point to a misread dataset, and not to a few slips."""
    return some > max(2, LARGE_SHARE * total)


def stop_if_many(bad: list[Problem], total: int, what: str) -> None:
    """Raise if too many of the `total` items, which `what` names, are unusable."""
    if bad and (len(bad) == total or is_many(len(bad), total)):
        cause = Counter(problem.cause for problem in bad).most_common(1)[0][0]
        example = next(problem for problem in bad if problem.cause == cause)
        raise NasxError(
            f"{len(bad):,} of the {total:,} {what} are unusable, too many to leave out. "
            f"The usual cause is as in {example}."
        )


def _described_once(images: list[RawImage], problems: list[Problem]) -> list[RawImage]:
    """An image in two label files, of which one may be an old copy, must have the same boxes."""
    if len({image.path for image in images}) == len(images):
        return images
    firsts: dict[str, RawImage] = {}
    kept = []
    for image in images:
        first = firsts.setdefault(image.path, image)
        # COCO's own ids keep two entries for one file apart, and results files need both.
        if first is image or image.id != first.id:
            kept.append(image)
        elif _same_boxes(first, image):
            cause = "the image is described twice, and counts once"
            problems.append(Problem("repaired", cause, image.source, value=first.source))
        else:
            raise NasxError(
                f"{first.source} and {image.source} give {image.path} different boxes. Remove the "
                "labels that are not meant."
            )
    return kept


def _same_boxes(one: RawImage, other: RawImage) -> bool:
    return {box[:5] for box in one.boxes} == {box[:5] for box in other.boxes}


def _stated_header(image: RawImage) -> Header | str:
    if not image.declared_wh or not all(1 <= side < math.inf for side in image.declared_wh):
        return "the image is missing"
    return Header(int(image.declared_wh[0]), int(image.declared_wh[1]))


def _distinct_boxes(image: RawImage, problems: list[Problem]) -> list[RawBox]:
    """No detector can find one object twice, so a repeated box would count as a miss."""
    distinct: dict[tuple[object, ...], RawBox] = {}
    for box in image.boxes:
        key = box.x0, box.y0, box.x1, box.y1, box.label, box.crowd
        if distinct.setdefault(key, box) is not box:
            cause = "the same box is given twice, and counts once"
            problems.append(Problem("repaired", cause, image.source, box.line, box.value))
    return list(distinct.values())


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
