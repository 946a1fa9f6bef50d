"""What another tool recorded of a training: in the checkpoint, or in a file that it left nearby."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Self

from nasx.artifacts.importing.matching import Match
from nasx.common.errors import NasxError
from nasx.common.files import MB, read_bytes
from nasx.common.yamlfile import read_yaml
from nasx.spec.model import MAX_SIDE, STRIDES

_MAX_LOG_BYTES = 200 * MB
# A row of the table of settings. Its rules are matched as bytes, since their encoding varies.
_LOG_ROW = re.compile(rb"^[^\w\n]*(num_classes|test_size)\b([^\r\n]*)", re.MULTILINE)
_MAKERS_NAME = re.compile(r"(yolov5|yolov8|yolo11|yolo26)([nsmlx])(u?)")


@dataclass(frozen=True)
class TrainingRecord:
    """A field is None where the record does not say."""

    input_wh: tuple[int, int] | None = None
    dataset: str | None = None  # its file's name, without the ending

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """From the settings of YOLOv5 or of Ultralytics."""
        # Unlike imgsz, img_size is a side for training and then one for testing.
        sides = _numbers(settings.get("imgsz")) or _numbers(settings.get("img_size"))[-1:]
        return cls(_input_wh(sides), _stem(settings.get("data")))

    def completed(self, file: Path, match: Match) -> "TrainingRecord":
        """If it lacks the size, with the nearest record that can be of the model in `file`."""
        if self.input_wh:
            return self
        for found in _records_near(file, match):
            same_data = not self.dataset or found.dataset in (None, self.dataset)
            if found.input_wh and same_data:
                return TrainingRecord(found.input_wh, self.dataset or found.dataset)
        return self


def _records_near(file: Path, match: Match) -> Iterator[TrainingRecord]:
    """Those of the family's own trainer. A file that cannot be read is passed over."""
    name = match.files.record
    beside = file.resolve().parent
    for folder in (beside, beside.parent):
        with suppress(NasxError):
            if not name.endswith(".yaml"):
                yield from _in_yolox_log(folder / name, match.classes)
                continue
            # As text, since some releases write tags that name Python's classes.
            settings = read_yaml(folder / name, as_text=True)
            if _could_have_made(settings, file, match):
                yield TrainingRecord.of(settings)


def _could_have_made(settings: Mapping[str, Any], file: Path, match: Match) -> bool:
    """Whether nothing in these settings speaks against their training having written the file."""
    if settings.get("mode", "train") != "train" or settings.get("task", "detect") != "detect":
        return False
    if str(settings.get("single_cls")).casefold() == "true" and match.classes > 1:
        return False
    start = _stem(settings.get("weights") or settings.get("model"))
    if start == file.stem and start not in ("best", "last"):
        return False
    # A YOLOv5 training takes its layers from cfg if that is given, and else from its start.
    layers = _stem(settings.get("cfg")) if "weights" in settings else None
    named = _MAKERS_NAME.fullmatch(layers or start or "")
    if not named:
        return True
    # A file of the maker's name may have been given other multiples.
    own = [match.preset] if match.preset else match.family.presets
    return f"{named[1]}-{named[2]}" in own or f"{named[1]}u-{named[2]}" in own


def _in_yolox_log(log: Path, classes: int) -> Iterator[TrainingRecord]:
    """Each run adds its settings to the log, so the latest comes first here."""
    records = []
    logged_classes = None
    for key, value in _LOG_ROW.findall(read_bytes(log, _MAX_LOG_BYTES)):
        numbers = _numbers(value.decode("ascii", "ignore"))
        if key == b"num_classes":
            logged_classes = numbers
        elif logged_classes == [classes]:
            records.append(TrainingRecord(_input_wh(numbers)))
    return reversed(records)


def _numbers(value: object) -> list[float]:
    """Those in a number, a list or a text, such as 640, [480, 640] or "480,640"."""
    if not isinstance(value, int | float | str | list | tuple):
        return []
    return [float(each) for each in re.findall(r"-?\d+(?:\.\d+)?", str(value))]


def _input_wh(sides: list[float]) -> tuple[int, int] | None:
    """From one side, or a height and a width. The trainers round up to whole cells too."""
    cell = STRIDES[-1]
    if len(sides) not in (1, 2) or not all(cell <= side <= MAX_SIDE for side in sides):
        return None
    height, width = (math.ceil(side / cell) * cell for side in (sides[0], sides[-1]))
    return width, height


def _stem(path: object) -> str | None:
    """Of a path on the trainer's machine, which may have either kind of slash."""
    return (PurePosixPath(path.replace("\\", "/")).stem or None) if isinstance(path, str) else None
