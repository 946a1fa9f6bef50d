"""Running a model on images and videos."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING

from PIL.Image import Image

from nasx.common.errors import NasxError
from nasx.common.files import json_bytes, read_json
from nasx.common.outputs import check_writable, claim, writable_name, write_output, writing_output
from nasx.common.progress import SILENT, Progress
from nasx.data.folders import BOXES_SUFFIX, HEATMAPS_SUFFIX, Folders
from nasx.data.images import BadImage, Pixels, decode, header, range_of
from nasx.data.pixel_range import PixelRange
from nasx.data.video import VIDEO_SUFFIXES, read_video, video_writer
from nasx.lookup.model import ImageSize, resolve
from nasx.metrics.detections import Detections
from nasx.metrics.thresholds import USUAL_CONFIDENCE

if TYPE_CHECKING:
    from nasx.training.predictor import Predictor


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


@dataclass(frozen=True)
class FramePrediction:
    """What was found in one frame of a video."""

    seconds: float
    detections: list[Box]
    compared: list[Box] | None = None


@dataclass(frozen=True)
class VideoPrediction:
    """What was found in a video, and the video that shows it."""

    video: str
    picture: str
    frames: list[FramePrediction]


def predict(
    model: str | Path,
    images: Sequence[str | Path],
    *,
    out: Path = Path("predictions"),
    compare: str | Path | None = None,
    confidence: float | None = None,
    heatmaps: bool = False,
    image_size: ImageSize = None,
    progress: Progress = SILENT,
) -> list[Prediction | VideoPrediction]:
    """Write a picture for each image, a video for each video, and predictions.json, into `out`.

    Without a `confidence`, each model keeps what is above its own threshold.
    """
    if confidence is not None and not 0 <= confidence <= 1:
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
    drawer = _Drawer(predictors, confidence)
    for predictor in predictors:
        progress.note(f"{predictor.name} keeps the scores above {drawer.threshold(predictor):g}.")

    from nasx.report.pictures import save_grid
    from nasx.report.plots import plot_heatmaps

    predictions: list[Prediction | VideoPrediction] = []
    for done, (path, stem) in enumerate(zip(paths, _distinct_stems(paths), strict=True)):
        progress.status(f"Predicting: {done:,} of {len(paths):,}")
        if path.lower().endswith(VIDEO_SUFFIXES):
            video = writable_name(out, stem, ".boxes.mp4")
            predictions.append(_predict_video(path, video, drawer, progress))
            continue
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
        pictures, boxes = drawer.draw([decoded[each] for each in ranges])
        picture = writable_name(out, stem, BOXES_SUFFIX)
        save_grid(picture, pictures, columns=2)
        predictions.append(Prediction(path, str(picture), *boxes))
    write_output(listing, json_bytes(predictions_json(predictions)))
    return predictions


def predictions_json(predictions: list[Prediction | VideoPrediction]) -> dict[str, object]:
    """As in predictions.json. It has `videos` only if there are any."""
    images = [asdict(each) for each in predictions if isinstance(each, Prediction)]
    videos = [asdict(each) for each in predictions if isinstance(each, VideoPrediction)]
    return {"images": images, "videos": videos} if videos else {"images": images}


@dataclass(frozen=True)
class _Drawer:
    """One model, or two that are shown side by side."""

    predictors: list["Predictor"]
    confidence: float | None

    def threshold(self, predictor: "Predictor") -> float:
        own = predictor.confidence or USUAL_CONFIDENCE
        return own if self.confidence is None else self.confidence

    def draw(self, views: list[Pixels]) -> tuple[list[Image], list[list[Box]]]:
        """Each model's picture and boxes, from the image as that model reads it."""
        from nasx.report.pictures import draw_boxes

        pictures, boxes = [], []
        for predictor, pixels in zip(self.predictors, views, strict=True):
            rows = predictor.detect_image(pixels, self.threshold(predictor))
            side = min(max(*pixels.shape, 640), 2000)
            title = predictor.name if len(self.predictors) > 1 else ""
            pictures.append(draw_boxes(pixels, rows, predictor.classes, side, title))
            boxes.append(_boxes(rows, predictor.classes))
        return pictures, boxes


def _predict_video(path: str, out: Path, drawer: _Drawer, progress: Progress) -> VideoPrediction:
    from nasx.report.pictures import grid

    frames: list[FramePrediction] = []
    with writing_output(out) as scratch, video_writer(scratch) as add:
        for seconds, pixels in read_video(path):
            progress.status(f"Predicting in {path}: {seconds:.0f} s")
            pictures, boxes = drawer.draw([pixels] * len(drawer.predictors))
            add(seconds, grid(pictures, columns=2))
            frames.append(FramePrediction(round(seconds, 4), *boxes))
        if not frames:
            raise NasxError(f"{path} has no frame that can be read.")
    return VideoPrediction(path, str(out), frames)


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
            raise NasxError(f"There is no image, video or folder '{place}'.")
        paths += Folders().pictures(place) if os.path.isdir(place) else [place]
    if not paths:
        raise NasxError("No JPEG, PNG, BMP, WebP or TIFF images were found there.")
    return paths
