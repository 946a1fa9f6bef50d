"""AP from matched detections, with each image counted any number of times."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 200
_RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Ranking:
    """One class's detections, the surest first."""

    images: NDArray[np.integer]
    hits: NDArray[np.bool_]  # [IoU thresholds, detections]
    ignored: NDArray[np.bool_]  # likewise
    object_images: NDArray[np.integer]  # of each object that counts
    all_points: bool = False  # If not, precision is taken at COCO's 101 recalls.

    def ap(self, weights: NDArray[np.int32]) -> NDArray[np.float64]:
        """For each row of `weights`, [rows, images]. NaN where that leaves the class no object."""
        objects = weights[:, self.object_images].sum(1, keepdims=True)
        own = weights[:, self.images]
        seen, total = own.cumsum(1), np.zeros(len(weights))
        for hits, ignored in zip(self.hits, self.ignored, strict=True):
            places, skipped = np.flatnonzero(hits), np.flatnonzero(ignored)
            excused = np.pad(own[:, skipped].cumsum(1), [(0, 0), (1, 0)])
            found = own[:, places].cumsum(1)
            judged = seen[:, places] - excused[:, np.searchsorted(skipped, places)]
            precision = np.maximum.accumulate((found / judged.clip(1))[:, ::-1], 1)[:, ::-1]
            recall = found / objects.clip(1)
            if not self.all_points:
                recall = np.searchsorted(_RECALLS, recall, "right") / len(_RECALLS)
            total += (precision * np.diff(recall, prepend=0)).sum(1)
        return np.where(objects[:, 0] > 0, total / len(self.hits), np.nan)


def mean_ap(rankings: list[Ranking], weights: NDArray[np.int32]) -> NDArray[np.float64]:
    """For each row of `weights`, the mean AP of the classes that have objects."""
    by_class = np.array([ranking.ap(weights) for ranking in rankings])
    return np.asarray(np.nansum(by_class, 0) / (~np.isnan(by_class)).sum(0).clip(1))


def bootstrap(rankings: list[Ranking], images: int) -> NDArray[np.float64]:
    """AP on resampled images. Every model gets the same resamples, so they compare in pairs."""
    weights = np.random.default_rng(0).multinomial(images, np.full(images, 1 / images), RESAMPLES)
    parts = np.split(weights.astype(np.int32), 10)  # to bound the memory
    return np.concatenate([mean_ap(rankings, part) for part in parts])


def centred(resamples: NDArray[np.float64], score: float) -> NDArray[np.float64]:
    """AP's interpolation gains from images that repeat, so resamples are moved onto the score."""
    return np.asarray(resamples - np.median(resamples) + score)


def middle(resamples: NDArray[np.float64]) -> tuple[float, float]:
    """The ends of their middle 95%."""
    low, high = np.quantile(resamples, (0.025, 0.975))
    return float(low), float(high)
