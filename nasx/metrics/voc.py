"""Pascal VOC's AP50, by all points, as its challenge has computed it since 2010."""

import numpy as np
from numpy.typing import NDArray

from nasx.data.dataset import Boxes, Split
from nasx.metrics.detections import Detections
from nasx.metrics.overlaps import overlaps
from nasx.metrics.ranking import Ranking, class_rankings, mean_ap


def claims(detections: Detections, boxes: Boxes, *, same_class: bool = True) -> NDArray[np.int64]:
    """For each detection, the box that it overlaps most, or -1 if no IoU reaches 0.5."""
    pairs = overlaps(detections, boxes, np.zeros(len(boxes), bool), by_class=same_class)
    best_first = np.lexsort((pairs.objects, -pairs.ious))
    claimants, firsts = np.unique(pairs.detections[best_first], return_index=True)
    claimed = np.full(len(detections), -1)
    claimed[claimants] = pairs.objects[best_first[firsts]]
    return claimed


def voc_rankings(detections: Detections, split: Split) -> list[Ranking]:
    """A detection claims the object that it overlaps most, whether or not that one is taken."""
    surest_first = np.argsort(-detections["score"], kind="stable")
    claimed = claims(detections, split.boxes)
    # Difficult objects neither count nor hurt. The extra entry is for "claimed nothing".
    excused = np.append(split.boxes["difficult"] | split.boxes["crowd"], False)
    ignored = excused[claimed]
    hits = np.zeros(len(detections), bool)
    hits[surest_first[np.unique(claimed[surest_first], return_index=True)[1]]] = True
    hits &= (claimed >= 0) & ~ignored
    return class_rankings(
        detections, surest_first, hits[None], ignored[None], ~excused[:-1], split, all_points=True
    )


def voc_ap50(detections: Detections, split: Split) -> float:
    """The mean over the classes that have objects."""
    return float(mean_ap(voc_rankings(detections, split), np.ones((1, len(split)), np.int32))[0])
