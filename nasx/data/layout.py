"""Choosing how a dataset is read. Every format that is there is tried, and they must agree."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from nasx.common.errors import NasxError
from nasx.data.archive import unpacked
from nasx.data.checking import is_many
from nasx.data.disagreement import disagreement
from nasx.data.folders import IMAGE_SUFFIXES, Folders
from nasx.data.formats import yolo_config
from nasx.data.formats.coco import coco_files, coco_files_beside, read_coco
from nasx.data.formats.cvat import read_cvat
from nasx.data.formats.kitti import read_kitti
from nasx.data.formats.label_studio import read_label_studio
from nasx.data.formats.labelme import read_labelme
from nasx.data.formats.table import read_tables
from nasx.data.formats.via import read_via
from nasx.data.formats.voc import read_voc
from nasx.data.formats.yolo import read_yolo
from nasx.data.labels import RawDataset
from nasx.data.sniffing import SUFFIXES, UNSUPPORTED, kind_of
from nasx.data.source import FORMATS
from nasx.data.survey import YAML, Survey

_EXPECTED = f"nasx reads {', '.join(FORMATS.values())}, in a folder or a .zip"
_NEARLY = 0.9
_ONE_FILE = ("cvat", "label_studio", "via", "csv")  # besides COCO, a file of these is a split


@dataclass(frozen=True)
class Reading:
    """The labels that are taken, and all that was found with them."""

    labels: RawDataset
    survey: Survey
    is_chosen: bool  # The user named the format or the file, so what else is there is not meant.


def read_labels(path: str, chosen: str | None, folders: Folders) -> Reading:
    """The labels at `path`, in the `chosen` format, or else in the one that covers the most."""
    if path.lower().endswith(".zip") and os.path.isfile(path):
        folders.seen.add(path)
        folders.boundary = unpacked(path)
    elif os.path.isfile(path):
        return _read_file(path, chosen, folders)
    survey = Survey.of(folders.boundary or path, folders)
    present = [
        name for name in FORMATS if name in survey.labels or (name == "yolo" and survey.config)
    ]
    if chosen and chosen not in present:
        others = f" It has {' and '.join(FORMATS[name] for name in present)}." if present else ""
        raise NasxError(f"{path} has no {FORMATS[chosen]} labels.{others}")
    if not present:
        raise _nothing_to_read(path, survey)
    labels = _read(chosen, survey, folders) if chosen else _best(present, survey, folders)
    for image in labels.images:
        if not folders.allows(image.path):
            raise NasxError(f"{path} names the image {image.path}, which is not inside it.")
    return Reading(labels, survey, bool(chosen))


def _read(name: str, survey: Survey, folders: Folders) -> RawDataset:
    root, files = survey.root, survey.labels.get(name, [])
    folders.seen.update(files)
    if name == "yolo" and survey.config:
        return read_yolo(yolo_config.from_yaml(survey.config, folders), folders)
    if name == "yolo":
        return read_yolo(yolo_config.from_folder(root, folders), folders)
    if name == "coco":
        return read_coco(root, coco_files(root, files), folders)
    readers: dict[str, Callable[[str, list[str], list[str]], RawDataset]] = {
        "voc": partial(read_voc, folders=folders),
        "kitti": partial(read_kitti, folders=folders),
        "csv": partial(read_tables, folders=folders),
        "cvat": read_cvat,
        "labelme": read_labelme,
        "label_studio": read_label_studio,
        "via": read_via,
    }
    return readers[name](root, survey.pictures, files)


def _best(present: list[str], survey: Survey, folders: Folders) -> RawDataset:
    """The reading with the most images. Among those with nearly as many, one with splits."""
    if len(present) == 1:
        return _read(present[0], survey, folders)
    readings = []
    for name in present:
        try:
            readings.append(_read(name, survey, folders))
        except NasxError as error:
            # Labels that cannot be read may be the very ones that were meant.
            others = " or ".join(f"--format {other}" for other in present if other != name)
            raise NasxError(f"{error} To read its other labels instead, add {others}.") from error
    pictures = {*survey.pictures}
    covered = [
        pictures.intersection(image.path for image in each.images if image.source != image.path)
        for each in readings
    ]
    most = max(map(len, covered))
    place = max(
        (place for place, own in enumerate(covered) if len(own) >= _NEARLY * most),
        key=lambda place: (len(readings[place].splits) > 1, len(covered[place])),
    )
    best = readings.pop(place)
    own = covered.pop(place)
    for other, theirs in zip(readings, covered, strict=True):
        conflict = disagreement(best, other, own & theirs)
        if not conflict and is_many(len(theirs - own), len(theirs | own)):
            conflict = (
                f"only the second has {len(theirs - own):,} images, such as {min(theirs - own)}"
            )
        if conflict:
            raise NasxError(
                f"{survey.root} can be read as {_described(best)} or as {_described(other)}, and "
                f"they disagree: {conflict}. Choose with --format {best.format} or --format "
                f"{other.format}."
            )
    return best


def _described(labels: RawDataset) -> str:
    sizes = ", ".join(f"{name} {len(split.images):,}" for name, split in labels.splits.items())
    source = next(image.source for image in labels.images if image.source != image.path)
    return f"{FORMATS[labels.format]} ({sizes}, as in {source})"


def _read_file(file: str, chosen: str | None, folders: Folders) -> Reading:
    """The files of the other splits come along, if they are named like it."""
    folders.seen.add(file)
    kind = "yolo" if file.lower().endswith(YAML) else None
    if file.lower().endswith(SUFFIXES):
        kind = kind_of(file) or ("coco" if file.lower().endswith(".json") else None)
    if kind in UNSUPPORTED:
        raise _unsupported(kind, file)
    if kind not in ("yolo", "coco", *_ONE_FILE):
        raise NasxError(f"{file} is not a dataset. Give its folder. {_EXPECTED}.")
    if chosen not in (None, kind):
        raise NasxError(
            f"{file} is {FORMATS[kind]}, not {FORMATS[chosen or kind]}. Leave out --format."
        )
    root, files = coco_files_beside(file, folders)
    if kind in _ONE_FILE:
        if not folders.pictures(root):
            root = os.path.dirname(root)
        survey = Survey(root, folders.pictures(root), {kind: list(files.values())})
        return Reading(_read(kind, survey, folders), survey, is_chosen=True)
    if kind == "yolo":
        root, labels = (
            os.path.dirname(file),
            read_yolo(yolo_config.from_yaml(file, folders), folders),
        )
    else:
        labels = read_coco(root, files, folders)
    # Such a file may lie anywhere, so only the folders that it leads to are accounted for.
    places = {os.path.dirname(image.path) for image in labels.images}
    pictures = [
        path for place in sorted(places) for path in folders.files(place, IMAGE_SUFFIXES, 0)
    ]
    return Reading(labels, Survey(root, pictures, {}), is_chosen=True)


def _nothing_to_read(path: str, survey: Survey) -> NasxError:
    if survey.labels:
        kind = max(survey.labels, key=lambda kind: len(survey.labels[kind]))
        return _unsupported(kind, survey.labels[kind][0])
    found = "images but no labels for them" if survey.pictures else "no images"
    unknown = f" {survey.unknown} is in no format that nasx knows." if survey.unknown else ""
    return NasxError(f"{path} has {found}.{survey.hint or unknown} {_EXPECTED}.")


def _unsupported(kind: str, file: str) -> NasxError:
    return NasxError(
        f"{file} is in the format {kind}, which nasx does not read. {UNSUPPORTED[kind]}."
    )
