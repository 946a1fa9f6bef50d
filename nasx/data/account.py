"""What became of every picture and label file under a dataset's folder."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal, Self

from nasx.common.errors import NasxError
from nasx.data.checking import is_many
from nasx.data.dataset import Dataset, Problem, Tally
from nasx.data.folders import split_named, stem
from nasx.data.layout import Reading
from nasx.data.sniffing import UNSUPPORTED
from nasx.data.source import FORMATS

USED = "used"
_OFFICIAL_VOC = re.compile(r"/VOCdevkit/VOC20\d\d/JPEGImages/20\d\d_\d{6}\.jpg$")
_UNLISTED = "it has labels, but no split lists it"
_UNLABELLED = "it lies among the dataset's images, but has no labels"
_NAMESAKE = "another image has its name, and the labels are taken to be that one's"
_ELSEWHERE = "it has no labels"
_COPY = "it is a copy of an image in another split"


@dataclass(frozen=True)
class Leftovers:
    """The files that a reading does not mention, each with the reason."""

    pictures: dict[str, str]
    label_files: dict[str, str]
    read: set[str]  # the label files that it does
    doubtful: list[str]  # pictures that look as if they were meant to be used
    other_format: str | None = None  # that has labels for some of those

    @classmethod
    def of(cls, reading: Reading) -> Self:
        labels, survey = reading.labels, reading.survey
        taken = {image.path for image in labels.images}
        faults = [problem for split in labels.splits.values() for problem in split.bad_images]
        read = labels.label_files | {image.source for image in labels.images} - taken
        noted = taken | {problem.file for problem in faults}
        unread = {
            file: kind
            for kind, files in survey.labels.items()
            for file in files
            if file not in read and file not in noted
        }
        label_files = {file: _why_unread(kind, labels.format) for file, kind in unread.items()}
        rest = [path for path in survey.pictures if path not in noted]
        if not rest:
            return cls({}, label_files, read, [])

        names, places = set(map(stem, taken)), set(map(os.path.dirname, taken))
        kinds = {stem(file): kind for file, kind in unread.items()}
        # The images of a label file that could not be read have been counted under that file.
        spoilt = {stem(problem.file): problem.cause for problem in faults}
        pictures, doubtful, other_format = {}, [], None
        for path in rest:
            name, folder = stem(path), os.path.dirname(path)
            is_among = folder in places or split_named(folder[len(survey.root) :]) in (
                "train",
                "val",
            )
            if name in spoilt:
                pictures[path] = spoilt[name]
            elif name in names and not (name in kinds and is_among):
                pictures[path] = _NAMESAKE
            elif name in kinds:
                kind = kinds[name]
                other = f"it has labels only as {FORMATS.get(kind, kind)}"
                pictures[path] = _UNLISTED if kind == labels.format else other
                doubtful.append(path)
                if kind in FORMATS and kind != labels.format:
                    other_format = kind
            else:
                pictures[path] = _UNLABELLED if is_among else _ELSEWHERE
                if is_among:
                    doubtful.append(path)
        return cls(pictures, label_files, read, doubtful, other_format)

    def check(self, reading: Reading, dataset: Dataset) -> None:
        """Stop if so much is not used that the layout may have been misunderstood."""
        used = sum(map(len, dataset.splits.values()))
        # The official VOC sets hold the images of their other challenges too.
        is_meant = reading.is_chosen or all(map(_OFFICIAL_VOC.search, self.doubtful))
        if not is_meant and is_many(len(self.doubtful), len(self.doubtful) + used):
            example, name = self.doubtful[0], dataset.format
            advice = f"If that is meant, confirm it with --format {name}."
            if other := self.other_format:
                advice = f"To read the {FORMATS[other]} labels, add --format {other}. {advice}"
            raise NasxError(
                f"As {FORMATS[name]}, {dataset.path} has {used:,} images, and leaves "
                f"{len(self.doubtful):,} more unused, such as {example}: {self.pictures[example]}."
                f"{reading.survey.hint} {advice}"
            )
        noted = {problem.file for problem in dataset.problems}
        unnoted = (path for path in self.doubtful if path not in noted)
        dataset.problems.extend(Problem("left out", self.pictures[path], path) for path in unnoted)

    def account(self, reading: Reading, dataset: Dataset) -> list[Tally]:
        """For the dataset as it is in the end, without its damaged images and its copies."""
        used = {path for split in dataset.splits.values() for path in split.paths}
        dropped = {each.file: each.cause for each in dataset.problems if each.action == "left out"}
        for name, split in reading.labels.splits.items():
            usual = _COPY if name in dataset.splits else f"the {name} split cannot be used"
            for image in split.images:
                dropped.setdefault(image.path, usual)
        pictures = dict.fromkeys(used, USED)
        for path in reading.survey.pictures:
            pictures.setdefault(path, self.pictures.get(path) or dropped.get(path, _ELSEWHERE))
        files = dict.fromkeys(self.read, USED) | self.label_files
        for surveyed in reading.survey.labels.values():
            files |= {file: dropped.get(file, _UNLISTED) for file in surveyed if file not in files}
        return [*_tallies("image", pictures), *_tallies("label file", files)]


def _why_unread(kind: str, format: str) -> str:
    if kind in UNSUPPORTED:
        return f"it is in the format {kind}, which nasx does not read"
    return "no split lists it" if kind == format else f"it is {FORMATS[kind]}, which was not chosen"


def _tallies(kind: Literal["image", "label file"], fates: dict[str, str]) -> list[Tally]:
    by_fate = defaultdict(list)
    for path, fate in fates.items():
        by_fate[fate].append(path)
    return [Tally(kind, fate, len(paths), min(paths)) for fate, paths in by_fate.items()]
