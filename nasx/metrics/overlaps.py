"""Which detections overlap which objects. The work grows with the boxes, and not the classes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pycocotools.mask import iou

from nasx.data.dataset import Boxes
from nasx.metrics.detections import Detections, group_keys, rows_with, xywh

LEAST_IOU = 0.5


class Overlaps(NamedTuple):
    """Pairs of a detection and an object. Each array is [pairs]."""

    detections: NDArray[np.int64]  # rows
    objects: NDArray[np.int64]  # likewise
    ious: NDArray[np.float64]


def overlaps(
    detections: Detections, boxes: Boxes, crowds: NDArray[np.bool_], *, by_class: bool = True
) -> Overlaps:
    """The pairs in one image that reach LEAST_IOU.

    With a box that `crowds` marks, the IoU is the share of the detection that lies inside it.
    """
    box_keys = group_keys(boxes, by_class=by_class)
    keys = np.unique(box_keys)
    found_by_key = rows_with(keys, group_keys(detections, by_class=by_class))
    found_xywh, boxes_xywh = xywh(detections["xyxy"]), xywh(boxes["xyxy"])
    parts = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
    for found, objects in zip(found_by_key, rows_with(keys, box_keys), strict=True):
        if len(found):
            ious = iou(found_xywh[found], boxes_xywh[objects], crowds[objects])
            rows, columns = np.nonzero(ious >= LEAST_IOU)
            parts.append((found[rows], objects[columns], ious[rows, columns]))
    return Overlaps(*map(np.concatenate, zip(*parts, strict=True)))
