"""How the counts of a 16-bit image become the 256 grey levels that a network sees."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_HIGHEST = 65535
_MOST_PIXELS = 400_000  # A larger image is thinned out before its extremes are taken.


class PixelRange(NamedTuple):
    """The counts that become black and white. Those between are spread evenly."""

    low: int
    high: int

    def to_levels(self, counts: NDArray[np.integer]) -> NDArray[np.uint8]:
        levels = (counts.astype(np.float64) - self.low) * 256 / (self.high - self.low + 1)
        return levels.clip(0, 255).astype(np.uint8)


FULL_RANGE = PixelRange(0, _HIGHEST)


def fit_range(images: Iterable[NDArray[np.integer]]) -> PixelRange:
    """One range for all these images, so that a count means the same grey in each.

    It reaches the coldest and the hottest object, but not a dead pixel or a stray frame.
    """
    extremes = np.array([ends for ends in map(_extremes, images) if ends])
    if not len(extremes):
        return FULL_RANGE
    lows, highs = extremes.T
    usual_low = np.quantile(lows, 0.1, method="higher")
    usual_high = np.quantile(highs, 0.9, method="lower")
    reach = abs(usual_high - usual_low)
    low = int(lows[lows >= usual_low - reach].min())
    high = int(highs[highs <= usual_high + reach].max())
    fills_16_bits = low >= 0 and high <= _HIGHEST and high - low > _HIGHEST / 2
    return FULL_RANGE if fills_16_bits or high <= low else PixelRange(low, high)


def _extremes(counts: NDArray[np.integer]) -> tuple[int, int] | None:
    from scipy.ndimage import median_filter

    step = int(np.sqrt(counts.size / _MOST_PIXELS)) + 1
    smooth = median_filter(counts[::step, ::step].astype(np.int32), 3)
    # Cameras and tools write these two values where they have no reading.
    readings = smooth[(smooth != 0) & (smooth != _HIGHEST)]
    return (int(readings.min()), int(readings.max())) if readings.size else None
