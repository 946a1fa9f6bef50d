"""Decoded images, kept in a memory-mapped file that every trial and process shares.

The operating system holds as much of the file in memory as it can spare.
"""

import math
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from filelock import FileLock

from nasx.common.files import MB, cache_folder, digest, replacing
from nasx.common.progress import SILENT, Progress
from nasx.data.dataset import Split
from nasx.data.images import Pixels, decode
from nasx.data.index_cache import reader_version, stamp

SIDE = 640  # It is doubled as often as needed, so that inputs of many sizes share one file.
KEPT_BYTES = 20_000 * MB  # of files used earlier


class ImageStore:
    """A split's images by number, decoded at a size that serves inputs of up to `long_side`."""

    def __init__(self, split: Split, long_side: int = SIDE, progress: Progress = SILENT) -> None:
        self.split = split
        side = SIDE * 2 ** max(math.ceil(math.log2(long_side / SIDE)), 0)
        scale = np.minimum(side / split.sizes_wh.max(1, keepdims=True), 1)
        self._sizes_wh = np.maximum(np.rint(split.sizes_wh * scale), 1).astype(np.int64)
        self._starts = np.append(0, np.cumsum(self._sizes_wh.prod(1) * 3))
        self._bytes: Pixels | None = None
        folder = cache_folder("images")
        name = digest(split.paths, stamp(split.paths), side, split.pixel_range, reader_version())
        file = folder / f"{name}.rgb"
        with FileLock(folder / "lock"):
            if not file.exists() or file.stat().st_size != self._starts[-1]:
                _evict(folder)
                if self._starts[-1] > shutil.disk_usage(folder).free / 2:
                    progress.note(
                        f"The decoded images need {self._starts[-1] / 1e9:.1f} GB, over half of "
                        f"the free space in {folder}, so they are decoded each time, which is "
                        "slower. Set NASX_CACHE to a folder on a larger disk."
                    )
                    return
                self._fill(file, progress)
            file.touch()
            self._bytes = np.memmap(file, np.uint8, "r")

    def __getitem__(self, image: int) -> Pixels:
        if self._bytes is None:
            return self._decode(image)
        width, height = self._sizes_wh[image]
        return self._bytes[self._starts[image] : self._starts[image + 1]].reshape(height, width, 3)

    def _decode(self, image: int) -> Pixels:
        width, height = self._sizes_wh[image].tolist()
        return decode(self.split.paths[image], (width, height), self.split.pixel_range)

    def _fill(self, file: Path, progress: Progress) -> None:
        total = len(self.split)
        with replacing(file) as scratch, scratch.open("wb") as out, ThreadPoolExecutor() as pool:
            for start in range(0, total, 64):
                progress.status(f"Decoding images: {start:,} of {total:,}")
                for pixels in pool.map(self._decode, range(start, min(start + 64, total))):
                    out.write(pixels.tobytes())


def _evict(folder: Path) -> None:
    """Remove the longest unused files past KEPT_BYTES; the newest is often this run's train."""
    kept = 0
    # NASX_CACHE may be a folder of the user's, so only names like ours are removed.
    files = folder.glob("[0-9a-f]" * 20 + ".rgb")
    for file in sorted(files, key=lambda file: -file.stat().st_mtime)[1:]:
        kept += file.stat().st_size
        if kept > KEPT_BYTES:
            file.unlink()
