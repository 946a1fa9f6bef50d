"""Noticing detections that score badly only because they are written in another convention."""

from collections.abc import Iterator

import numpy as np

from nasx.data.dataset import Split
from nasx.metrics.detections import Detections
from nasx.metrics.voc import claims, voc_ap50

LEAST_SCORE = 0.01  # A model below this has learnt nothing, or is being misread.
SUSPECT_AP50 = 0.4  # Above this, no other reading can be far better.
_FEWEST_MOVED = 10  # sightings that another class order must put right, in a set that has them


def is_far_better(other_ap50: float, own_ap50: float) -> bool:
    """Whether another reading gains more than chance could give it."""
    return other_ap50 > max(2 * own_ap50, own_ap50 + 0.1)


def misread_results(detections: Detections, split: Split) -> str | None:
    """How a results file seems to be written, if that is not COCO's way."""
    own = voc_ap50(detections, split)
    if own > SUSPECT_AP50:
        return None
    scores = {how: voc_ap50(other, split) for how, other in _other_readings(detections, split)}
    best = max(scores, key=scores.__getitem__)
    return best if is_far_better(scores[best], own) else None


def other_class_order(detections: Detections, split: Split) -> list[int] | None:
    """The class that each of the detections' labels really finds, if that is not its own."""
    from scipy.optimize import linear_sum_assignment

    confusion = _confusion(detections, split)
    # The small bonus leaves a class in its place unless something speaks against that.
    labels, classes = linear_sum_assignment(confusion + np.eye(len(confusion)) / 2, maximize=True)
    moved = labels != classes
    put_right = confusion[labels[moved], classes[moved]].sum()
    found = confusion[:, classes[moved]].sum()
    sightings = np.unique(split.boxes[["image", "label"]])
    enough = min(_FEWEST_MOVED, len(sightings) / 2)
    return classes.tolist() if put_right >= max(enough, 0.6 * found) else None


def _confusion(detections: Detections, split: Split) -> np.ndarray:
    """Sightings by [label of the surest detection on an object, the object's own class].

    The like objects of one image are one sighting, since a model that mistakes one mistakes all.
    """
    surest_first = detections[np.argsort(-detections["score"], kind="stable")]
    claimed = claims(surest_first, split.boxes, same_class=False)
    objects, firsts = np.unique(claimed, return_index=True)
    real = objects >= 0
    found = split.boxes[objects[real]]
    labels = surest_first["label"][firsts[real]]
    _, labels, classes = np.unique([found["image"], labels, found["label"]], axis=1)
    confusion = np.zeros((len(split.category_ids),) * 2)
    np.add.at(confusion, (labels, classes), 1)
    return confusion


def _other_readings(detections: Detections, split: Split) -> Iterator[tuple[str, Detections]]:
    first = split.category_ids[0]
    start = int(first) if str(first).isdecimal() else 0
    for shift in (1, -1):
        shifted = detections.copy()
        shifted["label"] -= shift
        known = (shifted["label"] >= 0) & (shifted["label"] < len(split.category_ids))
        how = f"its category ids count from {start + shift}, and the dataset's from {start}"
        yield how, shifted[known]

    near = detections["xyxy"][:, :2]
    size = detections["xyxy"][:, 2:] - near
    sides = np.tile(split.sizes_wh[detections["image"]], 2)
    forms = {
        "x, y, width and height": detections["xyxy"],
        "corners": np.hstack([near, size]),
        "centre and size": np.hstack([near - size / 2, near + size / 2]),
    }
    for form, boxes in forms.items():
        for unit, scale in ("pixels", 1), ("fractions of the image", sides):
            other = detections.copy()
            other["xyxy"] = boxes * scale
            yield f"its boxes are {form} in {unit}, not x, y, width and height in pixels", other
