"""What a study keeps of a validation, so that a report needs neither the data nor torch."""

import io
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from nasx.common.files import replacing
from nasx.data.dataset import Split
from nasx.data.images import decode
from nasx.metrics.coco import Scores, coco_rankings, score_without_near_copies
from nasx.metrics.detections import Detections
from nasx.metrics.ranking import bootstrap
from nasx.metrics.thresholds import USUAL_CONFIDENCE, Judged
from nasx.metrics.voc import voc_rankings
from nasx.spec.space import Metric
from nasx.study.trial_folder import DETAILS, Details, SampleBox

_SAMPLES, _SAMPLE_SIDE = 4, 480
_MOST_BOXES = 150  # on one picture


def _sample_images(split: Split) -> list[int]:
    labelled = np.unique(split.boxes["image"])
    places = np.linspace(0, len(labelled) - 1, min(_SAMPLES, len(labelled))).astype(int)
    return list(labelled[places].tolist())


def save_samples(folder: Path, split: Split) -> None:
    """Small copies of the validation images on which the report shows each trial's detections."""
    for number, image in enumerate(_sample_images(split)):
        file = folder / f"{number}.jpg"
        if not file.exists():
            picture = Image.fromarray(decode(split.paths[image], pixel_range=split.pixel_range))
            picture.thumbnail((_SAMPLE_SIDE, _SAMPLE_SIDE))
            with replacing(file) as scratch:
                picture.save(scratch, quality=85)


def validation_files(
    detections: Detections, scores: Scores, judged: Judged, confidence: float | None, metric: Metric
) -> dict[str, bytes]:
    """A trial's details.json and detections.npz. `confidence` is the threshold that it ships at."""
    split = judged.split
    if metric == "voc_ap50":
        rankings = voc_rankings(detections, split)
    else:
        rankings = coco_rankings(detections, split, 1 if metric == "ap50" else 10)
    point = judged.at(confidence or USUAL_CONFIDENCE)
    shipped, images = judged.above(point.confidence), _sample_images(split)
    shown = [np.flatnonzero(shipped.detections["image"] == image)[:_MOST_BOXES] for image in images]
    missed = split.boxes[shipped.missed]
    distinct = score_without_near_copies(detections, split)
    details = Details(
        ap_per_class=scores.ap_per_class,
        resamples=bootstrap(rankings, len(split)).round(4).tolist(),
        samples=[_sample_boxes(shipped.detections[rows], split) for rows in shown],
        false_alarms=[np.flatnonzero(shipped.found[rows] < 0).tolist() for rows in shown],
        misses=[_sample_boxes(missed[missed["image"] == image], split) for image in images],
        confidence=point.confidence,
        precision=round(point.precision, 3),
        recall=round(point.recall, 3),
        without_near_copies=getattr(distinct, metric) if distinct else None,
    )
    packed = io.BytesIO()
    np.savez_compressed(packed, detections=detections)
    return {"detections.npz": packed.getvalue(), DETAILS: details.model_dump_json().encode()}


def _sample_boxes(rows: NDArray[np.void], split: Split) -> list[SampleBox]:
    """Detections, or labelled objects, which get the score 0."""
    corners = (rows["xyxy"] / np.tile(split.sizes_wh[rows["image"]], 2)).round(3).T.tolist()
    scores = rows["score"] if "score" in (rows.dtype.names or ()) else np.zeros(len(rows))
    return list(zip(rows["label"].tolist(), scores.round(2).tolist(), *corners, strict=True))
