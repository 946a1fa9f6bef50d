"""COCO's AP and AR."""

import contextlib
import io
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nasx.data.dataset import Split
from nasx.metrics.detections import Detections, of_images, xywh
from nasx.metrics.ranking import Ranking
from nasx.metrics.voc import voc_ap50


@dataclass(frozen=True)
class Scores:
    """Fractions. A figure is None where the labels hold no object of that kind."""

    ap: float
    ap50: float
    ap75: float
    ap_small: float | None
    ap_medium: float | None
    ap_large: float | None
    ar1: float
    ar10: float
    ar100: float  # at `cap` detections an image
    ar_small: float | None
    ar_medium: float | None
    ar_large: float | None
    ap_per_class: list[float | None]
    cap: int
    voc_ap50: float


def score(detections: Detections, split: Split, *, fast: bool = False) -> Scores:
    """By pycocotools or, if `fast`, by hotcoco, which the tests hold equal to it."""
    cap = split.detection_cap
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = _evaluation(detections, split, fast)
        evaluation.params.maxDets = [1, 10, cap]
        evaluation.evaluate()
        evaluation.accumulate()
    # [IoU, recall, class, size, cap] and [IoU, class, size, cap]. COCOeval.summarize is of no
    # use here, since it takes AP at 100 detections whatever the cap.
    precision = np.asarray(evaluation.eval["precision"])[..., -1]
    recall = np.asarray(evaluation.eval["recall"])
    ap, *ap_by_size = (_mean(precision[..., size]) for size in range(4))
    ar_by_size = [_mean(recall[:, :, size, -1]) for size in (1, 2, 3)]
    return Scores(
        ap or 0.0,
        _mean(precision[0, ..., 0]) or 0.0,
        _mean(precision[5, ..., 0]) or 0.0,
        ap_by_size[0],
        ap_by_size[1],
        ap_by_size[2],
        _mean(recall[:, :, 0, 0]) or 0.0,
        _mean(recall[:, :, 0, 1]) or 0.0,
        _mean(recall[:, :, 0, 2]) or 0.0,
        ar_by_size[0],
        ar_by_size[1],
        ar_by_size[2],
        [_mean(precision[:, :, label, 0]) for label in range(precision.shape[2])],
        cap,
        voc_ap50(detections, split),
    )


def score_without_near_copies(detections: Detections, split: Split) -> Scores | None:
    """None unless the split has more than a few."""
    distinct = split.distinct
    if distinct is None:
        return None
    return score(of_images(detections, distinct), split.subset(distinct), fast=True)


class Matches(NamedTuple):
    """COCO's verdict on each detection, at IoU 0.5, 0.55 and so on."""

    judged: NDArray[np.bool_]  # [detections]; the others are past the cap
    objects: NDArray[np.int64]  # [IoUs, detections]: a row of the split's boxes, or -1
    ignored: NDArray[np.bool_]  # likewise; it is on a crowd or a difficult object


def coco_matches(detections: Detections, split: Split) -> Matches:
    """The surest detection of a class takes the free object that it fits best, and so on."""
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = _evaluation(detections, split, fast=True)
        evaluation.params.maxDets = [split.detection_cap]
        evaluation.params.areaRng, evaluation.params.areaRngLbl = [[0, 1e10]], ["all"]
        evaluation.evaluate()
    judged = np.zeros(len(detections), bool)
    object_ids = np.zeros((10, len(detections)), np.int64)
    ignored = np.zeros((10, len(detections)), bool)
    for entry in filter(None, evaluation.evalImgs):
        if rows := [number - 1 for number in entry["dtIds"]]:
            judged[rows] = True
            object_ids[:, rows], ignored[:, rows] = entry["dtMatches"], entry["dtIgnore"]
    return Matches(judged, object_ids - 1, ignored)


def coco_rankings(detections: Detections, split: Split, thresholds: int = 10) -> list[Ranking]:
    """COCO's matches at the first `thresholds` of IoU 0.5, 0.55 and so on."""
    judged, found, ignored = coco_matches(detections, split)
    matched = found >= 0
    order = np.argsort(-detections["score"], kind="stable")
    objects = split.boxes[~(split.boxes["crowd"] | split.boxes["difficult"])]
    return [
        Ranking(
            detections["image"][own],
            (matched & ~ignored)[:thresholds, own],
            ignored[:thresholds, own],
            objects["image"][objects["label"] == label],
        )
        for label in range(len(split.category_ids))
        for own in [order[judged[order] & (detections["label"][order] == label)]]
    ]


def _mean(values: NDArray[np.float64]) -> float | None:
    present = values[values > -1]
    return float(present.mean()) if present.size else None


def _evaluation(detections: Detections, split: Split, fast: bool) -> Any:
    boxes = split.boxes
    # VOC's difficult objects neither count nor hurt, which is how COCO treats a crowd.
    ignored = (boxes["crowd"] | boxes["difficult"]).astype(int)
    truth = _document(split, boxes, area=boxes["area"], iscrowd=ignored)
    areas = xywh(detections["xyxy"])[:, 2:].prod(1)
    found = _document(split, detections, area=areas, score=detections["score"])
    if fast:
        import hotcoco

        return hotcoco.COCOeval(hotcoco.COCO(truth), hotcoco.COCO(found), "bbox")
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    pair = COCO(), COCO()
    for coco, document in zip(pair, (truth, found), strict=True):
        coco.dataset = document
        coco.createIndex()
    return COCOeval(*pair, "bbox")


def _document(split: Split, rows: NDArray[np.void], **extra: NDArray[Any]) -> dict[str, Any]:
    columns = {
        "id": np.arange(len(rows)) + 1,  # pycocotools reads id 0 as "unmatched"
        "image_id": rows["image"] + 1,
        "category_id": rows["label"] + 1,
        "bbox": xywh(rows["xyxy"]),
        **extra,
    }
    values = zip(*(column.tolist() for column in columns.values()), strict=True)
    return {
        "images": [
            {"id": i, "width": w, "height": h}
            for i, (w, h) in enumerate(split.sizes_wh.tolist(), 1)
        ],
        "categories": [{"id": i + 1, "name": str(i)} for i in range(len(split.category_ids))],
        "annotations": [dict(zip(columns, row, strict=True)) for row in values],
    }
