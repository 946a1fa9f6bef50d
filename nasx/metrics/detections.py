"""Detections for a whole split, and COCO results files."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nasx.common.errors import NasxError
from nasx.common.files import json_bytes, read_json
from nasx.common.outputs import write_output
from nasx.data.dataset import Split

# Boxes are in the original image's pixels.
DETECTION = np.dtype(
    [("image", np.int32), ("label", np.int32), ("xyxy", np.float64, 4), ("score", np.float64)]
)
Detections = NDArray[np.void]


def xywh(boxes_xyxy: NDArray[np.float64]) -> NDArray[np.float64]:
    """Boxes as COCO has them: the top left corner, the width and the height."""
    return np.hstack([boxes_xyxy[:, :2], boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]])


def of_images(detections: Detections, keep: NDArray[np.bool_]) -> Detections:
    """Those in the images that `keep` marks, numbered as `Split.subset` numbers them."""
    kept: Detections = detections[keep[detections["image"]]]
    kept["image"] = (np.cumsum(keep) - 1)[kept["image"]]
    return kept


def write_results(path: Path, detections: Detections, split: Split) -> None:
    """A COCO results file with the user's own image and category ids."""
    _places(split)
    columns = (
        [split.image_ids[image] for image in detections["image"]],
        [split.category_ids[label] for label in detections["label"]],
        xywh(detections["xyxy"]).round(3).tolist(),
        detections["score"].round(7).tolist(),
    )
    keys = ("image_id", "category_id", "bbox", "score")
    rows = [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]
    write_output(path, json_bytes(rows, indent=None))


def read_results(path: Path, split: Split) -> Detections:
    """The detections in a COCO results file, which has the user's own ids."""
    entries = read_json(path)
    if not isinstance(entries, list):
        raise NasxError(f"{path} is not a COCO results file, which is a list of detections.")
    images = _places(split)
    labels = {_key(own): label for label, own in enumerate(split.category_ids)}
    rows = []
    for number, entry in enumerate(entries, 1):
        try:
            image, label = _key(entry["image_id"]), _key(entry["category_id"])
            x, y, w, h, score = map(float, (*entry["bbox"], entry["score"]))
            if not math.isfinite(x + y + w + h + score) or min(w, h) < 0:
                raise ValueError
        except (KeyError, TypeError, ValueError):
            raise NasxError(
                f"{path}: detection {number} needs image_id, category_id, a score and a bbox of "
                f"x, y, width and height, but is {str(entry)[:120]}."
            ) from None
        if image not in images:
            raise NasxError(
                f"{path}: detection {number} is on image {image}, which this split does not have. "
                "Choose its split with --split, or take every image with --split all."
            )
        if label not in labels:
            raise NasxError(
                f"{path}: detection {number} has category_id {label}, but the dataset's ids run "
                f"from {split.category_ids[0]} to {split.category_ids[-1]} and do not include it. "
                "Check whether one's ids count from 1 and the other's from 0."
            )
        rows.append((images[image], labels[label], (x, y, x + w, y + h), score))
    return np.array(rows, DETECTION)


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
