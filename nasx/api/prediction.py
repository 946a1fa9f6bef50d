"""Running a model on images and videos."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from PIL.Image import Image

from nasx.artifacts.input_size import with_input_size
from nasx.artifacts.lookup import ImageSize, resolve
from nasx.common.errors import NasxError
from nasx.common.files import json_bytes, read_json
from nasx.common.outputs import check_writable, claim, writable_name, write_output, writing_output
from nasx.common.progress import SILENT, Progress
from nasx.data.folders import BOXES_SUFFIX, HEATMAPS_SUFFIX
from nasx.data.images import BadImage, Pixels, decode, header, range_of
from nasx.data.media import VIDEO_BOXES_SUFFIX, media_files, output_stems, page_count
from nasx.data.pixel_range import PixelRange
from nasx.data.video import BadVideo, NoPyAV, VideoReader, is_video, video_writer
from nasx.metrics.detections import Detections
from nasx.metrics.thresholds import USUAL_CONFIDENCE

if TYPE_CHECKING:
    from nasx.inference.predictor import Predictor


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
    size_wh: list[int] | None = None  # of its first frame, upright and with square pixels
    damage: str | None = None  # why some of its frames are missing


@dataclass(frozen=True)
class LeftOut:
    """A file that could not be read, and why."""

    file: str
    reason: str


class Predictions(list[Prediction | VideoPrediction]):
    """What was found in each file that could be read. `left_out` has the others."""

    def __init__(self) -> None:
        super().__init__()
        self.left_out: list[LeftOut] = []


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
) -> Predictions:
    """Write a picture for each image, a video for each video, and predictions.json, into `out`.

    Without a `confidence`, each model keeps what is above its own threshold. A file that cannot be
    read is left out with a note, unless none can. If the run is cut short, predictions.json has
    the files that were finished.
    """
    if confidence is not None and not 0 <= confidence <= 1:
        raise NasxError(f"--confidence must be from 0 to 1, not {confidence:g}.")
    paths = media_files(images)
    listing = out / "predictions.json"
    _claim_earlier_run(listing)
    check_writable([listing])
    names = [name for name in (model, compare) if name is not None]
    models = [resolve(name, image_size) for name in names]
    if heatmaps:
        models[0] = models[0].as_network("draw heatmaps of")
    predictors = [with_input_size(each, None, progress).predictor(progress) for each in models]
    ranges = [predictor.pixel_range or _range_in(paths) for predictor in predictors]
    drawer = _Drawer(predictors, ranges, confidence, heatmaps, out, progress)
    drawer.introduce()
    if heatmaps and any(map(is_video, paths)):
        progress.note("Heatmaps are drawn for images only, and not for videos.")

    predictions = Predictions()
    try:
        for done, (path, stem) in enumerate(zip(paths, output_stems(paths), strict=True)):
            progress.status(f"Predicting: {done:,} of {len(paths):,}")
            try:
                draw = drawer.draw_video if is_video(path) else drawer.draw_image
                predictions.append(draw(path, stem))
            except (BadImage, BadVideo, NoPyAV) as error:
                if len(paths) == 1:
                    raise
                progress.note(f"Left out {path}: {error.cause}.")
                predictions.left_out.append(LeftOut(path, error.cause))
    finally:
        if predictions:
            write_output(listing, json_bytes(predictions_json(predictions)))
    if not predictions:
        first = predictions.left_out[0]
        raise NasxError(
            f"None of the {len(paths):,} files can be read. The first, {first.file}: "
            f"{first.reason}."
        )
    return predictions


def predictions_json(predictions: Predictions) -> dict[str, object]:
    """As in predictions.json. It has `videos` and `left_out` only if there are any."""
    lists = {
        "images": [asdict(each) for each in predictions if isinstance(each, Prediction)],
        "videos": [asdict(each) for each in predictions if isinstance(each, VideoPrediction)],
        "left_out": [asdict(each) for each in predictions.left_out],
    }
    return {key: entries for key, entries in lists.items() if entries or key == "images"}


@dataclass(frozen=True)
class _Drawer:
    """One model, or two that are shown side by side, and the folder for their pictures."""

    predictors: list["Predictor"]
    ranges: list[PixelRange | None]  # by which each of them reads 16-bit images
    confidence: float | None
    heatmaps: bool
    out: Path
    progress: Progress

    def introduce(self) -> None:
        """Note each model's threshold, and which of its classes are drawn as numbers."""
        from nasx.report.fonts import note_numbered_classes

        for predictor in self.predictors:
            threshold = self._threshold(predictor)
            self.progress.note(f"{predictor.name} keeps the scores above {threshold:g}.")
            note_numbered_classes(predictor.classes, self.progress)

    def draw_image(self, path: str, stem: str) -> Prediction:
        from nasx.report.pictures import save_grid
        from nasx.report.plots import plot_heatmaps

        decoded = {each: decode(path, pixel_range=each) for each in set(self.ranges)}
        views = [decoded[each] for each in self.ranges]
        if (pages := page_count(path)) > 1:
            self.progress.note(f"{path} holds {pages:,} pictures, and only the first is read.")
        if self.heatmaps:
            maps = self.predictors[0].feature_maps(views[0])
            plot_heatmaps(writable_name(self.out, stem, HEATMAPS_SUFFIX), views[0], maps)
        pictures, boxes = self._detect_and_draw(views)
        picture = writable_name(self.out, stem, BOXES_SUFFIX)
        save_grid(picture, pictures, columns=2)
        return Prediction(path, str(picture), *boxes)

    def draw_video(self, path: str, stem: str) -> VideoPrediction:
        from nasx.report.pictures import grid

        video = VideoReader(path)
        picture = writable_name(self.out, stem, VIDEO_BOXES_SUFFIX)
        frames: list[FramePrediction] = []
        with writing_output(picture) as scratch, video_writer(scratch) as add:
            for seconds, pixels in video:
                self.progress.status(f"Predicting in {path}: {seconds:.0f} s")
                if not frames:
                    height, width = pixels.shape[:2]
                pictures, boxes = self._detect_and_draw([pixels] * len(self.predictors))
                add(seconds, grid(pictures, columns=2))
                frames.append(FramePrediction(round(seconds, 4), *boxes))
        if video.pixel_aspect != 1:
            self.progress.note(
                f"The pixels of {path} are not square. Its boxes are in the {width}x{height} "
                "picture that a player shows."
            )
        if video.damage:
            self.progress.note(f"{path} is damaged: {video.damage}.")
        return VideoPrediction(path, str(picture), frames, [width, height], video.damage)

    def _threshold(self, predictor: "Predictor") -> float:
        own = predictor.confidence or USUAL_CONFIDENCE
        return own if self.confidence is None else self.confidence

    def _detect_and_draw(self, views: list[Pixels]) -> tuple[list[Image], list[list[Box]]]:
        """Each model's picture and boxes, from the image as that model reads it."""
        from nasx.report.pictures import draw_boxes

        pictures, boxes = [], []
        for predictor, pixels in zip(self.predictors, views, strict=True):
            rows = predictor.detect_image(pixels, self._threshold(predictor))
            side = min(max(*pixels.shape, 640), 2000)
            title = predictor.name if len(self.predictors) > 1 else ""
            pictures.append(draw_boxes(pixels, rows, predictor.classes, side, title))
            boxes.append(_boxes(rows, predictor.classes))
        return pictures, boxes


def _claim_earlier_run(listing: Path) -> None:
    """A listing in exactly our form is ours, with its pictures, even if its receipts are gone."""
    kinds = {"images": Prediction, "videos": VideoPrediction, "left_out": LeftOut}
    with suppress(AttributeError, KeyError, NasxError, TypeError):
        document = read_json(listing)
        # An entry with a key too many or too few raises TypeError.
        entries = [kinds[key](**entry) for key, each in document.items() for entry in each]
        pictures = [entry.picture for entry in entries if not isinstance(entry, LeftOut)]
        if pictures and document.keys() <= kinds.keys():
            claim([listing, *(listing.with_name(Path(picture).name) for picture in pictures)])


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
