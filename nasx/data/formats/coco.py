"""COCO: a JSON file per split."""

import math
import os
from collections import Counter
from typing import Any

from nasx.common.errors import NasxError
from nasx.common.files import read_json
from nasx.data.dataset import SPLITS, ImageId, Problem
from nasx.data.folders import Folders, siblings, split_named
from nasx.data.formats.collector import without_whole_set
from nasx.data.labels import (
    MAX_CLASSES,
    RawBox,
    RawDataset,
    RawImage,
    RawSplit,
    class_name,
    rotated,
)

_SAMPLE = 50  # images looked for when choosing their folder


def coco_files(root: str, files: list[str]) -> dict[str, str]:
    """The one of these annotation files that is each split's."""
    found: dict[str, list[str]] = {}
    for file in without_whole_set(files, root):
        found.setdefault(split_named(file[len(root) :]) or "", []).append(file)
    chosen = {}
    for split, own in found.items():
        for preferred in ("test-dev", "instances_"):
            own = [file for file in own if preferred in os.path.basename(file)] or own
        if len(own) > 1:
            raise NasxError(
                f"{own[0]} and {own[1]} could both be the {split or 'train'} split. "
                "Pass the JSON file that you mean instead of the folder."
            )
        chosen[split or "train"] = own[0]
    return chosen


def coco_files_beside(file: str, folders: Folders) -> tuple[str, dict[str, str]]:
    """The dataset's root, and `file` with the files of other splits that are named like it."""
    folder = os.path.dirname(file)
    parent = os.path.basename(folder)
    files = {split_named(f"{parent}/{os.path.basename(file)}") or "train": file}
    for split in SPLITS:
        for other in filter(folders.exists, siblings(file, split)):
            files.setdefault(split, other)
    inner = parent.lower().startswith(("annotation", "label")) or split_named(parent)
    return os.path.dirname(folder) if inner else folder, files


def read_coco(root: str, files: dict[str, str], folders: Folders) -> RawDataset:
    """The labels in `files`, which has an annotation file for each split."""
    dataset = RawDataset("coco", [], {}, label_files={*files.values()})
    labels: dict[tuple[str, int], int] = {}
    ids: dict[str, dict[int, ImageId]] = {}
    for name in (split for split in SPLITS if split in files):
        file = files[name]
        folders.seen.add(file)
        document = read_json(file, _without_masks)
        if _is_label_studios(document):
            dataset.frame = "upright"
        ids[name] = _categories(_entries(document, "categories", file), labels, file)
        split = dataset.splits[name] = RawSplit()
        images = _images(_entries(document, "images", file), file)
        _locate(list(images.values()), file, name, root, folders)
        split.images = list(images.values())
        by_id = {_key(own): label for label, own in ids[name].items()}
        annotations = _entries(document, "annotations", file) if "annotations" in document else []
        _add_boxes(annotations, images, by_id, split, file)
    dataset.classes = [name for name, _ in labels]
    anywhere = {label: own for known in ids.values() for label, own in known.items()}
    for name, split in dataset.splits.items():
        split.category_ids = [ids[name].get(label, anywhere[label]) for label in labels.values()]
    return dataset


def _is_label_studios(document: Any) -> bool:
    """It shows images upright, but its export states their stored size."""
    info = document.get("info") if isinstance(document, dict) else None
    return isinstance(info, dict) and info.get("contributor") == "Label Studio"


def _without_masks(entry: dict[str, Any]) -> dict[str, Any]:
    entry.pop("segmentation", None)  # most of the file, and of the memory
    return entry


def _key(own: object) -> str:
    """Ids 7, 7.0 and "7" are one id."""
    return str(int(own) if isinstance(own, float) and own.is_integer() else own).strip()


def _entries(document: Any, key: str, file: str) -> list[dict[str, Any]]:
    entries = document.get(key) if isinstance(document, dict) else None
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise NasxError(f"{file} is not a COCO annotation file: it has no list of '{key}'.")
    return entries


def _by_id(entries: list[dict[str, Any]], needs: str, file: str) -> dict[str, dict[str, Any]]:
    """In order of id, as COCO's evaluator takes them."""
    found: dict[str, dict[str, Any]] = {}
    for entry in entries:
        if not isinstance(entry.get("id"), int | float | str) or entry.get(needs) in (None, ""):
            raise NasxError(
                f"{file}: this entry needs an 'id' and a '{needs}': {str(entry)[:120]}."
            )
        key = _key(entry["id"])
        if found.setdefault(key, entry)[needs] != entry[needs]:
            raise NasxError(
                f"{file}: id {key} stands for both '{found[key][needs]}' and '{entry[needs]}'. "
                "Give each its own id."
            )
    return dict(sorted(found.items(), key=lambda item: (len(item[0]), item[0])))


