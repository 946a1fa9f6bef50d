"""Running a model on images."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from nasx.api.models import ImageSize, resolve
from nasx.common.errors import NasxError
from nasx.common.files import write_json
from nasx.common.progress import SILENT, Progress
from nasx.data.folders import IMAGE_SUFFIXES, Folders
from nasx.data.images import BadImage, decode
from nasx.metrics.detections import Detections

_BOXES, _HEATMAPS = ".boxes.jpg", ".heatmaps.png"


@dataclass(frozen=True)
class Box:
    label: str
    score: float
    box_xyxy: list[float]  # in the upright image's pixels


@dataclass(frozen=True)
class Prediction:
    image: str
    picture: str
    detections: list[Box]
    compared: list[Box] | None = None  # the second model's


def predict(
    model: str | Path,
    images: Sequence[str | Path],
    *,
    out: Path = Path("predictions"),
    compare: str | Path | None = None,
    confidence: float = 0.25,
    heatmaps: bool = False,
    image_size: ImageSize = None,
    progress: Progress = SILENT,
) -> list[Prediction]:
    """Write a picture for each image, and predictions.json, into `out`."""
    if not 0 <= confidence <= 1:
        raise NasxError(f"--confidence must be from 0 to 1, not {confidence:g}.")
    paths = _image_files(images)
    models = [resolve(name, image_size) for name in (model, compare) if name is not None]
    predictors = [found.predictor() for found in models]

    from nasx.report.pictures import draw_boxes, save_grid
    from nasx.report.plots import plot_heatmaps

    predictions: list[Prediction] = []
    uses: Counter[str] = Counter()
    for done, path in enumerate(paths):
        progress.status(f"Predicting: {done:,} of {len(paths):,}")
        try:
            pixels = decode(path)
        except BadImage as error:
            if done == len(paths) - 1 and not predictions:
                raise
            progress.note(f"Left out {error}")
            continue
        name = Path(path).stem
        uses[name.casefold()] += 1
        name += f".{uses[name.casefold()]}" * (uses[name.casefold()] > 1)
        if heatmaps:
            plot_heatmaps(out / (name + _HEATMAPS), pixels, predictors[0].feature_maps(pixels))
        side = min(max(*pixels.shape, 640), 2000)
        pictures, boxes = [], []
        for found, predictor in zip(models, predictors, strict=True):
            rows = predictor.detect_image(pixels, confidence)
            title = found.name if compare else ""
            pictures.append(draw_boxes(pixels, rows, predictor.classes, side, title))
            boxes.append(_boxes(rows, predictor.classes))
        save_grid(out / (name + _BOXES), pictures, columns=2)
        predictions.append(Prediction(path, str(out / (name + _BOXES)), *boxes))
    write_json(out / "predictions.json", {"images": list(map(asdict, predictions))})
    return predictions


def _boxes(rows: Detections, classes: list[str]) -> list[Box]:
    return [
        Box(classes[r["label"]], round(float(r["score"]), 5), r["xyxy"].round(2).tolist())
        for r in rows
    ]


def _image_files(places: Sequence[str | Path]) -> list[str]:
    paths = []
    for place in map(str, places):
        if not os.path.exists(place):
            raise NasxError(f"There is no image or folder '{place}'.")
        inside = Folders().files(place, IMAGE_SUFFIXES) if os.path.isdir(place) else None
        paths += (
            [place]
            if inside is None
            else [p for p in inside if not p.endswith((_BOXES, _HEATMAPS))]
        )
    if not paths:
        raise NasxError("No JPEG, PNG, BMP, WebP or TIFF images were found there.")
    return paths
