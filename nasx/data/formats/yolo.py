"""YOLO: a text file per image, a row per object, in fractions of the image's sides."""

import os
import re
from collections import Counter, defaultdict

import numpy as np

from nasx.common.errors import NasxError
from nasx.common.files import read_text
from nasx.data.checking import is_many
from nasx.data.dataset import Problem
from nasx.data.folders import PICTURE_SUFFIXES, Folders, stem
from nasx.data.formats.yolo_config import YoloConfig
from nasx.data.formats.yolo_lists import label_files
from nasx.data.labels import (
    MAX_CLASSES,
    MAX_LABEL_BYTES,
    RawBox,
    RawDataset,
    RawImage,
    RawSplit,
    enclosing,
    number,
)

_UNNAMED = "the class id is past the class names"
_NOT_LABELS = {"classes", "train", "val", "valid", "validation", "test"}
_LABEL_START = re.compile(rb"\W*\d+\s+[\d.]")


def read_yolo(config: YoloConfig, folders: Folders) -> RawDataset:
    """The labels of the images that `config` lists."""
    dataset = RawDataset("yolo", config.names or [], {}, fractions=True, warnings=config.warnings)
    for name, paths in config.images.items():
        split = dataset.splits[name] = _read_split(paths, config, folders)
        bare = [image.path for image in split.images if image.source == image.path]
        # A split without any label file is refused later, unless it is an unlabelled test split.
        if len(bare) < len(split.images) and not config.unlabelled_is_background:
            if is_many(len(bare), len(paths)):
                split.refusal = (
                    f"{len(bare):,} of the {len(paths):,} images in the {name} split have no label "
                    f"file, such as {bare[0]}. If labels are missing, add them or remove those "
                    "images. If they show no objects, confirm that: give each an empty label "
                    "file, or add the line 'unlabelled: background' to data.yaml."
                )
            cause = "no label file, so it counts as background"
            dataset.warnings += [Problem("warning", cause, path) for path in bare]
    images = [image for split in dataset.splits.values() for image in split.images]
    files = sorted({image.source for image in images if image.source != image.path})
    if not config.keypoints:
        _refuse_keypoints(files[:: len(files) // 50 + 1])
    _settle_classes(dataset)
    return dataset


def _read_split(paths: list[str], config: YoloConfig, folders: Folders) -> RawSplit:
    split = RawSplit()
    by_folder = defaultdict(list)
    for path in paths:
        by_folder[path.rpartition("/")[0]].append(path)
    labels = {folder: label_files(folder, folders) for folder in by_folder}
    sharers = _sharers(paths)
    for path in paths:
        folder = path.rpartition("/")[0]
        file = labels[folder].get(stem(path))
        others = [other for other in sharers[folder, stem(path)] if other != path]
        if file and others:
            cause = (
                "two images share one label file, which may describe either; remove or rename one"
            )
            split.bad_images.append(Problem("left out", cause, path, value=others[0]))
        else:
            _add_image(RawImage(path, file or path), split, config, folders)
    for folder, listed in by_folder.items():
        split.bad_images += _labels_without_images(folder, listed, labels[folder], folders)
    return split


def _sharers(paths: list[str]) -> dict[tuple[str, str], list[str]]:
    """The images of each folder and stem."""
    found = defaultdict(list)
    for path in paths:
        found[path.rpartition("/")[0], stem(path)].append(path)
    return found


def _add_image(image: RawImage, split: RawSplit, config: YoloConfig, folders: Folders) -> None:
    try:
        if image.source != image.path:
            folders.seen.add(image.source)
            _read_rows(image, split, config)
        split.images.append(image)
    except NasxError as error:
        cause = str(error).removeprefix(f"{image.source} ").rstrip(".")
        split.bad_images.append(Problem("left out", f"the file {cause}", image.source))


def _labels_without_images(
    folder: str, listed: list[str], labels: dict[str, str], folders: Folders
) -> list[Problem]:
    """They count as unusable images. Text that does not start like a label is passed over."""
    images = {stem(path) for path in [*folders.files(folder, PICTURE_SUFFIXES, depth=0), *listed]}
    problems = []
    for name, file in labels.items():
        if name in images or name in _NOT_LABELS:
            continue
        with open(file, "rb") as stream:
            if _LABEL_START.match(stream.read(100)):
                cause = "the label file has no image; add the image or remove the file"
                problems.append(Problem("left out", cause, file))
    return problems


def _read_rows(image: RawImage, split: RawSplit, config: YoloConfig) -> None:
    classes = len(config.names) if config.names else MAX_CLASSES
    for line, row in enumerate(read_text(image.source, MAX_LABEL_BYTES).splitlines(), 1):
        words = row.partition("#")[0].split()
        if not words:
            continue
        try:
            image.boxes.append(_box(words[:5] if config.keypoints else words, classes, line, row))
        except NasxError as error:
            split.bad_boxes.append(Problem("left out", str(error), image.source, line, row[:80]))


def _box(words: list[str], classes: int, line: int, row: str) -> RawBox:
    try:
        label, *values = map(number if "," in row else float, words)
    except ValueError:
        raise NasxError("a row must be numbers with spaces between them") from None
    if len(values) == 5 and words[-1].isdecimal():
        del values[4]  # CVAT adds the id of a track.
    if len(values) == 6 and words[-1].isdecimal() and _is_inside(*values[:4]):
        raise NasxError(
            "a box with a confidence and a track id, which a model wrote; if it is a label, remove "
            "its last two columns"
        )
    if len(values) == 4:
        x, y, w, h = values
        corners = x - w / 2, y - h / 2, x + w / 2, y + h / 2
    elif len(values) >= 6 and len(values) % 2 == 0:
        corners = enclosing(values[::2], values[1::2])
    elif len(values) == 5:
        raise NasxError(
            "a box with a confidence, which a model wrote; if it is a label, remove that"
        )
    else:
        raise NasxError("a row must be 'class x y width height', or a class and a polygon")
    if max(values) >= 2:
        raise NasxError("pixels where fractions of the image (0 to 1) belong")
    if label < 0 or not label.is_integer():
        raise NasxError("the class id must be a whole number from 0")
    if label >= classes:
        raise NasxError(_UNNAMED)
    return RawBox(*corners, int(label), line, row[:80])


def _is_inside(x: float, y: float, width: float, height: float) -> bool:
    return max(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2) <= 0.52


def _refuse_keypoints(files: list[str]) -> None:
    """A box with keypoints after it would pass for a polygon, and give another box."""
    try:
        lines = [line for file in files for line in read_text(file, MAX_LABEL_BYTES).splitlines()]
        rows = np.array([line.split()[1:] for line in lines if line.strip()], float)
    except (NasxError, ValueError):  # rows of several lengths are polygons
        return
    if len(rows) < 4 or rows.shape[1] < 6:
        return
    centres, halves = rows[:, None, :2], rows[:, None, 2:4] / 2
    boxes_fit = (np.abs(centres - 0.5) + halves <= 0.52).all()
    for step in (2, 3):
        if boxes_fit and (rows.shape[1] - 4) % step == 0:
            points = rows[:, 4:].reshape(len(rows), -1, step)[..., :2]
            if ((np.abs(points - centres) <= 1.1 * halves) | (points == 0)).all(2).mean() > 0.95:
                raise NasxError(
                    f"The rows of {files[0]} and the others look like boxes with keypoints, not "
                    "polygons. If they are, add 'kpt_shape' to data.yaml."
                )


def _settle_classes(dataset: RawDataset) -> None:
    splits = dataset.splits.values()
    uses = Counter(box.label for split in splits for image in split.images for box in image.boxes)
    unnamed = [p for split in splits for p in split.bad_boxes if p.cause == _UNNAMED]
    # One stray id is a slip. More, or an unused class 0, means that the names do not fit the ids.
    if unnamed and (len(unnamed) > max(1, uses.total() // 1000) or not uses[0]):
        raise NasxError(
            f"{len(unnamed):,} boxes have a class id past the {len(dataset.classes)} class names, "
            f"first {unnamed[0]}. Ids count from 0; add the missing names or correct the ids."
        )
    if uses and not dataset.classes:
        dataset.classes = [str(label) for label in range(max(uses) + 1)]
        first = next(image.source for split in splits for image in split.images if image.boxes)
        cause = "no data.yaml or classes.txt names the classes, so they go by their ids"
        dataset.warnings.append(Problem("warning", cause, os.path.dirname(first)))
