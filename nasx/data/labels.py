"""Labels as a reader found them, before they are checked against the images."""

import cmath
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

from nasx.common.files import MB
from nasx.data.dataset import ImageId, Problem
from nasx.data.folders import normal, stem

MAX_LABEL_BYTES = 20 * MB
MAX_CLASSES = 50_000
OVERHANG = 0.1  # A box that is further out than this share of the image's side is not just sloppy.
_UNSEEN = re.compile(r"[\x00\u200b\ufeff]")

Frame = Literal["stored", "upright"]  # an image before its EXIF rotation, or after it


class RawBox(NamedTuple):
    """One box as its label file gives it, by its corners."""

    x0: float
    y0: float
    x1: float
    y1: float
    label: int
    line: int | None
    value: str  # as the user wrote it, for messages
    area: float = math.nan
    crowd: bool = False
    difficult: bool = False


@dataclass(slots=True)
class RawImage:
    """One image with its boxes. Its file has not been opened."""

    path: str
    source: str  # the file that holds its labels
    boxes: list[RawBox] = field(default_factory=list)
    declared_wh: tuple[float, float] | None = None
    id: ImageId | None = None
    marks: tuple[Problem, ...] = ()  # its points and lines, which give no boxes


@dataclass
class RawSplit:
    """A split's images, and what its reader already had to leave out."""

    images: list[RawImage] = field(default_factory=list)
    category_ids: list[ImageId] | None = None
    bad_images: list[Problem] = field(default_factory=list)
    bad_boxes: list[Problem] = field(default_factory=list)
    refusal: str | None = None  # why the reader cannot vouch for the split as a whole

    def image_ids(self) -> list[ImageId]:
        """The user's ids; else file names without their ending, numbered where they repeat."""
        ids: list[ImageId] = []
        uses: dict[str, int] = {}
        for image in self.images:
            name = stem(image.path)
            uses[name] = uses.get(name, 0) + 1
            own = name if uses[name] == 1 else f"{name}/{uses[name]}"
            ids.append(own if image.id is None else image.id)
        return ids


@dataclass
class RawDataset:
    """What a reader gives."""

    format: str
    classes: list[str]
    splits: dict[str, RawSplit]
    fractions: bool = False  # boxes are shares of the image's sides, not pixels
    alphabetical: bool = False  # the classes have no order of their own, so they get sorted
    frame: Frame | None = None  # of boxes whose labels state the stored size, if the tool is known
    warnings: list[Problem] = field(default_factory=list)
    label_files: set[str] = field(
        default_factory=set
    )  # that were read, besides the images' sources

    @property
    def images(self) -> list[RawImage]:
        return [image for split in self.splits.values() for image in split.images]


Corners = tuple[float, float, float, float]


def enclosing(xs: Sequence[float], ys: Sequence[float]) -> Corners:
    """The upright box around some points."""
    return min(xs), min(ys), max(xs), max(ys)


def rotated(corners: Corners, degrees: float, pivot: tuple[float, float] | None = None) -> Corners:
    """The upright box around one that is turned clockwise, by default about its centre."""
    x0, y0, x1, y1 = corners
    if not degrees % 360 or x1 <= x0 or y1 <= y0:
        return corners
    x, y = pivot or ((x0 + x1) / 2, (y0 + y1) / 2)
    turn = cmath.rect(1, math.radians(degrees))
    points = [complex(x, y) + complex(a - x, b - y) * turn for a in (x0, x1) for b in (y0, y1)]
    return enclosing([round(p.real, 9) for p in points], [round(p.imag, 9) for p in points])


def around_ellipse(x: float, y: float, across: float, down: float, radians: float) -> Corners:
    """The upright box around an ellipse with this centre, these radii and this turn."""
    cos, sin = math.cos(radians), math.sin(radians)
    wide, high = math.hypot(across * cos, down * sin), math.hypot(across * sin, down * cos)
    return x - wide, y - high, x + wide, y + high


@lru_cache(maxsize=MAX_CLASSES)
def class_name(text: str) -> str:
    """Spellings that look the same are one class: odd spaces and unseen characters do not count."""
    return normal(" ".join(_UNSEEN.sub("", text).split()))


def number(text: str) -> float:
    """A finite number with a decimal point or comma. "1,234" could be either, so it is refused."""
    if "," in text and not re.fullmatch(r"[1-9]\d{0,2},\d{3}", text.strip()):
        text = text.replace(",", ".")
    value = float(text)
    if not math.isfinite(value):
        raise ValueError(text)
    return value
