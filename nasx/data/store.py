"""Decoded images, kept in a memory-mapped file that every trial and process shares.

The operating system holds as much of the file in memory as it can spare.
"""

import math
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from nasx.common.files import MB, cache_folder, digest, replacing
from nasx.common.progress import SILENT, Progress
from nasx.data.dataset import Split
from nasx.data.images import Pixels, decode
from nasx.data.index_cache import reader_version, stamp
from nasx.data.letterbox import Letterbox
from nasx.data.threads import pixel_pool

SIDE = 640  # It is doubled as often as needed, so that inputs of many sizes share one file.
KEPT_BYTES = 20_000 * MB  # of the files that are no longer in use
IN_USE_S = 24 * 3600  # after a file was last opened
_CHUNK = 64  # images
_WAIT_S = 0.2


class ImageStore:
    """A split's decoded images, by number."""

    def __init__(self, file: "DecodedFile", progress: Progress = SILENT) -> None:
        self.split, self.antialiased, self._file = file.split, file.antialiased, file
        for status in file.filling():
            progress.status(status)
        self._bytes: Pixels | None = None
        if file.is_whole:
            file.path.touch()
            self._bytes = np.memmap(file.path, np.uint8, "r")
        else:
            progress.note(
                f"The decoded images need {file.starts[-1] / 1e9:.1f} GB, over half of the "
                f"free space in {file.path.parent}, so they are decoded each time, which is "
                "slower. Set NASX_CACHE to a folder on a larger disk."
            )

    def __getitem__(self, image: int) -> Pixels:
        if self._bytes is None:
            return self._file.decode(image)
        width, height = self._file.sizes_wh[image]
        start, end = self._file.starts[image : image + 2]
        return self._bytes[start:end].reshape(height, width, 3)


class DecodedFile:
    """The file of one split at one size: each image's RGB bytes, one after another.

    `antialias` is the share of the images that are shrunk with antialiasing, here and later.
    """

    def __init__(self, split: Split, sizes_wh: NDArray[np.int64], antialias: float) -> None:
        self.split, self.sizes_wh = split, sizes_wh
        self.antialiased = np.random.default_rng(0).random(len(split)) < antialias
        self.starts = np.append(0, np.cumsum(sizes_wh.prod(1) * 3))
        # All the files in which no image is shrunk have the same name.
        smoothed = self.antialiased & (sizes_wh != split.sizes_wh).any(1)
        shrinking = sizes_wh.tobytes(), smoothed.tobytes()
        images = split.paths, stamp(split.paths), split.pixel_range
        self.path = cache_folder("images") / f"{digest(*images, *shrinking, reader_version())}.rgb"

    @classmethod
    def up_to(cls, split: Split, long_side: int = SIDE, antialias: float = 0.0) -> Self:
        """At a size that serves all inputs of up to `long_side`."""
        side = SIDE * 2 ** max(math.ceil(math.log2(long_side / SIDE)), 0)
        scale = np.minimum(side / split.sizes_wh.max(1, keepdims=True), 1)
        sizes_wh = np.maximum(np.rint(split.sizes_wh * scale), 1).astype(np.int64)
        return cls(split, sizes_wh, antialias)

    @classmethod
    def for_scoring(cls, split: Split, input_wh: tuple[int, int], *, antialias: bool) -> Self:
        """With the pixels that a pipeline would give an input of this size."""
        shared = cls.up_to(split, max(input_wh), antialias)
        if antialias or np.array_equal(shared.sizes_wh, split.sizes_wh):
            return shared
        # Without antialiasing, shrinking in two steps would be smoother than in one.
        fitted_wh = Letterbox.fit(split.sizes_wh, input_wh).fitted_wh
        return cls(split, np.minimum(fitted_wh, split.sizes_wh), antialias)

    @property
    def is_whole(self) -> bool:
        return self.path.exists() and self.path.stat().st_size == self.starts[-1]

    def decode(self, image: int) -> Pixels:
        width, height = self.sizes_wh[image].tolist()
        path, pixel_range = self.split.paths[image], self.split.pixel_range
        return decode(path, (width, height), pixel_range, self.antialiased[image])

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
        total = len(self.split)
        with (
            replacing(self.path) as scratch,
            scratch.open("wb") as out,
            pixel_pool() as pool,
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
