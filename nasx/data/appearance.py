"""What images look like, in a form that is small enough to compare them all."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nasx.common.progress import Progress
from nasx.data.dataset import Split
from nasx.data.images import glance
from nasx.data.pixel_range import PixelRange
from nasx.data.scanning import scan

SIDE = 16
ORIENTATIONS = 8  # every mirror and quarter turn
_FREQUENCIES = 5

Thumbnails = NDArray[np.uint8]  # grey, [images, SIDE * SIDE]


def examine(split: Split, progress: Progress) -> tuple[Split, Thumbnails, dict[int, str]]:
    """Decode every image once.

    Returns the split with each image's content and look filled in, the thumbnails, and the reason
    why any image could not be decoded.
    """
    thumbnails = np.zeros((len(split), SIDE * SIDE), np.uint8)
    traits = split.traits.copy()
    damaged = {}
    for image, found in enumerate(scan(partial(_examine_one, split.pixel_range), split.paths)):
        if isinstance(found, str):
            damaged[image] = found
        else:
            thumbnails[image] = np.frombuffer(found[0], np.uint8)
            traits["content"][image] = found[1]
        if image % 1000 == 0:
            progress.status(f"Checking images: {image:,} of {len(split):,}")
    traits["look"] = looks(thumbnails, split)
    return replace(split, traits=traits), thumbnails, damaged


def unit_vectors(thumbnails: Thumbnails | NDArray[np.float32]) -> NDArray[np.float32]:
    """The product of two of these is the correlation of their thumbnails."""
    vectors = thumbnails.astype(np.float32)
    vectors -= vectors.mean(1, keepdims=True)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
    return vectors


def oriented(squares: NDArray[Any], orientation: int) -> NDArray[Any]:
    """[images, side, side, ...] mirrored or turned. Orientation 0 leaves them as they are."""
    if orientation & 1:
        squares = squares[:, :, ::-1]
    if orientation & 2:
        squares = squares[:, ::-1]
    return squares.swapaxes(1, 2) if orientation & 4 else squares


def looks(thumbnails: Thumbnails, split: Split) -> NDArray[np.uint8]:
    """A few bytes an image, which mirroring, turning, resizing and saving again barely change.

    They are the strengths of its coarsest patterns, and the number, size and place of its boxes.
    A strength has no sign, so the picture cannot be rebuilt from them.
    """
    from scipy.fft import dctn

    squares = unit_vectors(thumbnails).reshape(-1, SIDE, SIDE)
    strengths = np.abs(dctn(squares, axes=(1, 2), norm="ortho")[:, :_FREQUENCIES, :_FREQUENCIES])
    rows, columns = np.triu_indices(_FREQUENCIES, 1)
    across, down = strengths[:, rows, columns], strengths[:, columns, rows]
    diagonal = strengths.diagonal(axis1=1, axis2=2)[:, 1:]
    values = [np.maximum(across, down), np.minimum(across, down), diagonal, _box_summary(split)]
    return np.asarray(np.rint(np.hstack(values).clip(0, 1) * 255), np.uint8)


def look_alikes(
    asked: NDArray[np.uint8], known: NDArray[np.uint8], count: int, within: float
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """For each look that is asked about, the distances and rows of its nearest known looks.

    Both are [asked, count]. The distance is infinite where fewer than `count` are `within` reach.
    """
    from scipy.spatial import KDTree

    nearest = list(range(1, count + 1))
    distances, rows = KDTree(known).query(asked, nearest, distance_upper_bound=within, workers=-1)
    return distances, rows


def _examine_one(pixel_range: PixelRange | None, path: str) -> tuple[bytes, int]:
    thumbnail, content = glance(path, SIDE, pixel_range)
    return bytes((thumbnail.sum(2) // 3).astype(np.uint8)), content


def _box_summary(split: Split) -> NDArray[np.float64]:
    """For each image: its number of boxes, their mean size, and how far they lie off centre."""
    images = split.boxes["image"]
    corners = split.boxes["xyxy"] / np.tile(split.sizes_wh[images], 2)
    sizes = np.sqrt((corners[:, 2:] - corners[:, :2]).prod(1))
    offsets = np.linalg.norm((corners[:, 2:] + corners[:, :2]) / 2 - 0.5, axis=1)
    counts = np.bincount(images, minlength=len(split))
    means = [np.bincount(images, each, len(split)) / counts.clip(1) for each in (sizes, offsets)]
    return np.column_stack([np.log1p(counts) / 6, *means])