def _categories(
    entries: list[dict[str, Any]], labels: dict[tuple[str, int], int], file: str
) -> dict[int, ImageId]:
    """The file's id for each label. Splits are matched by name, since exports renumber them."""
    if len(entries) > MAX_CLASSES:
        raise NasxError(f"{file} is past the limit of {MAX_CLASSES:,} categories.")
    ids = {}
    repeats: Counter[str] = Counter()
    for entry in _by_id(entries, "name", file).values():
        name = class_name(str(entry["name"]))
        repeats[name] += 1
        ids[labels.setdefault((name, repeats[name]), len(labels))] = entry["id"]
    return ids


def _images(entries: list[dict[str, Any]], file: str) -> dict[str, RawImage]:
    images = {}
    for key, entry in _by_id(entries, "file_name", file).items():
        path = str(entry["file_name"]).strip().replace("\\", "/")
        try:
            size = float(entry["width"]), float(entry["height"])
        except (KeyError, TypeError, ValueError):
            size = None
        images[key] = RawImage(path, file, declared_wh=size, id=entry["id"])
    return images


def _locate(images: list[RawImage], file: str, split: str, root: str, folders: Folders) -> None:
    """Turn each `file_name` into a path, by the folder that holds the most of a sample."""
    sample = [image.path for image in images[:: max(len(images) // _SAMPLE, 1)]]

    def place(folder: str, kept: int, name: str) -> str:
        """With only the last `kept` parts of the name, whose start may be stale; 0 keeps all."""
        return os.path.normpath(os.path.join(folder, "/".join(name.split("/")[-kept:])))

    def fit(option: tuple[str, int]) -> tuple[bool, bool, int, int, bool]:
        hits = len({folders.find(place(*option, name)) for name in sample} - {None})
        named = split_named(place(*option, sample[0]).rpartition("/")[0][len(root) :])
        return hits > 0, named == split, hits, option[1] or 99, option[0] == os.path.dirname(file)

    if not sample:
        return
    endings = range(max(name.count("/") for name in sample) + 1)
    best = max(((folder, kept) for folder in folders.walk(root, 3) for kept in endings), key=fit)
    names: dict[str, str] = {}
    for image in images:
        path = place(*best, image.path)
        if (found := folders.find(path)) and names.setdefault(found, image.path) != image.path:
            raise NasxError(
                f"{file}: '{names[found]}' and '{image.path}' both lead to {found}. Make each "
                "file_name a path from the folder of images."
            )
        image.path = found or path


def _add_boxes(
    entries: list[dict[str, Any]],
    images: dict[str, RawImage],
    labels: dict[str, int],
    split: RawSplit,
    file: str,
) -> None:
    unnamed = []
    for entry in entries:
        value = f"annotation {entry.get('id')}, bbox {entry.get('bbox')}"
        image = images.get(_key(entry.get("image_id")))
        label = labels.get(_key(entry.get("category_id")))
        if image is None:
            cause, value = "no image has that image_id", f"{value}, image {entry.get('image_id')}"
        elif label is None:
            cause, value = (
                "no category has that id",
                f"{value}, category {entry.get('category_id')}",
            )
            unnamed.append(value)
        else:
            try:
                x, y, w, h = map(float, entry["bbox"])
                area = float(entry.get("area") or math.nan)
                crowd = _key(entry.get("iscrowd")).lower() in ("1", "true")
                corners, attributes = (x, y, x + w, y + h), entry.get("attributes")
                # CVAT gives a rotated box as it was before its turn.
                if isinstance(attributes, dict) and attributes.get("rotation"):
                    corners, area = rotated(corners, float(attributes["rotation"])), math.nan
                image.boxes.append(RawBox(*corners, label, None, value, area, crowd))
                continue
            except (KeyError, TypeError, ValueError):
                cause = "bbox must be four numbers (x, y, width, height), and area one"
        split.bad_boxes.append(Problem("left out", cause, file, value=value[:120]))
    if len(unnamed) > max(1, len(entries) // 1000):
        raise NasxError(
            f"{file}: {len(unnamed):,} boxes have a category_id that 'categories' lacks, first "
            f"{unnamed[0]}. Add the missing categories or correct the ids."
        )
