"""From a path to a checked dataset."""

import gc
import logging
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nasx.common.errors import NasxError
from nasx.common.progress import SILENT, Progress
from nasx.data import index_cache
from nasx.data.account import Leftovers
from nasx.data.archive import still_packed
from nasx.data.checking import check_split, leave_out_contradicted, read_headers
from nasx.data.dataset import SPLITS, Dataset, Problem, Split
from nasx.data.demo import DEMO, demo_folder
from nasx.data.exif_boxes import make_upright
from nasx.data.folders import Folders
from nasx.data.labels import RawSplit
from nasx.data.layout import Reading, read_labels
from nasx.data.source import locate, parts_of
from nasx.data.splitting import separate

_log = logging.getLogger(__name__)


def load_dataset(path: str | Path, progress: Progress = SILENT) -> Dataset:
    """Read and check a dataset. The user's files are only read."""
    place = locate(path)
    place = str(demo_folder()) if place == DEMO else place
    dataset = index_cache.recall(place)
    if dataset:
        _log.info("%s has not changed since it was last read", place)
        return dataset
    progress.status(f"Reading {place}")
    folders = Folders()
    dataset, reading, leftovers = index(place, folders)
    watched = sorted(folders.seen)
    stamped = index_cache.stamp(watched)
    dataset = separate(dataset, progress)
    dataset.problems.extend(_class_warnings(dataset))
    dataset.account.extend(leftovers.account(reading, dataset))
    _log.info("Read %s as %s, from %d files and folders", place, dataset.format, len(watched))
    index_cache.remember(place, dataset, watched, stamped)
    return dataset


def load_for_training(path: str | Path, progress: Progress = SILENT) -> Dataset:
    """As `load_dataset`, but there must be a training split."""
    dataset = load_dataset(path, progress)
    if "train" not in dataset.splits:
        why = "".join(f" {p.value}" for p in dataset.problems if p.cause == "the whole train split")
        raise NasxError(f"{path} has no training split, only {' and '.join(dataset.splits)}.{why}")
    return dataset


def load_labels(path: str | Path, progress: Progress = SILENT) -> Dataset:
    """For scoring detections: as `load_dataset`, but a COCO file may come without its images."""
    try:
        return load_dataset(path, progress)
    except NasxError:
        dataset = index(locate(path), Folders(), pictures=False).dataset
        if any(os.path.exists(image) for image in dataset.split("all").paths):
            raise
        return dataset


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Millions of new boxes, none of them garbage, would be scanned again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class Index(NamedTuple):
    """A dataset whose images have not been looked at, with what its account needs."""

    dataset: Dataset
    reading: Reading
    leftovers: Leftovers


@_without_garbage_collection()
def index(place: str, folders: Folders, *, pictures: bool = True) -> Index:
    """Labels checked against the images' headers. No image is decoded."""
    chosen, path = parts_of(place)
    try:
        found = _index(path, chosen, folders, pictures)
    except NasxError as error:
        root = folders.boundary or (path if os.path.isdir(path) else os.path.dirname(path))
        is_unopened = path.lower().endswith(".zip") and not folders.boundary
        packed = [] if is_unopened else still_packed(root, folders)
        if not packed:
            raise
        names = ", ".join(os.path.relpath(file, root) for file in packed[:5])
        raise NasxError(f"{error} If files are missing, unpack {names} first.") from error
    if folders.boundary or os.path.isdir(path):
        cause = "an archive inside the dataset is not read; unpack it if it belongs to the set"
        packed = still_packed(found.dataset.root, folders)
        found.dataset.problems.extend(Problem("left out", cause, file) for file in packed)
    return found


def _index(path: str, chosen: str | None, folders: Folders, pictures: bool) -> Index:
    reading = read_labels(path, chosen, folders)
    raw, leftovers = reading.labels, Leftovers.of(reading)
    folders.seen.update(image.path for image in raw.images)
    headers = None
    if pictures:
        headers = read_headers(raw)
        make_upright(raw, headers)
        leave_out_contradicted(raw)
    problems = list(raw.warnings)
    splits: dict[str, Split] = {}
    for name in (name for name in SPLITS if name in raw.splits):
        given = raw.splits[name]
        try:
            split = check_split(name, raw, headers, problems)
        except NasxError as error:
            # Downloads often have labels for a split whose images were not fetched.
            unfetched = "val" in raw.splits and raw.format == "coco" and not _any_image(given)
            if not (splits if name == "test" else name == "train" and unfetched):
                raise
            problems.append(Problem("left out", f"the whole {name} split", path, value=str(error)))
            continue
        if name != "test" and not len(split.boxes):
            where = "No label file matches its images" if len(split) else "It has no images"
            labelled = any(image.source != image.path for image in given.images)
            raise NasxError(
                f"The {name} split of {path} has no boxes at all. "
                f"{'Its labels are all empty' if labelled else where}."
            )
        if len(split):
            splits[name] = split
    if not splits:
        raise NasxError(f"{path} has no images with labels.")
    if raw.alphabetical:
        labels = np.argsort(np.argsort(raw.classes))
        for split in splits.values():
            split.boxes["label"] = labels[split.boxes["label"]]
        raw.classes.sort()
    dataset = Dataset(path, raw.format, raw.classes, splits, problems, root=reading.survey.root)
    leftovers.check(reading, dataset)
    return Index(dataset, reading, leftovers)


def _any_image(split: RawSplit) -> bool:
    return any(os.path.exists(image.path) for image in split.images)


def _class_warnings(dataset: Dataset) -> list[Problem]:
    found = []
    spellings = defaultdict(list)
    for name in dataset.classes:
        spellings[name.casefold()].append(name)
    for names in spellings.values():
        if len(names) > 1:
            cause = "classes with the same name, letter case aside, are kept apart"
            found.append(Problem("warning", cause, dataset.path, value=", ".join(names)))
    if "train" in dataset.splits:
        train, val = (dataset.splits[name].boxes["label"] for name in ("train", "val"))
        for labels, cause in [
            (np.setdiff1d(val, train), "classes that are in val but never in train score 0"),
            (np.setdiff1d(train, val), "classes that are in train but never in val are not scored"),
        ]:
            if len(labels):
                value = ", ".join(dataset.classes[label] for label in labels)
                found.append(Problem("warning", cause, dataset.path, value=value))
    return found
