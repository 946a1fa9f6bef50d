"""Running a model on images."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from nasx.common.errors import NasxError
from nasx.common.files import json_bytes, read_json
from nasx.common.outputs import check_writable, claim, writable_name, write_output
from nasx.common.progress import SILENT, Progress
from nasx.data.folders import BOXES_SUFFIX, HEATMAPS_SUFFIX, Folders
from nasx.data.images import BadImage, decode, header, range_of
from nasx.data.pixel_range import PixelRange
from nasx.lookup.model import ImageSize, resolve
from nasx.metrics.detections import Detections


@dataclass(frozen=True)
class Box:
    """One detection."""

    label: str
    score: float
    box_xyxy: list[float]  # in the upright image's pixels


@dataclass(frozen=True)
class Prediction:
    """What was found in one image, and the picture that shows it."""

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
    listing = out / "predictions.json"
    _claim_earlier_run(listing)
    check_writable([listing])
    names = [name for name in (model, compare) if name is not None]
    models = [resolve(name, image_size) for name in names]
    if heatmaps:
        models[0] = models[0].as_network("draw heatmaps of")
    predictors = [each.predictor(progress) for each in models]
    ranges = [predictor.pixel_range or _range_in(paths) for predictor in predictors]

    from nasx.report.pictures import draw_boxes, save_grid
    from nasx.report.plots import plot_heatmaps

    predictions: list[Prediction] = []
    for done, (path, stem) in enumerate(zip(paths, _distinct_stems(paths), strict=True)):
        progress.status(f"Predicting: {done:,} of {len(paths):,}")
        try:
            decoded = {each: decode(path, pixel_range=each) for each in set(ranges)}
        except BadImage as error:
            if done == len(paths) - 1 and not predictions:
                raise
            progress.note(f"Left out {error}")
            continue
        if heatmaps:
            pixels = decoded[ranges[0]]
            maps = predictors[0].feature_maps(pixels)
            plot_heatmaps(writable_name(out, stem, HEATMAPS_SUFFIX), pixels, maps)
        pictures, boxes = [], []
        for predictor, pixel_range in zip(predictors, ranges, strict=True):
            pixels = decoded[pixel_range]
            rows = predictor.detect_image(pixels, confidence)
            side = min(max(*pixels.shape, 640), 2000)
            title = predictor.name if compare else ""
            pictures.append(draw_boxes(pixels, rows, predictor.classes, side, title))
            boxes.append(_boxes(rows, predictor.classes))
        picture = writable_name(out, stem, BOXES_SUFFIX)
        save_grid(picture, pictures, columns=2)
        predictions.append(Prediction(path, str(picture), *boxes))
    write_output(listing, json_bytes({"images": list(map(asdict, predictions))}))
    return predictions


def _claim_earlier_run(listing: Path) -> None:
    """A listing in exactly our form is ours, with its pictures, even if its receipts are gone."""
    keys = [field.name for field in fields(Prediction)]
    with suppress(NasxError, KeyError, TypeError):
        document = read_json(listing)
        entries = document["images"]
        if len(document) == 1 and entries and all(list(entry) == keys for entry in entries):
            pictures = [listing.with_name(Path(entry["picture"]).name) for entry in entries]
            claim([listing, *pictures])


def _distinct_stems(paths: list[str]) -> list[str]:
    """File names without their endings, numbered where they repeat."""
    uses: Counter[str] = Counter()
    stems = []
    for stem in (Path(path).stem for path in paths):
        uses[stem.casefold()] += 1
        number = uses[stem.casefold()]
        stems.append(stem if number == 1 else f"{stem}.{number}")
    return stems


def _range_in(paths: list[str]) -> PixelRange | None:
    """For a model that has no range of its own, 16-bit images are read by the one that they use."""
    deep = []
    for path in paths:
        with suppress(BadImage):
            if header(path).deep:
                deep.append(path)
    return range_of(deep)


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
        paths += Folders().pictures(place) if os.path.isdir(place) else [place]
    if not paths:
        raise NasxError("No JPEG, PNG, BMP, WebP or TIFF images were found there.")
    return paths
