"""Finding a YOLO set's files, although the paths in its lists are those of another machine."""

import os
from collections import Counter, defaultdict
from functools import cache

from nasx.common.errors import NasxError
from nasx.common.files import MB, read_text
from nasx.data.dataset import Problem
from nasx.data.folders import PICTURE_SUFFIXES, Folders, normal, split_named, stem

FOUND_NEARBY = "a path that does not exist was found nearby instead"


def resolve(entry: str, base: str, here: str, folders: Folders) -> str | None:
    """The path as written, or else its longest ending that exists under `here`."""
    entry = os.path.expanduser(entry.strip().replace("\\", "/"))
    written = os.path.join(os.path.expanduser(base), entry)
    options = [os.path.join(here, path) for path in (written, *_endings(written))]
    if base:
        options += [os.path.join(here, "..", path) for path in (written, entry)]
    return next(filter(folders.exists, map(os.path.normpath, options)), None)


def images_at(place: str, root: str, folders: Folders, warnings: list[Problem]) -> list[str]:
    """The images in a folder, or those that a text file lists."""
    if os.path.isdir(place):
        return folders.pictures(place)
    if place.lower().endswith(PICTURE_SUFFIXES):
        return [place]
    folders.seen.add(place)
    lines = (line.strip().strip('"') for line in read_text(place, 500 * MB).splitlines())
    entries = [os.path.split(x.replace("\\", "/")) for x in lines if x and not x.startswith("#")]
    listed = defaultdict(list)
    for folder, name in entries:
        listed[folder].append(name)
    here, paths = os.path.dirname(place), {}
    by_name = cache(lambda: _pictures_by_name(root, folders))
    for folder, names in listed.items():
        places = _places_for(folder, [here, root, os.path.dirname(here)], folders)
        found = {name: path for name in names if (path := _find(name, places, folders))}
        # A few images may be missing. If most are, the folder has been renamed.
        if 2 * len(found) < len({*names}):
            moved = _moved(place, folder, {name: by_name()[normal(name)] for name in names}, root)
            for other in sorted({os.path.dirname(path) for path in moved.values()} - {*places}):
                value = f"{folder or '.'} is read as {other}"
                warnings.append(Problem("warning", FOUND_NEARBY, place, value=value))
            found |= moved
        paths[folder] = {name: found.get(name, f"{places[0]}/{name}") for name in names}
    return [paths[folder][name] for folder, name in entries]


def label_files(image_folder: str, folders: Folders) -> dict[str, str]:
    """Label files by stem: in the matching `labels` folder, or else beside the images."""
    parts = image_folder.split("/")
    places = [
        "/".join([*parts[:i], word, *parts[i + 1 :]])
        for i in reversed(range(len(parts)))
        if parts[i].lower() in ("images", "jpegimages")
        for word in ("labels", "Labels")
    ]
    for place in (*places, image_folder, os.path.join(image_folder, "labels")):
        files = folders.listing(place)[0].values()
        if found := {stem(file): file for file in files if file[-4:].lower() == ".txt"}:
            return found
    return {}


def _endings(path: str) -> list[str]:
    """Ever shorter endings of a stale path. They keep its split, or val could become train."""
    parts = [part for part in path.split("/") if part not in ("", ".", "..")]
    endings = ["/".join(parts[start:]) for start in range(len(parts))]
    return [ending for ending in endings if _split_of(path) in (None, split_named(ending))]


def _split_of(path: str) -> str | None:
    return split_named("/".join([part for part in path.split("/") if part.strip(".")][-3:]))


def _places_for(folder: str, homes: list[str], folders: Folders) -> list[str]:
    """Where a list's folder is, or else the places beside the list and above it."""
    found = [place for home in homes if (place := resolve(folder, "", home, folders))]
    if found and folder:
        return found[:1]
    return [os.path.join(homes[0], folder).rstrip("/"), *homes]


def _find(name: str, places: list[str], folders: Folders) -> str | None:
    return next(filter(None, (folders.find(f"{place}/{name}") for place in places)), None)


def _pictures_by_name(root: str, folders: Folders) -> dict[str, dict[str, bool]]:
    """For each file name: the paths that have it, and whether each has a label file."""
    labels = cache(lambda folder: label_files(folder, folders))
    found: dict[str, dict[str, bool]] = defaultdict(dict)
    for path in folders.pictures(root):
        folder, name = os.path.split(path)
        found[normal(name)][path] = stem(path) in labels(folder)
    return found


def _moved(
    file: str, folder: str, namesakes: dict[str, dict[str, bool]], root: str
) -> dict[str, str]:
    """Each name's image, from the folder that has labels for the most of these names."""
    split = _split_of(folder) or split_named(stem(file))
    labelled = Counter(
        os.path.dirname(path) for own in namesakes.values() for path in own if own[path]
    )
    # Another split's folder may hold other images under the same names.
    fits = {
        place: count
        for place, count in labelled.items()
        if not split or split_named(place[len(root) :]) in (None, split)
    }
    moved = {}
    for name, paths in namesakes.items():
        options = {path: fits.get(os.path.dirname(path), 0) for path in paths}
        most = max(options.values(), default=0)
        best = [path for path, fit in options.items() if fit == most > 0]
        if len(best) > 1:
            raise NasxError(
                f"{file} lists {os.path.join(folder, name)}, which does not exist, and could mean "
                f"{best[0]} or {best[1]}. Correct the paths."
            )
        if best:
            moved[name] = best[0]
    return moved
