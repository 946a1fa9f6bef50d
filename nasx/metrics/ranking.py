"""AP from matched detections, with each image counted any number of times."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nasx.data.dataset import Split
from nasx.metrics.detections import Detections, rows_with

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
        return np.asarray(self.ap_by_iou(weights).mean(1))

    def ap_by_iou(self, weights: NDArray[np.int32]) -> NDArray[np.float64]:
        """As `ap`, but [rows, IoU thresholds]."""
        objects = weights[:, self.object_images].sum(1, keepdims=True)
        own = weights[:, self.images]
        aps = np.zeros((len(weights), len(self.hits)))
        for level in np.flatnonzero(self.hits.any(1)):
            places = np.flatnonzero(self.hits[level])
            found = own[:, places].cumsum(1)
            judged = (own * ~self.ignored[level]).cumsum(1)[:, places]
            precision = np.maximum.accumulate((found / np.maximum(judged, 1))[:, ::-1], 1)[:, ::-1]
            # Recall is counted in whole steps, so that a perfect ranking scores exactly 1.
            reached, steps = found, np.maximum(objects[:, 0], 1)
            if not self.all_points:
                reached = np.searchsorted(_RECALLS, found / steps[:, None], "right")
                steps = np.array(len(_RECALLS))
            aps[:, level] = (precision * np.diff(reached, prepend=0)).sum(1) / steps
        return np.where(objects > 0, aps, np.nan)


def class_rankings(
    detections: Detections,
    order: NDArray[np.int64],
    hits: NDArray[np.bool_],
    ignored: NDArray[np.bool_],
    wanted: NDArray[np.bool_],
    split: Split,
    *,
    all_points: bool = False,
) -> list[Ranking]:
    """One for each class, of the detections whose rows are in `order`, the surest first.

    `hits` and `ignored` are [IoU thresholds, detections]. `wanted` marks the boxes that count.
    """
    labels, objects = np.arange(len(split.category_ids)), split.boxes[wanted]
    found_by_class = (order[own] for own in rows_with(labels, detections["label"][order]))
    images_by_class = (objects["image"][own] for own in rows_with(labels, objects["label"]))
    return [
        Ranking(detections["image"][found], hits[:, found], ignored[:, found], images, all_points)
        for found, images in zip(found_by_class, images_by_class, strict=True)
    ]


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
