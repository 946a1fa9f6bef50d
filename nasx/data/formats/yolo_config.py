"""Which images and class names a YOLO dataset has: from its data.yaml, or from its folders."""

import difflib
import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from nasx.common.errors import NasxError
from nasx.common.files import MB, read_text
from nasx.common.yamlfile import read_yaml
from nasx.data.dataset import SPLITS, Problem
from nasx.data.folders import PICTURE_SUFFIXES, Folders, siblings, split_called, split_named, stem
from nasx.data.formats.yolo_lists import FOUND_NEARBY, images_at, resolve
from nasx.data.labels import MAX_CLASSES, class_name

_NOTHING: tuple[object, ...] = (None, "", "null", "Null", "NULL", "~", "None", [])
_KEYS = ("train", "val", "valid", "validation", "test", "names", "nc", "path", "unlabelled")


@dataclass
class YoloConfig:
    """Each split's image paths, and how to read their label files."""

    images: dict[str, list[str]]
    names: list[str] | None
    keypoints: bool = False
    unlabelled_is_background: bool = False  # The user has confirmed it.
    warnings: list[Problem] = field(default_factory=list)


def from_folder(root: str, folders: Folders) -> YoloConfig:
    """For a dataset that has no data.yaml."""
    settings = _darknet_settings(root, folders)
    lists = settings or _lists_near(root, folders)
    names = _names_in(lists.pop("names"), folders) if "names" in lists else None
    images: dict[str, list[str]] = defaultdict(list)
    warnings: list[Problem] = []
    for split, file in lists.items():
        images[split] = list(dict.fromkeys(images_at(file, root, folders, warnings)))
    if not images:
        found = folders.pictures(root)
        # Pictures beside an images folder are previews and plots, not data.
        for path in [p for p in found if "/images/" in p[len(root) :].lower()] or found:
            images[split_named(os.path.dirname(path)[len(root) :]) or "train"].append(path)
    return YoloConfig(dict(images), names or _names_near(root, folders), warnings=warnings)


def _darknet_settings(root: str, folders: Folders) -> dict[str, str]:
    """The files that obj.data names: each split's list, and the class names."""
    found = {}
    for file in folders.files(root, (".data",), depth=2):
        folders.seen.add(file)
        if os.path.getsize(file) > MB or not re.search(
            rb"(?im)^\W*train *=", Path(file).read_bytes()
        ):
            continue
        places = {}
        for key, entry in re.findall(r"(?m)^[ \t]*(\w+) *= *(.*\S)", read_text(file, MB)):
            name = "names" if key.lower() == "names" else split_called(key)
            homes = os.path.dirname(file), root
            tries = (resolve(entry, "", home, folders) for home in homes) if name else ()
            place = next(filter(None, tries), None)
            if name and place:
                places[name] = place
        # A copy that came with Darknet itself names files that are not here.
        if "train" in places:
            found[file] = places
    for file, places in found.items():
        first = next(iter(found))
        if places != found[first]:
            raise NasxError(f"{first} and {file} both describe data. Remove the one not meant.")
    return next(iter(found.values()), {})


def _lists_near(root: str, folders: Folders) -> dict[str, str]:
    """The lists of images, from the nearest folder that has one for train."""
    for folder in folders.walk(root, 2):
        files = folders.files(folder, (".txt",), depth=0)
        lists = {
            split_called(stem(file)): file for file in files if stem(file).lower() != "trainval"
        }
        if "train" in lists and (folder == root or _lists_pictures(lists["train"])):
            return {split: file for split, file in lists.items() if split}
    return {}


def _lists_pictures(file: str) -> bool:
    with open(file, "rb") as stream:
        return stream.readline(4096).decode("latin-1").strip().lower().endswith(PICTURE_SUFFIXES)


