"""Scoring a model, or a file of detections."""

from dataclasses import dataclass
from pathlib import Path

from nasx.common.errors import NasxError
from nasx.common.outputs import may_write
from nasx.common.progress import SILENT, Progress
from nasx.data.dataset import Dataset, Split
from nasx.data.loading import load_dataset, load_labels, locate
from nasx.data.seen import without_seen
from nasx.data.summary import announce
from nasx.lookup.model import ImageSize, Model, resolve
from nasx.metrics.coco import Scores, score
from nasx.metrics.detections import Detections, read_results, write_results
from nasx.metrics.misreads import LEAST_SCORE, misread_results

_NEAR_ZERO = {
    "own": "This is about 0: the model has learnt nothing, or it is for other data.",
    "foreign": "This is about 0, which more often means a misread file than a bad model. nasx "
    "feeds it RGB in 0..1, or BGR in 0..255 if it is YOLOX; check that it was trained for that, "
    "and for this data.",
    "results": "This is about 0, which more often means a misread file than a bad model. Check its "
    "image ids and category ids against the dataset's.",
}


@dataclass(frozen=True)
class Evaluation:
    """How well a model or a results file does on one split."""

    split: str
    images: int
    classes: list[str]
    scores: Scores | None  # None for a split without labels
    precision: str | None  # of the model's arithmetic
    near_copies: int = 0  # of the images, those that are nearly the same as an earlier split's
    trained_on: int = 0  # of the images; above 0 only for the splits train and all
    doubt: str | None = None  # why the scores should not be taken at their word


def evaluate(
    model: str | Path | None = None,
    data: str | Path | None = None,
    *,
    split: str = "val",
    detections: Path | None = None,
    save_detections: Path | None = None,
    image_size: ImageSize = None,
    progress: Progress = SILENT,
) -> Evaluation:
    """COCO's figures by pycocotools, for `model` or for the results file `detections`.

    Val and test images that the model trained on are left out.
    """
    if (model is None) == (detections is None):
        raise NasxError(
            "Give either a model, or --detections FILE to score. To write a model's detections "
            "to a file, use --save-detections."
        )
    found = None if model is None else resolve(model, image_size)
    if data is None and found:
        data = found.data
    if data is None:
        raise NasxError("Give the dataset with --data.")
    if save_detections and not may_write(save_detections):
        raise NasxError(
            f"{save_detections} exists and is not a results file that nasx wrote. Choose another "
            "name, or delete it."
        )

    predictor = found.predictor(progress) if found else None
    if found and predictor:
        dataset = without_seen(load_dataset(data, progress), predictor.seen, found.name)
    else:
        dataset = load_labels(data, progress)
    announce(dataset, [], progress)
    images = dataset.split(split)
    if found and predictor and not predictor.seen and split not in ("train", "test", "all"):
        _check_same_draw(found, data, dataset)
    _check_scorable(images, split, saving=bool(save_detections))

    if predictor:
        rows = predictor.detect_split(dataset, images, progress)
        kind = "own" if predictor.by_nasx else "foreign"
    else:
        assert detections
        rows = _read_checked(detections, images)
        kind = "results"
    if save_detections:
        write_results(save_detections, rows, images)
    progress.status("Scoring")
    scores = score(rows, images) if len(images.boxes) else None
    return Evaluation(
        split,
        len(images),
        dataset.classes,
        scores,
        predictor.precision if predictor else None,
        images.near_copies,
        int(predictor.seen.among(images).sum()) if predictor and predictor.seen else 0,
        _NEAR_ZERO[kind] if scores and scores.ap < LEAST_SCORE else None,
    )


def _check_scorable(images: Split, split: str, *, saving: bool) -> None:
    if not len(images):
        raise NasxError(
            f"The model trained on every image of the {split} split, so its score would say "
            "nothing. Give it other images, or ask for --split all."
        )
    if not len(images.boxes) and not saving:
        raise NasxError(
            f"The {split} split has no labels to score against. Write its detections with "
            "--save-detections FILE."
        )


def _check_same_draw(model: Model, data: str | Path, dataset: Dataset) -> None:
    """A model of format 1 or 2 has no record of its images, only their names' fingerprint."""
    changed = model.fingerprint not in (None, dataset.fingerprint)
    if changed and dataset.val_is_drawn and locate(data) == model.data:
        raise NasxError(
            f"{data} has changed since {model.name} was trained, so another validation split is "
            "drawn from it, and this model has no record of the images that it trained on. Score "
            "it on a split of new images, or train it again."
        )


def _read_checked(path: Path, images: Split) -> Detections:
    rows = read_results(path, images)
    misreading = misread_results(rows, images) if len(images.boxes) else None
    if misreading:
        raise NasxError(f"{path} cannot be scored as it is: it seems that {misreading}.")
    return rows
