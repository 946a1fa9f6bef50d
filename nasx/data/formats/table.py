"""CSV with a row for each box: TensorFlow's, Roboflow's and Open Images' columns."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from nasx.common.errors import NasxError
from nasx.common.files import MAX_JSON_BYTES, MB, read_text
from nasx.data.folders import Folders, split_named
from nasx.data.formats.collector import (
    MALFORMED,
    ONLY_CLASS,
    Collector,
    NoBox,
    bad_box,
    without_whole_set,
)
from nasx.data.labels import RawDataset, RawImage, RawSplit, number

# The headings of each column, in lower case and with letters and digits only. The first wins.
_HEADINGS = {
    "image": ("filename", "imagepath", "imagename", "image", "path", "file", "imageid", "frame"),
    "class": ("class", "classname", "label", "labelname", "category", "name"),
    "x0": ("xmin", "x1"),
    "y0": ("ymin", "y1"),
    "x1": ("xmax", "x2"),
    "y1": ("ymax", "y2"),
    "width": ("width", "imagewidth"),
    "height": ("height", "imageheight"),
    "split": ("split", "subset", "set"),
    "crowd": ("isgroupof", "iscrowd"),
}
_CORNERS = ("x0", "y0", "x1", "y1")
_SEPARATORS = ",;\t| "
_FIRST_LINES = 10  # among which the header is
_NO_SPLIT = ("", "unassigned")


class _Header(NamedTuple):
    """A table's line of headings."""

    line: int
    separator: str
    places: dict[str, int]  # of the known columns
    columns: int

    @property
    def lacks_a_column(self) -> bool:
        """A table of one class needs no column for it, but an unknown one might hold classes."""
        has_classes = "class" in self.places or len(self.places) == self.columns
        return not (has_classes and self.places.keys() >= {"image", *_CORNERS})


def is_box_table(start: str) -> bool:
    """Whether a file that begins with this text has the headings of boxes, and no scores."""
    with suppress(csv.Error):
        return _header(io.StringIO(start, newline="")) is not None
    return False


def read_tables(root: str, pictures: list[str], files: list[str], folders: Folders) -> RawDataset:
    """A column gives the splits, or else the files' names, or else the images' folders."""
    files = without_whole_set(files, root)
    collector = Collector("csv", root, pictures, files)
    names = _class_descriptions(root, folders)
    for file in files:
        try:
            _add_table(collector, file, names)
        except csv.Error as error:
            raise NasxError(f"{file} is not valid CSV: {error}.") from error
    images = collector.dataset.images
    # Open Images, and tables made after it, have fractions. No box in pixels is that small.
    if all(max(box.x1, box.y1) <= 1.5 for image in images for box in image.boxes):
        collector.dataset.fractions = True
        for image in images:
            image.declared_wh = None
    return collector.dataset


def _header(text: io.StringIO) -> _Header | None:
    """The first line with the headings of boxes. Titles, or Excel's `sep=`, may stand above it."""
    for line_number, line in enumerate(islice(text, _FIRST_LINES), 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator), [])
            headings = [re.sub(r"[^a-z\d]", "", cell.lower()) for cell in cells]
            places = {
                column: headings.index(heading)
                for column, spellings in _HEADINGS.items()
                for heading in reversed(spellings)
                if heading in headings
            }
            if len(places.keys() & _CORNERS) >= 3 and "score" not in headings:
                return _Header(line_number, separator, places, len(cells))
    return None


def _rows(file: str) -> Iterator[tuple[int, dict[str, str], bool]]:
    """Each row's line, its cells by column, and whether it has more cells than the header."""
    text = io.StringIO(read_text(file, MAX_JSON_BYTES), newline="")
    header = _header(text)
    if header is None or header.lacks_a_column:
        raise NasxError(f"{file} needs the columns filename, class, xmin, ymin, xmax and ymax.")
    reader = csv.reader(text, delimiter=header.separator)
    for cells in reader:
        cells = [cell.strip() for cell in cells] + [""] * (header.columns - len(cells))
        if any(cells):
            row = {column: cells[place] for column, place in header.places.items()}
            row.setdefault("class", ONLY_CLASS if row["x0"] else "")
            yield header.line + reader.line_num, row, any(cells[header.columns :])


def _add_table(collector: Collector, file: str, names: dict[str, str]) -> None:
    images: dict[tuple[str, str | None], tuple[RawImage | None, RawSplit]] = {}
    by_path: dict[tuple[str, int], RawImage] = {}
    splits: dict[str, str | None] = {}  # by image
    words: dict[str, int] = {}  # of the column for splits, each with its first line
    for line, row, is_too_long in _rows(file):
        word = row.get("split", "")
        # Spreadsheets often give an image's split in its first row only.
        split = splits[row["image"]] = split_named(word) or splits.get(row["image"])
        key = row["image"], split
        if key not in images:
            image, own = collector.add_image(row["image"], file, split or collector.split_of(file))
            # Rows may spell one image's path in several ways.
            if image and by_path.setdefault((image.path, id(own)), image) is not image:
                image = by_path[own.images.pop().path, id(own)]
            images[key] = image, own
        image, own = images[key]
        if image:
            words.setdefault(word, line)
        texts = [row[corner] for corner in _CORNERS]
        # A row without a box lists an image that shows no object.
        if not image or not (row["class"] or any(texts)):
            continue
        value = f"{row['class']} {' '.join(texts)}"
        try:
            if is_too_long:
                raise NoBox("the row has more cells than the header; quote any decimal commas")
            x0, y0, x1, y1 = map(number, texts)
            box = collector.box(
                (x0, y0, x1, y1), names.get(row["class"], row["class"]), line, value
            )
        except MALFORMED as error:
            bad_box(own, error, file, line, value)
            continue
        image.boxes.append(box._replace(crowd=True) if row.get("crowd") == "1" else box)
        if len(image.boxes) == 1:
            with suppress(KeyError, ValueError):
                image.declared_wh = number(row["width"]), number(row["height"])
    _check_split_words(words, file)


def _check_split_words(words: dict[str, int], file: str) -> None:
    """Beside `train`, an unknown word is a split too, whose images must not be trained on."""
    unknown = [word for word in words if not split_named(word) and word.lower() not in _NO_SPLIT]
    if unknown and any(map(split_named, words)):
        raise NasxError(
            f"{file}, line {words[unknown[0]]}: '{unknown[0]}' is no split that nasx knows. "
            "Write train, val or test."
        )


def _class_descriptions(root: str, folders: Folders) -> dict[str, str]:
    """Open Images calls a class /m/01yrx in its boxes, and has the names in another file."""
    names: dict[str, str] = {}
    for file in folders.files(root, (".csv",)):
        if re.search(r"(class-descriptions[^/]*|/classes)\.csv$", file):
            rows = csv.reader(read_text(file, 100 * MB).splitlines())
            for key, name, *_ in (row for row in rows if len(row) > 1 and row[0].startswith("/")):
                if names.setdefault(key, name) != name:
                    raise NasxError(
                        f"{file} calls {key} '{name}', and another file '{names[key]}'."
                    )
    return names
