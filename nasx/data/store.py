"""Decoded images, kept in a memory-mapped file that every trial and process shares.

The operating system holds as much of the file in memory as it can spare.
"""

import math
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from nasx.common.files import MB, cache_folder, digest, replacing
from nasx.common.progress import SILENT, Progress
from nasx.data.dataset import Split
from nasx.data.images import Pixels, decode
from nasx.data.index_cache import reader_version, stamp

SIDE = 640  # It is doubled as often as needed, so that inputs of many sizes share one file.
KEPT_BYTES = 20_000 * MB  # of the files that are no longer in use
IN_USE_S = 24 * 3600  # after a file was last opened
_CHUNK = 64  # images
_WAIT_S = 0.2


class ImageStore:
    """A split's images by number, decoded at a size that serves inputs of up to `long_side`."""

    def __init__(self, split: Split, long_side: int = SIDE, progress: Progress = SILENT) -> None:
        self.split, self._file = split, _DecodedFile(split, long_side)
        for status in self._file.filling():
            progress.status(status)
        self._bytes: Pixels | None = None
        if self._file.is_whole:
            self._file.path.touch()
            self._bytes = np.memmap(self._file.path, np.uint8, "r")
        else:
            progress.note(
                f"The decoded images need {self._file.starts[-1] / 1e9:.1f} GB, over half of the "
                f"free space in {self._file.path.parent}, so they are decoded each time, which is "
                "slower. Set NASX_CACHE to a folder on a larger disk."
            )

    def __getitem__(self, image: int) -> Pixels:
        if self._bytes is None:
            return self._file.decode(image)
        width, height = self._file.sizes_wh[image]
        start, end = self._file.starts[image : image + 2]
        return self._bytes[start:end].reshape(height, width, 3)


@dataclass(frozen=True)
class Originals:
    """A split's images by number, at their own size. Nothing is kept."""

    split: Split

    def __getitem__(self, image: int) -> Pixels:
        return decode(self.split.paths[image], pixel_range=self.split.pixel_range)


def decoding(split: Split, long_side: int) -> Iterator[str]:
    """Do the slow part of opening an `ImageStore` in short steps, each of which gives a status."""
    return _DecodedFile(split, long_side).filling()


class _DecodedFile:
    """The file of one split at one size: each image's RGB bytes, one after another."""

    def __init__(self, split: Split, long_side: int) -> None:
        self._split = split
        side = SIDE * 2 ** max(math.ceil(math.log2(long_side / SIDE)), 0)
        scale = np.minimum(side / split.sizes_wh.max(1, keepdims=True), 1)
        self.sizes_wh = np.maximum(np.rint(split.sizes_wh * scale), 1).astype(np.int64)
        self.starts = np.append(0, np.cumsum(self.sizes_wh.prod(1) * 3))
        # No image is enlarged, so all the sides past the largest image's name the same file.
        sizes = self.sizes_wh.tobytes()
        name = digest(split.paths, stamp(split.paths), sizes, split.pixel_range, reader_version())
        self.path = cache_folder("images") / f"{name}.rgb"

    @property
    def is_whole(self) -> bool:
        return self.path.exists() and self.path.stat().st_size == self.starts[-1]

    def decode(self, image: int) -> Pixels:
        width, height = self.sizes_wh[image].tolist()
        return decode(self._split.paths[image], (width, height), self._split.pixel_range)

    def filling(self) -> Iterator[str]:
        """It ends without a file if the disk has no room. Other files are not held up by it."""
        lock = FileLock(self.path.with_suffix(".lock"))
        while not self.is_whole:
            try:
                with lock.acquire(timeout=_WAIT_S):
                    _evict(self.path.parent)
                    has_room = self.starts[-1] <= shutil.disk_usage(self.path.parent).free / 2
                    if has_room and not self.is_whole:
                        yield from self._written()
                    return
            except Timeout:
                yield "Waiting for the images that another process is decoding"

    def _written(self) -> Iterator[str]:
        total = len(self._split)
        with (
            replacing(self.path) as scratch,
            scratch.open("wb") as out,
            ThreadPoolExecutor() as pool,
        ):
            for start in range(0, total, _CHUNK):
                yield f"Decoding images: {start:,} of {total:,}"
                for pixels in pool.map(self.decode, range(start, min(start + _CHUNK, total))):
                    out.write(pixels.tobytes())


def _evict(folder: Path) -> None:
    """Remove the longest unused files past KEPT_BYTES. A search's own must not evict each other."""
    kept = 0
    # NASX_CACHE may be a folder of the user's, so only names like ours are removed. Another
    # process may be removing them too.
    with suppress(FileNotFoundError):
        files = {file: file.stat() for file in folder.glob("[0-9a-f]" * 20 + ".rgb")}
        for file in sorted(files, key=lambda file: -files[file].st_mtime):
            if time.time() - files[file].st_mtime > IN_USE_S:
                kept += files[file].st_size
                if kept > KEPT_BYTES:
                    file.unlink()
