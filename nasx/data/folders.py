"""Looking around a dataset's folders, keeping track of everything that the answer rests on."""

import os
import re
import unicodedata
from collections.abc import Iterator

from nasx.common.errors import NasxError
from nasx.common.outputs import RECEIPTS

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff")
# Pictures that nasx cannot read. They are listed like any other, so that none is missed unseen.
UNREADABLE_SUFFIXES = (
    *(".heic", ".heif", ".avif", ".jxl", ".jp2", ".gif", ".pgm", ".ppm", ".exr", ".dcm"),
    *(".dng", ".cr2", ".cr3", ".nef", ".arw"),
)
PICTURE_SUFFIXES = IMAGE_SUFFIXES + UNREADABLE_SUFFIXES
BOXES_SUFFIX, HEATMAPS_SUFFIX = ".boxes.jpg", ".heatmaps.png"  # of what `nasx predict` draws
CACHE_TAG = "CACHEDIR.TAG"
MAX_DEPTH = 8
# The names that mark a folder as a trained model, a study (two ways), a report or a cache.
_NOT_DATA = (
    {"model.json", "spec.yaml"},
    {"settings.yaml", "budget.json"},
    {"settings.yaml", "trials"},
    {"results.json", "front.csv", "trials.csv"},
    {CACHE_TAG},
)
_SKIPPED = {"__MACOSX", "__pycache__", "SegmentationClass", "SegmentationObject", "node_modules"}
_SPLIT_WORD = re.compile(
    r"(?<![a-z])(?:(train(?:val|ing)?)|(val(?:id|idation)?)|(test(?:ing)?))(?![a-z])", re.IGNORECASE
)


class Folders:
    """Lists each folder once. `seen` is what a cached index has to watch for changes."""

    def __init__(self) -> None:
        self.seen: set[str] = set()
        self.boundary: str | None = None  # Nothing exists outside of an archive's folder.
        # nasx's own pictures are not data, even when it runs inside the dataset's folder.
        self._own = {os.path.abspath(name) for name in ("reports", "predictions")}
        self._listings: dict[str, tuple[dict[str, str], list[str]]] = {}

    def listing(self, folder: str) -> tuple[dict[str, str], list[str]]:
        """The paths of a folder's files, by name, and of its subfolders."""
        if folder not in self._listings:
            if not self.allows(folder):
                return {}, []
            self.seen.add(folder)
            try:
                with os.scandir(folder or ".") as scan:
                    entries = sorted(scan, key=lambda entry: entry.name)
            except (FileNotFoundError, NotADirectoryError):
                entries = []
            except OSError as error:
                raise NasxError(f"Cannot read {folder}: {error.strerror}.") from error
            shown = _possible_data(folder, entries)
            self._listings[folder] = (
                {normal(e.name): e.path for e in shown if not e.is_dir()},
                [e.path for e in shown if e.is_dir() and e.path not in self._own],
            )
        return self._listings[folder]

    def walk(self, root: str, depth: int = MAX_DEPTH) -> Iterator[str]:
        """`root` and the folders under it, nearest first. Links are followed, each once."""
        level, visited = [root], set()
        for _ in range(depth + 1):
            below = []
            for folder in level:
                if (real := os.path.realpath(folder)) not in visited:
                    visited.add(real)
                    yield folder
                    below += self.listing(folder)[1]
            level = below

    def files(self, root: str, suffixes: tuple[str, ...], depth: int = MAX_DEPTH) -> list[str]:
        return [
            path
            for folder in self.walk(root, depth)
            for path in self.listing(folder)[0].values()
            if path.lower().endswith(suffixes)
        ]

    def pictures(self, root: str) -> list[str]:
        """Every picture under `root`, but not the unreadable original of a converted one."""
        paths = self.files(root, PICTURE_SUFFIXES)
        readable = {path.rpartition(".")[0] for path in paths if _is_readable(path)}
        return [
            path for path in paths if _is_readable(path) or path.rpartition(".")[0] not in readable
        ]

    def find(self, path: str) -> str | None:
        """The file at `path`, however its accents are encoded."""
        folder, _, name = path.rpartition("/")
        return self.listing(folder)[0].get(normal(name))

    def exists(self, path: str) -> bool:
        self.seen.add(path)
        return self.allows(path) and os.path.exists(path)

    def allows(self, path: str) -> bool:
        return not self.boundary or f"{os.path.abspath(path)}/".startswith(f"{self.boundary}/")


def _is_readable(path: str) -> bool:
    return path.lower().endswith(IMAGE_SUFFIXES)


def _possible_data(folder: str, entries: list[os.DirEntry[str]]) -> list[os.DirEntry[str]]:
    """A folder's entries without hidden files, other tools' litter, and all that nasx wrote."""
    names = {entry.name for entry in entries}
    if any(marks <= names for marks in _NOT_DATA):
        return []
    passed_over = set(_SKIPPED)
    if RECEIPTS in names:
        passed_over.update(os.listdir(os.path.join(folder, RECEIPTS)))
    return [
        entry
        for entry in entries
        if not entry.name.startswith(".")
        and entry.name not in passed_over
        and not entry.name.endswith((BOXES_SUFFIX, HEATMAPS_SUFFIX))
    ]


def normal(name: str) -> str:
    """macOS stores accents apart from their letters; label files usually do not."""
    return name if name.isascii() else unicodedata.normalize("NFC", name)


def stem(path: str) -> str:
    """A file's name without its ending."""
    return normal(path.rpartition("/")[2].rpartition(".")[0])


def split_named(text: str) -> str | None:
    """The split that the last such word in a name or a relative path stands for."""
    matches = list(_SPLIT_WORD.finditer(text))
    return ("train", "val", "test")[(matches[-1].lastindex or 1) - 1] if matches else None


def split_called(name: str) -> str | None:
    """The split of a list whose whole name is its word, in any letter case, or CVAT's default."""
    if name.lower() == "default":
        return "train"
    return split_named(name) if _SPLIT_WORD.fullmatch(name) else None


def siblings(path: str, split: str) -> list[str]:
    """Where `split` would lie if it is laid out like the split at `path`."""
    parts = path.split("/")
    named = [i for i in range(max(len(parts) - 2, 0), len(parts)) if split_named(parts[i])]
    words = {"train": ["train"], "val": ["val", "valid", "validation"], "test": ["test"]}[split]
    return [
        "/".join(
            _SPLIT_WORD.sub(word, part) if i in named else part for i, part in enumerate(parts)
        )
        for word in (words if named else [])
    ]