def from_yaml(file: str, folders: Folders) -> YoloConfig:
    """From a data.yaml, whose paths may be stale."""
    folders.seen.add(file)
    here = os.path.dirname(file)
    values = {
        key.strip().lower(): value
        for key, value in read_yaml(file, as_text=True).items()
        if value not in _NOTHING
    }
    for key in values.keys() - _KEYS:
        for meant in difflib.get_close_matches(key, _KEYS, n=1, cutoff=0.75):
            if meant not in values and key != "trainval":
                raise NasxError(f"{file}: unknown key '{key}'. Did you mean '{meant}'?")
    values["val"] = values.get("val") or values.get("valid") or values.get("validation")
    if not any(values.get(split) for split in SPLITS):
        raise NasxError(f"{file} names no images. It needs a line such as 'train: images/train'.")
    unlabelled = str(values.get("unlabelled", "")).strip().lower()
    if unlabelled not in ("", "background"):
        raise NasxError(f"{file}: 'unlabelled' can only be 'background', not '{unlabelled}'.")
    config = YoloConfig({}, _names(values, file, folders), "kpt_shape" in values, bool(unlabelled))
    base = str(values.get("path", "")).replace("\\", "/")
    first = None
    for split in SPLITS:
        entries = values.get(split) or []
        places: list[str] = []
        for entry in entries if isinstance(entries, list) else [entries]:
            if place := resolve(str(entry), base, here, folders):
                _check_place(str(entry), base, place, places, file, config)
                places.append(place)
            elif split == "test":
                config.warnings.append(Problem("warning", "no such test split", file, value=entry))
            else:
                raise NasxError(
                    f"{file}: '{split}: {entry}' does not exist, nor any ending of that path under "
                    f"{here}. Correct the path."
                )
        if not entries and first and split != "train":
            places = [place for place in siblings(first, split) if folders.exists(place)][:1]
        if places:
            first = first or places[0]
            found = (images_at(place, here, folders, config.warnings) for place in places)
            config.images[split] = list(dict.fromkeys(chain.from_iterable(found)))
    return config


def _check_place(
    entry: str, base: str, place: str, earlier: list[str], file: str, config: YoloConfig
) -> None:
    """A path that was not found as written must not become some other data unnoticed."""
    here, entry = os.path.dirname(file), entry.strip().replace("\\", "/")
    written = os.path.normpath(
        os.path.join(here, os.path.expanduser(base), os.path.expanduser(entry))
    )
    inside = os.path.normpath(os.path.join(here, entry.removeprefix("../")))
    if place != written and place in earlier:
        raise NasxError(f"{file}: '{entry}' does not exist. Correct the path.")
    if entry.startswith("../") and not base and place != inside and os.path.exists(inside):
        raise NasxError(
            f"{file}: '{entry}' could mean {place} or {inside}. Write the path in full."
        )
    if place not in (written, inside):
        value = f"{entry} is read as {place}"
        config.warnings.append(Problem("warning", FOUND_NEARBY, file, value=value))


def _names(values: dict[str, Any], file: str, folders: Folders) -> list[str] | None:
    here, names, declared = os.path.dirname(file), values.get("names"), values.get("nc")
    if isinstance(names, dict):
        names = _in_order(list(names.items()), file)
    elif isinstance(names, list) and all(isinstance(entry, dict) for entry in names):
        names = _in_order([pair for entry in names for pair in entry.items()], file)
    elif isinstance(names, str):
        if not (place := resolve(names, "", here, folders)):
            raise NasxError(f"{file}: 'names' must be a list such as [cat, dog], not '{names}'.")
        names = _names_in(place, folders)
    names = names or _names_near(here, folders)
    if names and not all(isinstance(name, str) and name.strip() for name in names):
        raise NasxError(f"{file}: every entry of 'names' must be one class name.")
    if declared is not None:
        digits = str(declared).strip().removesuffix(".0")
        if not digits.isdecimal() or int(digits) > MAX_CLASSES:
            raise NasxError(
                f"{file}: 'nc' must be a count up to {MAX_CLASSES:,}, not '{declared}'."
            )
        if names and int(digits) != len(names):
            raise NasxError(f"{file}: 'nc' is {digits}, but there are {len(names)} names.")
        names = names or [str(label) for label in range(int(digits))]
    return [class_name(name) for name in names] if names else None


def _in_order(pairs: list[tuple[Any, Any]], file: str) -> list[Any]:
    """The names of a map from ids to names, or from names to ids."""
    ids = list(range(len(pairs)))
    for option in (pairs, [pair[::-1] for pair in pairs]):
        by_id = {int(key): name for key, name in option if str(key).isdecimal()}
        if sorted(by_id) == ids:
            return [by_id[label] for label in ids]
        # Where the keys are numbers, they are the ids, even if the names are numbers too.
        if len(by_id) == len(pairs):
            break
    raise NasxError(f"{file}: 'names' must be numbered 0, 1, 2 and so on, without gaps.")


def _names_near(root: str, folders: Folders) -> list[str] | None:
    files = folders.files(root, ("/classes.txt", ".names", "/_darknet.labels"), depth=2)
    lists = [_names_in(file, folders) for file in files]
    for file, names in zip(files, lists, strict=True):
        if names != lists[0]:
            raise NasxError(f"{files[0]} and {file} list different classes. Make them the same.")
    return lists[0] if lists else None


def _names_in(file: str, folders: Folders) -> list[str]:
    folders.seen.add(file)
    names = [class_name(line) for line in read_text(file, MB).rstrip().splitlines()]
    if "" in names:
        raise NasxError(
            f"{file}, line {names.index('') + 1} is empty, so the ids of the classes after it are "
            "in doubt. Remove the line, or name the class."
        )
    return names
