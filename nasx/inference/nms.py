"""Non-maximum suppression, by ONNX Runtime. Importing torchvision's would take over a second."""

from functools import cache
from typing import Any

import numpy as np
from onnx import parser

from nasx.deploy.onnx.file import open_session
from nasx.metrics.detections import Detections, group_keys, rows_with

_GRAPH = """
<ir_version: 7, opset_import: ["" : 13]>
nms (float[1, N, 4] boxes, float[1, 1, N] scores, int64[1] most, float[1] iou)
    => (int64[K, 3] kept)
{
    kept = NonMaxSuppression(boxes, scores, most, iou)
}
"""


def thinned(
    detections: Detections, iou: float, *, by_class: bool = True, most: int | None = None
) -> Detections:
    """Those that no surer one of their image overlaps by more than `iou`. They keep their order.

    It stops at `most` for each class of an image, which saves much of the time.
    """
    boxes_xyxy, scores = (detections[key].astype(np.float32) for key in ("xyxy", "score"))
    groups = group_keys(detections, by_class=by_class)
    limits = {"most": np.array([most or len(scores)], np.int64), "iou": np.array([iou], np.float32)}
    keep = np.zeros(len(scores), bool)
    # NMS takes time in the square of its boxes, so the groups are passed one by one.
    for rows in rows_with(np.unique(groups), groups):
        inputs = {"boxes": boxes_xyxy[None, rows], "scores": scores[None, None, rows]}
        (kept,) = _session().run(None, inputs | limits)
        keep[rows[kept[:, 2]]] = True
    return detections[keep]


@cache
def _session() -> Any:
    return open_session(parser.parse_model(_GRAPH))
