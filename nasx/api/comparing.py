"""Several models, scored on the same images."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from nasx.api.evaluation import check_scorable, ready_to_score
from nasx.artifacts.lookup import ImageSize, resolve
from nasx.common.errors import NasxError
from nasx.common.progress import SILENT, Progress
from nasx.data.dataset import Split
from nasx.metrics.coco import coco_rankings, score
from nasx.metrics.detections import Detections, of_images
from nasx.metrics.ranking import bootstrap, centred, middle
from nasx.metrics.thresholds import OperatingPoint

if TYPE_CHECKING:
    from nasx.inference.predictor import Predictor


@dataclass(frozen=True)
class Compared:
    """One model's row."""

    model: str
    ap: float
    ap50: float
    lead: float  # in AP, over the first model
    lead_interval: tuple[float, float]  # its middle 95%, over the same resampled images
    best_f1: OperatingPoint | None


@dataclass(frozen=True)
class Comparison:
    """The first model is the one that the others are held against."""

    split: str
    images: int
    models: list[Compared]
    near_copies: int = 0
    without_near_copies: list[Compared] | None = None  # None unless there are more than a few


def compare(
    models: Sequence[str | Path],
    data: str | Path | None = None,
    *,
    split: str = "val",
    image_size: ImageSize = None,
    unseen: bool = False,
    progress: Progress = SILENT,
) -> Comparison:
    """Val and test images that any of the models trained on are left out for all."""
    found = [resolve(model, image_size) for model in models]
    own_data = {model.data for model in found if model.data}
    if data is None and len(own_data) != 1:
        raise NasxError("Give the dataset to compare them on, with --data.")
    data = data or own_data.pop()
    dataset, predictors = ready_to_score(found, data, split, unseen, progress)
    images = dataset.split(split)
    check_scorable(images, split, saving=False)
    predictors = [predictor.for_images(len(images)) for predictor in predictors]
    detected = [predictor.detect_split(dataset, images, progress) for predictor in predictors]
    rows = _rows(predictors, detected, images)
    without_near_copies = None
    distinct = images.distinct
    if distinct is not None:
        detected = [of_images(detections, distinct) for detections in detected]
        without_near_copies = _rows(predictors, detected, images.subset(distinct))
    return Comparison(split, len(images), rows, images.near_copies, without_near_copies)


def _rows(
    predictors: list["Predictor"], detected: list[Detections], images: Split
) -> list[Compared]:
    rows: list[Compared] = []
    resamples = []
    for predictor, detections in zip(predictors, detected, strict=True):
        scores = score(detections, images)
        resampled = bootstrap(coco_rankings(detections, images), len(images))
        resamples.append(centred(resampled, scores.ap))
        lead = scores.ap - rows[0].ap if rows else 0.0
        interval = middle(resamples[-1] - resamples[0])
        best = predictor.judge(detections, images).best_f1()
        rows.append(Compared(predictor.name, scores.ap, scores.ap50, lead, interval, best))
    return rows
