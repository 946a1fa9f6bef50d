"""Roboflow's augmented versions of one photo, which it names NAME.rf.HASH.jpg.

A merged set repeats names such as `1_jpg` for unrelated pictures, so the pixels must confirm what
a name suggests. The test is lenient: it asks only whether the middle of one picture shows up in
the other, mirrored, turned, cropped or sheared, and in any colours.
"""

import math
import re
from collections import defaultdict
from functools import cache, partial
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nasx.data.appearance import ORIENTATIONS, look_alikes, oriented, unit_vectors
from nasx.data.dataset import Split
from nasx.data.images import decode
from nasx.data.pixel_range import PixelRange
from nasx.data.scanning import scan

_NAME = re.compile(r"([^/]+)\.rf\.[0-9a-z]+\.\w+$", re.IGNORECASE)
_SUSPECTS = 8  # namesakes that an image is compared with
_COST = 8  # Comparing three namesakes takes as long as decoding so many images.
_MATCH = 0.5  # correlation of two windows, for a name that only two images have
_MATCH_PER_DOUBLING = 0.025  # More namesakes give chance more tries, so the bar rises.
_SIDE = 48  # of the pictures that are compared. The lengths below are in their pixels.
_RADIUS = 18  # of a window
_SHIFTS = range(-6, 7, 2)
_DEGREES = np.arange(-45, 45, 7.5)
_SCALES = 1.12 ** np.arange(-3, 4)
_SHEARS = (-0.15, 0.0, 0.15)
_FILL_LEVELS = 4  # by which the pixels of a plain fill may differ

_Floats = NDArray[np.float32]


class _Namesakes(NamedTuple):
    """The images of one name, and which of them are to be compared."""

    paths: list[str]
    pairs: list[tuple[int, int]]


def first_versions(images: Split) -> NDArray[np.int64]:
    """For each image, the index of one image that stands for all versions of its photo."""
    by_name = defaultdict(list)
    for image, path in enumerate(images.paths):
        if match := _NAME.search(path):
            by_name[match[1]].append(image)
    groups = [np.array(group) for group in by_name.values() if len(group) > 1]
    namesakes = [
        _Namesakes([images.paths[image] for image in group], _pairs(images.traits["look"][group]))
        for group in groups
    ]
    firsts = np.arange(len(images))
    confirmed = scan(partial(_photos, images.pixel_range), namesakes, _COST)
    for group, photos in zip(groups, confirmed, strict=True):
        # If an image can no longer be read, nothing speaks against its name.
        firsts[group] = group[0] if isinstance(photos, str) else group[photos]
    return firsts


def _pairs(looks: NDArray[np.uint8]) -> list[tuple[int, int]]:
    """All pairs, or among many namesakes each image with those that look most like it."""
    if len(looks) <= 2 * _SUSPECTS:
        return list(combinations(range(len(looks)), 2))
    _, nearest = look_alikes(looks, looks, _SUSPECTS + 1, math.inf)
    return [(image, other) for image, others in enumerate(nearest.tolist()) for other in others]


def _photos(pixel_range: PixelRange | None, namesakes: _Namesakes) -> NDArray[np.int64]:
    """For each of the images, the place of one that stands for its photo."""
    details = [_detail(path, pixel_range) for path in namesakes.paths]
    bar = _MATCH + _MATCH_PER_DOUBLING * math.log2(len(details) - 1)
    photos = np.arange(len(details))
    for one, other in namesakes.pairs:
        if photos[one] != photos[other] and _best_correlation(details[one], details[other]) >= bar:
            photos[photos == photos[other]] = photos[one]
    return photos


def _detail(path: str, pixel_range: PixelRange | None) -> _Floats:
    """A picture's fine pattern, as strong in its faint parts as in its bold ones.

    Unrelated pictures often share their coarse pattern, such as a bright top or a dark middle.
    """
    grey = decode(path, (_SIDE, _SIDE), pixel_range).mean(2, dtype=np.float32)
    shown = (~_fill(grey)).astype(np.float32)

    def blurred(values: _Floats, sigma: float) -> _Floats:
        blur = _gaussian(sigma)
        weights = (blur @ shown @ blur.T).clip(1e-6)
        return np.asarray(blur @ (values * shown) @ blur.T / weights)

    band = blurred(grey, 1) - blurred(grey, 2)
    return np.asarray(shown * band / (np.sqrt(blurred(band**2, 2)) + 1)).ravel()


@cache
def _gaussian(sigma: float) -> _Floats:
    """A blur as a matrix, which is faster than filtering so small a picture."""
    from scipy.ndimage import gaussian_filter1d

    return np.asarray(gaussian_filter1d(np.eye(_SIDE, dtype=np.float32), sigma, axis=0))


def _fill(grey: _Floats) -> NDArray[np.bool_]:
    """Bars of padding and black corners, whose edges would make any two pictures match."""
    from scipy.ndimage import binary_dilation

    rows, columns = (np.ptp(grey, axis, keepdims=True) <= _FILL_LEVELS for axis in (1, 0))
    return np.asarray(binary_dilation(rows | columns | (grey <= _FILL_LEVELS), iterations=2))


def _best_correlation(one: _Floats, other: _Floats) -> float:
    """Warping one picture and shifting the other tries every combination in one product."""
    warped, shifted = _windows()
    return float((unit_vectors(one[warped]) @ unit_vectors(other[shifted]).T).max())


@cache
def _windows() -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The pixels of a round window, [windows, points]: warped, and shifted in each orientation."""
    steps = range(-_RADIUS, _RADIUS + 1, 2)
    points = np.array([point for point in product(steps, steps) if math.hypot(*point) <= _RADIUS])

    def pixels(offsets: NDArray[np.float64]) -> NDArray[np.intp]:
        rows, columns = np.rint(offsets + _SIDE / 2).clip(0, _SIDE - 1).astype(np.intp).T
        return np.asarray(rows * _SIDE + columns)

    warped = []
    for angle, scale, shear in product(np.radians(_DEGREES), _SCALES, _SHEARS):
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        warped.append(pixels(scale * points @ turn @ [[1, shear], [shear, 1]]))
    moved = [pixels(points + shift) for shift in product(_SHIFTS, _SHIFTS)]
    grid = np.arange(_SIDE**2).reshape(1, _SIDE, _SIDE)
    shifted = [oriented(grid, orientation).ravel()[moved] for orientation in range(ORIENTATIONS)]
    return np.array(warped), np.concatenate(shifted)
