"""What the parsers of formats that name their images and their classes share."""

import os
import re
from collections import defaultdict

from nasx.data.dataset import Problem
from nasx.data.folders import normal, split_named, stem
from nasx.data.labels import Corners, RawBox, RawDataset, RawImage, RawSplit, class_name

MISSING = "the image is missing"
ONLY_CLASS = "object"  # of labels that name no classes
_NOT_NUMBERS = "the box needs its corners as plain numbers, of which none is like 1,234"
_USUAL_FOLDERS = ("images", "jpegimages", "image_2")
_DRAWINGS = re.compile(r"(?i)visuali[sz]|segmentation|mask|thumb|preview")
# Any of these may come of a file that does not have the shape that its format promises.
MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


class NoBox(ValueError):
    """A shape gives no box, for a reason that the user should read."""


class NoArea(NoBox):
    """A point or a line, which is no faulty box."""

    def __init__(self) -> None:
        super().__init__("the shape is a point or a line, which has no area")


class Pictures:
    """Finds the picture that a label means, wherever under the root it lies."""

    def __init__(self, root: str, paths: list[str]) -> None:
        self._root = root
        self.by_stem: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            self.by_stem[stem(path)].append(path)

    def named(self, name: str) -> list[str]:
        """Those that a name may mean. It may have a stale folder, another ending, or none."""
        last = normal(name.strip().replace("\\", "/").rpartition("/")[2])
        return self.by_stem.get(last) or self.by_stem.get(stem(last)) or []

    def likeliest(self, found: list[str], source: str, name: str, split: str | None = None) -> str:
        """Of the pictures `found`, the one that `source` means. A tie raises a LookupError."""
        if len(found) < 2:
            if not found:
                raise LookupError(MISSING)
            return found[0]
        wanted = normal(name.strip().replace("\\", "/")).split("/")[::-1]
        home = self._folders(source)
        near = set(home)

        def fit(path: str) -> tuple[bool, bool, int, int, bool, bool, bool]:
            folders = self._folders(path)
            return (
                not any(map(_DRAWINGS.search, {*folders} - near - {*wanted})),
                split is not None and split_named("/".join(folders)) == split,
                len(near.intersection(folders)),
                sum(map(str.__eq__, wanted[1:], reversed(folders))),
                any(folder.lower() in _USUAL_FOLDERS for folder in folders),
                len(folders) == len(home) and folders[:-1] == home[:-1],
                normal(path).endswith(f"/{wanted[0]}"),
            )

        first, second = sorted(found, key=fit, reverse=True)[:2]
        if fit(first) == fit(second):
            raise LookupError(f"it could describe {first} or {second}")
        return first

    def _folders(self, path: str) -> list[str]:
        return normal(path[len(self._root) :]).split("/")[1:-1]


class Collector:
    """Gathers a parser's images and boxes into a dataset."""

    def __init__(self, format: str, root: str, pictures: list[str], files: list[str]) -> None:
        self.dataset = RawDataset(format, [], {}, alphabetical=True, label_files={*files})
        self.pictures, self._root = Pictures(root, pictures), root
        self._labels: dict[str, int] = {}

    def split(self, name: str) -> RawSplit:
        if name not in self.dataset.splits:
            self.dataset.splits[name] = RawSplit()
        return self.dataset.splits[name]

    def split_of(self, path: str) -> str | None:
        """The split that a file's folders or its own name stand for."""
        return split_named(path[len(self._root) :])

    def add_image(
        self, name: str, source: str, split: str | None, found: list[str] | None = None
    ) -> tuple[RawImage | None, RawSplit]:
        """Without a `split`, the image's folder decides. One that is missing is None, and noted."""
        try:
            path = self.pictures.likeliest(found or self.pictures.named(name), source, name, split)
        except LookupError as error:
            own = self.split(split or "train")
            own.bad_images.append(Problem("left out", str(error), source, value=name[:120]))
            return None, own
        own = self.split(split or self.split_of(os.path.dirname(path)) or "train")
        own.images.append(RawImage(path, source))
        return own.images[-1], own

    def box(self, corners: Corners, name: object, line: int | None, value: str) -> RawBox:
        """A box without a class name raises `NoBox`."""
        known = class_name(str(name or ""))
        if not known:
            raise NoBox("the box has no class")
        if known not in self._labels:
            self._labels[known] = len(self._labels)
            self.dataset.classes.append(known)
        return RawBox(*corners, self._labels[known], line, value)


def without_whole_set(files: list[str], root: str) -> list[str]:
    """Beside a file for train, one that names no split is the set from which that was cut."""
    splits = {file: split_named(file[len(root) :]) for file in files}
    return [file for file in files if splits[file] or "train" not in splits.values()]


def bad_box(split: RawSplit, error: Exception, source: str, line: int | None, value: str) -> None:
    """Note a box that a parser could not make sense of."""
    cause = str(error) if isinstance(error, NoBox) else _NOT_NUMBERS
    split.bad_boxes.append(Problem("left out", cause, source, line, value[:120]))


def bad_shape(
    image: RawImage, split: RawSplit, error: Exception, line: int | None, value: str
) -> None:
    """As `bad_box`, for a tool that also draws points and lines."""
    if isinstance(error, NoArea):
        image.marks += (Problem("left out", str(error), image.source, line, value[:120]),)
    else:
        bad_box(split, error, image.source, line, value)
