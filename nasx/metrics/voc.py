"""Pascal VOC's AP50, by all points, as its challenge has computed it since 2010."""

import numpy as np
from numpy.typing import NDArray

from nasx.data.dataset import Boxes, Split
from nasx.metrics.detections import Detections
from nasx.metrics.ranking import Ranking, mean_ap


def claims(detections: Detections, boxes: Boxes, *, same_class: bool = True) -> NDArray[np.int64]:
    """For each detection, the box that it overlaps most, or -1 if no IoU reaches 0.5."""

    def groups(rows: NDArray[np.void]) -> NDArray[np.int64]:
        return np.asarray(rows["image"].astype(np.int64) * 2**32 + rows["label"] * same_class)

    order = np.argsort(groups(boxes), kind="stable")
    starts, ends = (
        np.searchsorted(groups(boxes)[order], groups(detections), side)
        for side in ("left", "right")
    )
    best, claimed = np.zeros(len(detections)), np.full(len(detections), -1)
    for offset in range((ends - starts).max(initial=0)):
        rows = np.flatnonzero(starts + offset < ends)
        objects = order[starts[rows] + offset]
        a, b = detections["xyxy"][rows], boxes["xyxy"][objects]
        shared = (np.minimum(a, b)[:, 2:] - np.maximum(a, b)[:, :2]).clip(0).prod(1)
        areas = (a[:, 2:] - a[:, :2]).clip(0).prod(1) + (b[:, 2:] - b[:, :2]).prod(1)
        iou = shared / (areas - shared)
        better = (iou > best[rows]) & (iou >= 0.5)
        best[rows[better]], claimed[rows[better]] = iou[better], objects[better]
    return claimed


def voc_rankings(detections: Detections, split: Split) -> list[Ranking]:
    """A detection claims the object that it overlaps most, whether or not that one is taken."""
    found = detections[np.argsort(-detections["score"], kind="stable")]
    classes, truth = len(split.category_ids), split.boxes
    claimed = claims(found, truth)
    # Difficult objects neither count nor hurt. The extra entry is for "claimed nothing".
    excused = np.append(truth["difficult"] | truth["crowd"], False)
    hits = np.zeros(len(found), bool)
    hits[np.unique(claimed, return_index=True)[1]] = True
    hits &= (claimed >= 0) & ~excused[claimed]
    return [
        Ranking(
            found["image"][own],
            hits[None, own],
            excused[claimed][None, own],
            truth["image"][(truth["label"] == label) & ~excused[:-1]],
            all_points=True,
        )
        for label in range(classes)
        for own in [found["label"] == label]
    ]


def voc_ap50(detections: Detections, split: Split) -> float:
    """The mean over the classes that have objects."""
    return float(mean_ap(voc_rankings(detections, split), np.ones((1, len(split)), np.int32))[0])
