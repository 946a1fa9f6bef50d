"""Detections for a whole split, and COCO results files."""

import math
import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nasx.common.errors import NasxError
from nasx.common.files import json_bytes, read_json
from nasx.common.outputs import writing_output
from nasx.data.dataset import Split

# Boxes are in the original image's pixels.
DETECTION = np.dtype(
    [("image", np.int32), ("label", np.int32), ("xyxy", np.float64, 4), ("score", np.float64)]
)
Detections = NDArray[np.void]
_PACKED = struct.Struct("=2i5d")  # one DETECTION
_MALFORMED = (KeyError, OverflowError, TypeError, ValueError)
_CHUNK = 50_000  # detections that are turned into JSON at a time


def xywh(boxes_xyxy: NDArray[np.float64]) -> NDArray[np.float64]:
    """Boxes as COCO has them: the top left corner, the width and the height."""
    return np.hstack([boxes_xyxy[:, :2], boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]])


def group_keys(rows: NDArray[np.void], *, by_class: bool = True) -> NDArray[np.int64]:
    """A number that the detections or boxes of one image share, if they have one class."""
    return np.asarray(rows["image"].astype(np.int64) * 2**32 + rows["label"] * by_class)


def rows_with(wanted: NDArray[np.integer], keys: NDArray[np.integer]) -> list[NDArray[np.int64]]:
    """For each wanted key, the places in `keys` that hold it, ascending."""
    order = np.argsort(keys, kind="stable")
    starts, ends = (np.searchsorted(keys[order], wanted, side) for side in ("left", "right"))
    return [order[start:end] for start, end in zip(starts, ends, strict=True)]


def places_among_equals(keys: NDArray[np.integer]) -> NDArray[np.int64]:
    """For each key, how many of those before it are the same."""
    order = np.argsort(keys, kind="stable")
    places = np.empty(len(keys), np.int64)
    places[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return places


def of_images(detections: Detections, keep: NDArray[np.bool_]) -> Detections:
    """Those in the images that `keep` marks, numbered as `Split.subset` numbers them."""
    kept: Detections = detections[keep[detections["image"]]]
    kept["image"] = (np.cumsum(keep) - 1)[kept["image"]]
    return kept


def write_results(path: Path, detections: Detections, split: Split) -> None:
    """A COCO results file with the user's own image and category ids."""
    _places(split)
    with writing_output(path) as scratch, scratch.open("wb") as file:
        file.write(b"[")
        for start in range(0, len(detections), _CHUNK):
            listed = json_bytes(_entries(detections[start : start + _CHUNK], split), indent=None)
            file.write(b", " if start else b"")
            file.write(listed.strip(b"[]\n"))
        file.write(b"]\n")


def read_results(path: Path, split: Split) -> Detections:
    """The detections in a COCO results file, which has the user's own ids."""
    images = _places(split)
    labels = {_key(own): label for label, own in enumerate(split.category_ids)}

    def packed(entry: dict[str, Any]) -> bytes | dict[str, Any]:
        """As dictionaries, millions of detections would take gigabytes. A bad one stays one."""
        try:
            image, label, box_and_score = _fields(entry)
            return _PACKED.pack(images[image], labels[label], *box_and_score)
        except _MALFORMED:
            return entry

    entries = read_json(path, packed)
    if not isinstance(entries, list):
        raise NasxError(f"{path} is not a COCO results file, which is a list of detections.")
    content = bytearray()
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry, bytes):
            raise NasxError(f"{path}: detection {number} {_fault(entry, images, split)}")
        content += entry
    return np.frombuffer(content, DETECTION)


def _entries(detections: Detections, split: Split) -> list[dict[str, object]]:
    columns = (
        [split.image_ids[image] for image in detections["image"]],
        [split.category_ids[label] for label in detections["label"]],
        xywh(detections["xyxy"]).round(3).tolist(),
        detections["score"].round(7).tolist(),
    )
    keys = ("image_id", "category_id", "bbox", "score")
    return [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]


def _fields(entry: Any) -> tuple[str, str, tuple[float, ...]]:
    """The keys of its image and its class, and then its corners and its score."""
    x, y, w, h, score = map(float, (*entry["bbox"], entry["score"]))
    if not math.isfinite(x + y + w + h + score) or min(w, h) < 0:
        raise ValueError
    return _key(entry["image_id"]), _key(entry["category_id"]), (x, y, x + w, y + h, score)


def _fault(entry: Any, images: dict[str, int], split: Split) -> str:
    """What is wrong with an entry that could not be read."""
    try:
        image, label, _ = _fields(entry)
    except _MALFORMED:
        return (
            "needs image_id, category_id, a score and a bbox of x, y, width and height, but is "
            f"{str(entry)[:120]}."
        )
    if image not in images:
        return (
            f"is on image {image}, which this split does not have. "
            "Choose its split with --split, or take every image with --split all."
        )
    return (
        f"has category_id {label}, but the dataset's ids run from {split.category_ids[0]} to "
        f"{split.category_ids[-1]} and do not include it. "
        "Check whether one's ids count from 1 and the other's from 0."
    )


def _places(split: Split) -> dict[str, int]:
    places = {_key(own): image for image, own in enumerate(split.image_ids)}
    if len(places) < len(split):
        raise NasxError(
            "Image ids repeat among these images, so a results file cannot tell them apart. "
            "Take one split at a time."
        )
    return places


def _key(own: object) -> str:
    """Tools write the id of 000042.jpg as "000042" or as 42."""
    text = str(own).strip().removesuffix(".0" if isinstance(own, float) else "")
    return str(int(text)) if text.isdecimal() else text
