"""Scoring a model, or a file of detections."""

from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING

from nasx.artifacts.input_size import with_input_size
from nasx.artifacts.lookup import ImageSize, Model, resolve
from nasx.common.errors import NasxError
from nasx.common.outputs import check_writable, may_write
from nasx.common.progress import SILENT, Progress
from nasx.data.dataset import Dataset, Split
from nasx.data.loading import load_dataset, load_labels
from nasx.data.seen import SeenImages, check_split_is_given, without_seen
from nasx.data.summary import announce
from nasx.metrics.coco import Scores, score, score_without_near_copies
from nasx.metrics.confusion import confusion_matrix
from nasx.metrics.detections import Detections, read_results, write_results
from nasx.metrics.misreads import LEAST_SCORE, misread_results
from nasx.metrics.thresholds import USUAL_CONFIDENCE, Judged, OperatingPoint

if TYPE_CHECKING:
    from nasx.inference.predictor import Predictor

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
    best_f1: OperatingPoint | None = None  # on this split
    at_threshold: OperatingPoint | None = None  # at the model's own, or at the one that was given
    for_precision: OperatingPoint | None = None  # None if that was not asked for, or is not reached
    for_recall: OperatingPoint | None = None  # likewise
    confusion: list[list[int]] | None = None  # by true and by detected class; the last is nothing
    files: tuple[Path, ...] = ()  # the plots and pictures
    ap_without_near_copies: float | None = None  # None unless there are more than a few


def evaluate(
    model: str | Path | None = None,
    data: str | Path | None = None,
    *,
    split: str = "val",
    detections: Path | None = None,
    save_detections: Path | None = None,
    image_size: ImageSize = None,
    confidence: float | None = None,
    min_precision: float | None = None,
    min_recall: float | None = None,
    out: Path | None = None,
    unseen: bool = False,
    progress: Progress = SILENT,
) -> Evaluation:
    """COCO's figures, for `model` or for the results file `detections`.

    Val and test images that the model trained on are left out. The folder `out` gets the PR curves,
    the confusion matrix, and pictures of the worst mistakes. With `unseen`, the caller says that
    a model from another trainer has trained on none of these images.
    """
    shares = {"confidence": confidence, "min-precision": min_precision, "min-recall": min_recall}
    for flag, share in shares.items():
        if share is not None and not 0 <= share <= 1:
            raise NasxError(f"--{flag} must be from 0 to 1, not {share:g}.")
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

    if out:
        from nasx.report.mistakes import FILES

        check_writable(out / name for name in FILES)

    predictor = None
    if found:
        dataset, (predictor,) = ready_to_score([found], data, split, unseen, progress)
    else:
        dataset = load_labels(data, progress)
        announce(dataset, [], progress)
    images = dataset.split(split)
    check_scorable(images, split, saving=bool(save_detections))

    if predictor:
        rows = predictor.for_images(len(images)).detect_split(dataset, images, progress)
        kind = "own" if predictor.by_nasx else "foreign"
    else:
        assert detections
        rows = _read_checked(detections, images)
        kind = "results"
    if save_detections:
        write_results(save_detections, rows, images)
    progress.status("Scoring")
    scores = score(rows, images) if len(images.boxes) else None
    evaluation = Evaluation(
        split,
        len(images),
        dataset.classes,
        scores,
        predictor.precision if predictor else None,
        images.near_copies,
        int(predictor.seen.among(images).sum()) if predictor else 0,
        _NEAR_ZERO[kind] if scores and scores.ap < LEAST_SCORE else None,
    )
    if not scores:
        return evaluation

    judged = predictor.judge(rows, images) if predictor else Judged.of(rows, images)
    if confidence is None and predictor:
        confidence = predictor.confidence
    best = judged.best_f1()
    usual = best.confidence if best else USUAL_CONFIDENCE
    shown_at = usual if confidence is None else confidence
    files: tuple[Path, ...] = ()
    if out:
        from nasx.report.fonts import note_numbered_classes
        from nasx.report.mistakes import write_mistakes

        files = write_mistakes(out, judged, dataset.classes, shown_at)
        note_numbered_classes(dataset.classes, progress)
    distinct = score_without_near_copies(rows, images)
    return replace(
        evaluation,
        best_f1=best,
        at_threshold=None if confidence is None else judged.at(confidence),
        for_precision=None if min_precision is None else judged.for_precision(min_precision),
        for_recall=None if min_recall is None else judged.for_recall(min_recall),
        confusion=confusion_matrix(judged.above(shown_at)).tolist(),
        files=files,
        ap_without_near_copies=distinct.ap if distinct else None,
    )


def ready_to_score(
    models: list[Model], data: str | Path, split: str, unseen: bool, progress: Progress
) -> tuple[Dataset, list["Predictor"]]:
    """The data without the images that any of the models has trained on, and their predictors."""
    predictors = [model.predictor(progress) for model in models]
    dataset = load_dataset(data, progress)
    each_seen = [
        predictor.seen.vouched_for(dataset, unseen or model.is_vouched_for(dataset))
        for model, predictor in zip(models, predictors, strict=True)
    ]
    for model, seen in zip(models, each_seen, strict=True):
        check_split_is_given(dataset, seen, model.name, split)
        if split in ("train", "all") and "train" in dataset.splits and seen.may_know(dataset):
            progress.note(
                f"{model.name} has probably trained on the train split, so AP may be too high."
            )
    who = models[0].name if len(models) == 1 else "one of the models"
    dataset = without_seen(dataset, reduce(SeenImages.joined, each_seen), who)
    announce(dataset, [], progress)
    if len(predictors) == 1:
        dataset = predictors[0].as_trained_on(dataset, progress)
    for place, model in enumerate(models):
        if model.size_is_guess:
            predictors[place] = with_input_size(model, dataset, progress).predictor()
    if all(model.antialias for model in models):
        from nasx.inference.pipeline import Pipeline

        progress.note("Images are resized with antialiasing, because the study scores that way.")
        predictors = [replace(each, pipeline=Pipeline(antialias=True)) for each in predictors]
    return dataset, predictors


def check_scorable(images: Split, split: str, *, saving: bool) -> None:
    """Refuse a split that would give no score, or one that says nothing."""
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


def _read_checked(path: Path, images: Split) -> Detections:
    rows = read_results(path, images)
    misreading = misread_results(rows, images) if len(images.boxes) else None
    if misreading:
        raise NasxError(f"{path} cannot be scored as it is: it seems that {misreading}.")
    return rows
