"""Pascal VOC's AP50, by all points, as its challenge has computed it since 2010."""

import numpy as np

from nasx.data.dataset import Split
from nasx.metrics.detections import Detections
from nasx.metrics.ranking import Ranking


def voc_rankings(detections: Detections, split: Split) -> list[Ranking]:
    """A detection claims the object that it overlaps most, whether or not that one is taken."""
    found = detections[np.argsort(-detections["score"], kind="stable")]
    classes = len(split.category_ids)
    groups = split.boxes["image"].astype(np.int64) * classes + split.boxes["label"]
    order = np.argsort(groups, kind="stable")
    truth, groups = split.boxes[order], groups[order]
    wanted = found["image"].astype(np.int64) * classes + found["label"]
    starts, ends = (np.searchsorted(groups, wanted, side) for side in ("left", "right"))
    best, claimed = np.zeros(len(found)), np.full(len(found), -1)
    for offset in range((ends - starts).max(initial=0)):
        rows = np.flatnonzero(starts + offset < ends)
        a, b = found["xyxy"][rows], truth["xyxy"][starts[rows] + offset]
        shared = (np.minimum(a, b)[:, 2:] - np.maximum(a, b)[:, :2]).clip(0).prod(1)
        iou = shared / ((a[:, 2:] - a[:, :2]).prod(1) + (b[:, 2:] - b[:, :2]).prod(1) - shared)
        better = (iou > best[rows]) & (iou >= 0.5)
        best[rows[better]], claimed[rows[better]] = iou[better], starts[rows[better]] + offset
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
