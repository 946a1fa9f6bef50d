"""Several models, scored on the same images."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nasx.api.evaluation import check_same_draw, check_scorable
from nasx.common.errors import NasxError
from nasx.common.progress import SILENT, Progress
from nasx.data.loading import load_dataset
from nasx.data.seen import SeenImages, without_seen
from nasx.data.summary import announce
from nasx.lookup.model import ImageSize, resolve
from nasx.metrics.coco import coco_rankings, score
from nasx.metrics.ranking import bootstrap, centred, middle
from nasx.metrics.thresholds import OperatingPoint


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


def compare(
    models: Sequence[str | Path],
    data: str | Path | None = None,
    *,
    split: str = "val",
    image_size: ImageSize = None,
    progress: Progress = SILENT,
) -> Comparison:
    """Val and test images that any of the models trained on are left out for all."""
    found = [resolve(model, image_size) for model in models]
    own_data = {model.data for model in found if model.data}
    if data is None and len(own_data) != 1:
        raise NasxError("Give the dataset to compare them on, with --data.")
    data = data or own_data.pop()
    predictors = [model.predictor(progress) for model in found]
    seen: SeenImages | None = None
    for own in filter(None, (predictor.seen for predictor in predictors)):
        seen = own.joined(seen)
    dataset = without_seen(load_dataset(data, progress), seen, "one of the models")
    announce(dataset, [], progress)
    images = dataset.split(split)
    check_scorable(images, split, saving=False)

    rows: list[Compared] = []
    resamples = []
    for model, predictor in zip(found, predictors, strict=True):
        if not predictor.seen and split not in ("train", "test", "all"):
            check_same_draw(model, data, dataset)
        detections = predictor.detect_split(dataset, images, progress)
        scores = score(detections, images)
        resampled = bootstrap(coco_rankings(detections, images), len(images))
        resamples.append(centred(resampled, scores.ap))
        lead = scores.ap - rows[0].ap if rows else 0.0
        interval = middle(resamples[-1] - resamples[0])
        best = predictor.judge(detections, images).best_f1()
        rows.append(Compared(model.name, scores.ap, scores.ap50, lead, interval, best))
    return Comparison(split, len(images), rows, images.near_copies)
