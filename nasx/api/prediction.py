"""Running a model on images and videos."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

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
from nasx.data.threads import pixel_pool
from nasx.data.video import BadVideo, NoPyAV, VideoReader, is_video, stated_frames, video_writer
from nasx.metrics.detections import Detections
from nasx.metrics.thresholds import USUAL_CONFIDENCE

if TYPE_CHECKING:
    from nasx.inference.predictor import Predictor

_LEAST_SIDE, _MOST_SIDE = 640, 2000  # of a picture's longer side
_HELD_PIXELS = 20_000_000  # A batch ends once its decoded images have this many.
_Item = TypeVar("_Item")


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
    if not heatmaps:
        count = sum(stated_frames(path) if is_video(path) else 1 for path in paths)
        predictors = [predictor.for_images(count) for predictor in predictors]
    ranges = [predictor.pixel_range or _range_in(paths) for predictor in predictors]
    pool = pixel_pool()
    drawer = _Drawer(predictors, ranges, confidence, heatmaps, out, progress, pool)
    drawer.introduce()
    if heatmaps and any(map(is_video, paths)):
        progress.note("Heatmaps are drawn for images only, and not for videos.")

    files = list(map(_File, paths, output_stems(paths)))
    predictions = Predictions()
    try:
        progress.status(f"Predicting: 0 of {len(paths):,}")
        for done, (path, result) in enumerate(zip(paths, drawer.draw(files), strict=True), 1):
            if isinstance(result, Prediction | VideoPrediction):
                predictions.append(result)
            elif len(paths) == 1:
                raise result
            else:
                progress.note(f"Left out {path}: {result.cause}.")
                predictions.left_out.append(LeftOut(path, result.cause))
            progress.status(f"Predicting: {done:,} of {len(paths):,}")
    finally:
        pool.shutdown(cancel_futures=True)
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


class _File(NamedTuple):
    """An image or a video."""

    path: str
    stem: str  # the start of its pictures' names


class _Shown(NamedTuple):
    """What the models found in one image."""

    picture: Image
    boxes: list[list[Box]]  # by model


@dataclass(frozen=True)
class _Drawer:
    """One model, or two that are shown side by side, and the folder for their pictures.

    Images are decoded, run and drawn a batch at a time, and each of those steps has every core.
    An image's `views` are its pixels as each model reads them.
    """

    predictors: list["Predictor"]
    ranges: list[PixelRange | None]  # by which each of them reads 16-bit images
    confidence: float | None
    heatmaps: bool
    out: Path
    progress: Progress
    pool: Executor

    def introduce(self) -> None:
        """Note each model's threshold, and which of its classes are drawn as numbers."""
        from nasx.report.fonts import note_numbered_classes

        for predictor in self.predictors:
            threshold = self._threshold(predictor)
            self.progress.note(f"{predictor.name} keeps the scores above {threshold:g}.")
            note_numbered_classes(predictor.classes, self.progress)

    def draw(
        self, files: list[_File]
    ) -> Iterator[Prediction | VideoPrediction | BadImage | BadVideo | NoPyAV]:
        """For each file in turn, what was found in it, or why it cannot be read."""
        for are_videos, alike in groupby(files, lambda file: is_video(file.path)):
            if are_videos:
                for file in alike:
                    try:
                        yield self._draw_video(file)
                    except (BadVideo, NoPyAV) as error:
                        yield error
            else:
                for batch in self._batches(alike, lambda file: _pixel_count(file.path)):
                    yield from self._draw_images(batch)

    def _draw_images(self, files: list[_File]) -> Iterator[Prediction | BadImage]:
        decoded = dict(zip(files, self.pool.map(self._views, files), strict=True))
        readable = {file: views for file, views in decoded.items() if isinstance(views, list)}
        shown = self._detect_and_draw(list(readable.values())) if readable else []
        pictures = [writable_name(self.out, file.stem, BOXES_SUFFIX) for file in readable]
        saved = self.pool.map(_save, readable, pictures, shown)
        for file, views in decoded.items():
            if isinstance(views, BadImage):
                yield views
                continue
            if (pages := page_count(file.path)) > 1:
                note = f"{file.path} holds {pages:,} pictures, and only the first is read."
                self.progress.note(note)
            if self.heatmaps:
                self._draw_heatmaps(file.stem, views)
            yield next(saved)

    def _views(self, file: _File) -> list[Pixels] | BadImage:
        try:
            decoded = {each: decode(file.path, pixel_range=each) for each in set(self.ranges)}
        except BadImage as error:
            return error
        return [decoded[each] for each in self.ranges]

    def _draw_heatmaps(self, stem: str, views: list[Pixels]) -> None:
        from nasx.report.plots import plot_heatmaps

        maps = self.predictors[0].feature_maps(views[0])
        plot_heatmaps(writable_name(self.out, stem, HEATMAPS_SUFFIX), views[0], maps)

    def _draw_video(self, file: _File) -> VideoPrediction:
        path, video = file.path, VideoReader(file.path)
        picture = writable_name(self.out, file.stem, VIDEO_BOXES_SUFFIX)
        frames: list[FramePrediction] = []
        with writing_output(picture) as scratch, video_writer(scratch) as add:
            for batch in self._batches(video, lambda frame: frame.pixels[..., 0].size):
                self.progress.status(f"Predicting in {path}: {batch[0].seconds:.0f} s")
                if not frames:
                    height, width = batch[0].pixels.shape[:2]
                views = [[frame.pixels] * len(self.predictors) for frame in batch]
                for frame, shown in zip(batch, self._detect_and_draw(views), strict=True):
                    add(frame.seconds, shown.picture)
                    frames.append(FramePrediction(round(frame.seconds, 4), *shown.boxes))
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

    def _batches(
        self, items: Iterable[_Item], pixel_count: Callable[[_Item], int]
    ) -> Iterator[list[_Item]]:
        """As many images at a time as the networks take, or fewer if they are large."""
        from nasx.inference.detect import batch_size

        most = min(batch_size(predictor.input_wh) for predictor in self.predictors)
        batch: list[_Item] = []
        pixels = 0
        for item in items:
            batch.append(item)
            pixels += max(pixel_count(item), _LEAST_SIDE**2)
            if len(batch) == most or pixels >= _HELD_PIXELS:
                yield batch
                batch, pixels = [], 0
        if batch:
            yield batch

    def _detect_and_draw(self, images: list[list[Pixels]]) -> list[_Shown]:
        """From the views of each image of a batch."""
        by_model = [
            predictor.detect_images([views[place] for views in images], self._threshold(predictor))
            for place, predictor in enumerate(self.predictors)
        ]
        return list(self.pool.map(self._side_by_side, images, zip(*by_model, strict=True)))

    def _side_by_side(self, views: list[Pixels], found: Sequence[Detections]) -> _Shown:
        from nasx.report.pictures import draw_boxes, grid

        pictures, boxes = [], []
        for predictor, pixels, rows in zip(self.predictors, views, found, strict=True):
            side = min(max(*pixels.shape, _LEAST_SIDE), _MOST_SIDE)
            title = predictor.name if len(self.predictors) > 1 else ""
            pictures.append(draw_boxes(pixels, rows, predictor.classes, side, title))
            boxes.append(_boxes(rows, predictor.classes))
        return _Shown(grid(pictures, columns=2), boxes)


def _save(file: _File, path: Path, shown: _Shown) -> Prediction:
    from nasx.report.pictures import save_grid

    save_grid(path, [shown.picture], columns=1)
    return Prediction(file.path, str(path), *shown.boxes)


def _pixel_count(path: str) -> int:
    """0 for an image that cannot be read, which is named when it is decoded."""
    try:
        size = header(path)
    except BadImage:
        return 0
    return size.width * size.height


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
