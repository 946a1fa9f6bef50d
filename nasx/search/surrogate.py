"""Guessing a figure for untried points of a space from the tried ones."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern

from nasx.spec.space import Params, Space

Floats = NDArray[np.float64]


def encode(space: Space, points: Sequence[Params]) -> Floats:
    """A range becomes -1 to 1 and a choice a column of its own. An absent axis is all zeros."""
    columns = []
    for name, axis in space.vary.items():
        if axis.choices:
            for choice in axis.choices:
                columns.append([0.5 * (name in p and p[name] == choice) for p in points])
        else:
            columns.append([2 * axis.share(p[name]) - 1 if name in p else 0.0 for p in points])
    return np.array(columns).T


def predict(known: Floats, values: Floats, wanted: Floats, noise: float) -> tuple[Floats, Floats]:
    """Mean and deviation from a Gaussian process with a linear trend.

    `noise` is a share of the values' variance. The kernel is fixed, since a search has too few
    points to fit one.
    """
    kernel = DotProduct(1.0) + 0.3 * Matern(1.5, nu=2.5)
    process = GaussianProcessRegressor(kernel, alpha=noise, optimizer=None, normalize_y=True)
    mean, deviation = process.fit(known, values).predict(wanted, return_std=True)
    return mean, deviation
