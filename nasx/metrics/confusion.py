"""Which classes are taken for which."""

import numpy as np
from numpy.typing import NDArray

from nasx.metrics.thresholds import Judged
from nasx.metrics.voc import claims


def confusion_matrix(judged: Judged) -> NDArray[np.int64]:
    """Counts by [true class, detected class]. The last row and column stand for nothing.

    A false alarm on a missed object counts as that object, taken for another class.
    """
    boxes, nothing = judged.split.boxes, len(judged.split.category_ids)
    counts = np.zeros((nothing + 1, nothing + 1), np.int64)
    right = judged.detections["label"][judged.found >= 0]
    np.add.at(counts, (right, right), 1)

    missed, alarms = boxes[judged.missed], judged.false_alarms
    claimed = claims(alarms, missed, same_class=False)
    objects, takers = np.unique(claimed, return_index=True)
    objects, takers = objects[objects >= 0], takers[objects >= 0]
    np.add.at(counts, (missed["label"][objects], alarms["label"][takers]), 1)
    np.add.at(counts[:, nothing], np.delete(missed["label"], objects), 1)
    np.add.at(counts[nothing], np.delete(alarms["label"], takers), 1)
    return counts
