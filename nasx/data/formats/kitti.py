"""KITTI, as NVIDIA's TAO also takes it: a text file for each image, with boxes in pixels."""

import os

from nasx.common.errors import NasxError
from nasx.common.files import read_text
from nasx.data.dataset import Problem
from nasx.data.folders import Folders, normal, split_called, stem
from nasx.data.formats.collector import MALFORMED, Collector, NoBox, bad_box
from nasx.data.labels import MAX_LABEL_BYTES, RawDataset, RawImage, RawSplit, number

_FIGURES = 14  # after the class. A detector's own output has a score as well.


def read_kitti(root: str, pictures: list[str], files: list[str], folders: Folders) -> RawDataset:
    """Splits are those of the lists in an ImageSets folder, or else of the files' folders."""
    collector = Collector("kitti", root, pictures, files)
    listed = _listed(root, folders)
    for file in files:
        split = listed.get(stem(file)) if listed else collector.split_of(os.path.dirname(file))
        if listed and not split:
            collector.dataset.label_files.remove(file)
            continue
        try:
            rows = read_text(file, MAX_LABEL_BYTES).splitlines()
        except NasxError as error:
            cause = f"the file {str(error).removeprefix(f'{file} ').rstrip('.')}"
            collector.split(split or "train").bad_images.append(Problem("left out", cause, file))
            continue
        image, own = collector.add_image(stem(file), file, split)
        if image:
            _add_rows(collector, rows, image, own)
    return collector.dataset


def _listed(root: str, folders: Folders) -> dict[str, str]:
    """The split of each name. KITTI's test list numbers other images, which have no labels."""
    listed: dict[str, str] = {}
    for folder in folders.walk(root, 2):
        for file in (
            folders.files(folder, (".txt",), 0) if folder.lower().endswith("/imagesets") else ()
        ):
            split = split_called(stem(file))
            if split in ("train", "val") and stem(file).lower() != "trainval":
                listed |= dict.fromkeys(
                    map(normal, read_text(file, MAX_LABEL_BYTES).split()), split
                )
    return listed


def _add_rows(collector: Collector, rows: list[str], image: RawImage, own: RawSplit) -> None:
    for line, row in enumerate(rows, 1):
        words = row.split()
        # DontCare marks a region in which nothing was labelled, and has no class.
        if not words or words[0].lower() == "dontcare":
            continue
        try:
            if len(words) <= _FIGURES:
                raise NoBox(f"the row needs a class and {_FIGURES} numbers")
            # A class may have several words, so the figures are counted from the end.
            start = len(words) - _FIGURES
            if start > 1 and words[start - 1][0] in "-0123456789":
                start -= 1
            x0, y0, x1, y1 = map(number, words[start + 3 : start + 7])
            image.boxes.append(
                collector.box((x0, y0, x1, y1), " ".join(words[:start]), line, row[:80])
            )
        except MALFORMED as error:
            bad_box(own, error, image.source, line, row)
