"""Scoring a model, or a file of detections."""

from dataclasses import dataclass
from pathlib import Path

from nasx.api.datasets import announce
from nasx.api.models import ImageSize, resolve
from nasx.common.errors import NasxError
from nasx.common.progress import SILENT, Progress
from nasx.data.loading import load_dataset, load_labels
from nasx.metrics.coco import Scores, score
from nasx.metrics.detections import read_results, write_results


@dataclass(frozen=True)
class Evaluation:
    split: str
    images: int
    classes: list[str]
    scores: Scores | None  # None for a split without labels
    precision: str | None  # of the model's arithmetic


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
    """COCO's figures by pycocotools, for `model` or for the results file `detections`."""
    if (model is None) == (detections is None):
        raise NasxError(
            "Give either a model, or --detections FILE to score. To write a model's detections "
            "to a file, use --save-detections."
        )
    found = None if model is None else resolve(model, image_size)
    data = data if data is not None else found.data if found else None
    if data is None:
        raise NasxError("Give the dataset with --data.")
    if save_detections and save_detections.exists() and not _is_results_file(save_detections):
        raise NasxError(f"{save_detections} exists and is not a results file. Choose another name.")
    predictor = found.predictor() if found else None
    dataset = load_dataset(data, progress) if found else load_labels(data, progress)
    announce(dataset, [], progress)
    images = dataset.split(split)
    if not len(images.boxes) and not save_detections:
        raise NasxError(
            f"The {split} split has no labels to score against. Write its detections with "
            "--save-detections FILE."
        )
    if predictor:
        rows = predictor.detect_split(dataset, images, progress)
    else:
        assert detections
        rows = read_results(detections, images)
    if save_detections:
        write_results(save_detections, rows, images)
    progress.status("Scoring")
    scores = score(rows, images) if len(images.boxes) else None
    return Evaluation(
        split, len(images), dataset.classes, scores, predictor.precision if predictor else None
    )


def _is_results_file(path: Path) -> bool:
    """A slip of the shell's completion must not replace the dataset's own annotations."""
    with path.open("rb") as file:
        return file.read(64).lstrip()[:1] in (b"[", b"")
