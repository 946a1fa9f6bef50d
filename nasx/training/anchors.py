"""Anchors fitted to a dataset's boxes."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2

_SAMPLE = 20_000


def fit_anchors(boxes_xyxy: NDArray[np.float64], scales: int = 3) -> list[list[list[float]]]:
    """k-means centres of log width and height, three a scale, smallest first."""
    each = np.arange(3 * scales)
    sides = np.log(np.maximum(boxes_xyxy[:, 2:] - boxes_xyxy[:, :2], 2.0))
    sides = sides[np.argsort(sides.sum(1), kind="stable")][:: len(sides) // _SAMPLE + 1]
    # Starting from quantiles needs no seed, and works with few distinct boxes.
    first = sides[((each + 0.5) / len(each) * len(sides)).astype(int)]
    # With few distinct boxes some clusters are empty. They keep their place, which is as wanted.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        centres, _ = kmeans2(sides, first, iter=30, minit="matrix")
    anchors = np.exp(centres[np.argsort(centres.sum(1), kind="stable")]).round(1)
    return anchors.reshape(scales, 3, 2).tolist()  # type: ignore[no-any-return]
