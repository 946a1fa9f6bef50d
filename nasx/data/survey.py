"""Every picture and label file under a folder, each label file with its format."""

import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Self

from nasx.common.errors import NasxError
from nasx.common.files import MB
from nasx.data.folders import Folders, stem
from nasx.data.sniffing import NO_ROWS, SUFFIXES, kind_of

YAML = (".yaml", ".yml")
_SAMPLE = 7  # files that tell the format of a folder with one label file for each image


@dataclass(frozen=True)
class Survey:
    """Kinds are the keys of FORMATS, or of UNSUPPORTED."""

    root: str
    pictures: list[str]
    labels: dict[str, list[str]]  # by kind
    config: str | None = None  # a data.yaml
    empty: str | None = None  # a file that a failed export may have left in place of labels
    unknown: str | None = None  # the largest file that might hold labels in an unknown format

    @property
    def hint(self) -> str:
        """A sentence for a message about missing labels, if there is a likely cause."""
        return f" {self.empty} is empty." if self.empty else ""

    @classmethod
    def of(cls, root: str, folders: Folders) -> Self:
        pictures = folders.pictures(root)
        names = {stem(path) for path in pictures}
        labels: dict[str | None, list[str]] = defaultdict(list)
        for folder in folders.walk(root):
            by_suffix = defaultdict(list)
            for path in folders.files(folder, SUFFIXES, depth=0):
                by_suffix[path.rpartition(".")[2].lower()].append(path)
            for suffix, paths in by_suffix.items():
                own = [path for path in paths if stem(path) in names or stem(stem(path)) in names]
                if own and suffix in ("txt", "xml", "json"):
                    labels[_usual_kind(own, folders)] += own
                    paths = sorted({*paths} - {*own})
                for path in paths:
                    folders.seen.add(path)
                    labels[kind_of(path)].append(path)
        # Empty or garbled text files belong to whichever of the two text formats is there.
        labels["kitti" if labels["kitti"] and not labels["yolo"] else "yolo"] += labels.pop(
            NO_ROWS, []
        )
        found = {kind: files for kind, files in labels.items() if kind and files}
        empty = next((file for file in labels[None] if not os.path.getsize(file)), None)
        unknown = max(labels[None], key=os.path.getsize, default=None)
        return cls(root, pictures, found, _data_yaml(root, folders), empty, unknown)


def _usual_kind(files: list[str], folders: Folders) -> str | None:
    sample = files[:: -(-len(files) // _SAMPLE)]
    folders.seen.update(sample)
    kinds = Counter(kind_of(file, of_one_image=True) for file in sample)
    if set(kinds) == {NO_ROWS}:
        # Most images may be background, so the few files with rows have to be looked for.
        filled = next((file for file in files if os.path.getsize(file)), files[0])
        return kind_of(filled, of_one_image=True)
    return next((kind for kind, _ in kinds.most_common() if kind not in (None, NO_ROWS)), None)


def _data_yaml(root: str, folders: Folders) -> str | None:
    """The YOLO settings file in the folder, or in the one that unpacking an archive put there."""
    for depth in (0, 1):
        files = folders.files(root, YAML, depth)
        folders.seen.update(files)
        named = [file for file in files if stem(file).lower() in ("data", "dataset")]
        found = named or list(filter(_names_a_split, files))
        if len(found) > 1:
            raise NasxError(f"{found[0]} and {found[1]} both describe data. Pass the one you mean.")
        if found:
            return found[0]
    return None


def _names_a_split(file: str) -> bool:
    with open(file, "rb") as stream:
        return bool(re.search(rb"(?im)^\W*train *:[ \t]*[^\s#]", stream.read(MB)))
