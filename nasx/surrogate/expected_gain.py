"""The hypervolume that an uncertain point is expected to add to a front."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import ndtr

from nasx.metrics.pareto import front
from nasx.surrogate.encoding import Floats


def excess(mean: Any, deviation: Any) -> Floats:
    """The expected positive part of a normal variable."""
    z = mean / deviation
    return np.asarray(mean * ndtr(z) + deviation * np.exp(-z * z / 2) / np.sqrt(2 * np.pi))


def expected_gain(
    points: Sequence[tuple[float, float]],
    costs: tuple[Floats, Any],
    qualities: tuple[Floats, Any],
    reference: tuple[float, float],
) -> Floats:
    """The hypervolume that each candidate would add. Its figures are (mean, deviation)."""
    steps = np.array([points[i] for i in front(points)]).reshape(-1, 2)
    ends = np.append(steps[:, 0], np.inf).clip(max=reference[0])[:, None]
    heights = np.append(-np.inf, steps[:, 1]).clip(reference[1])[:, None]
    widths = np.diff(excess(ends - costs[0], costs[1]), axis=0, prepend=0)
    return np.asarray((widths * excess(qualities[0] - heights, qualities[1])).sum(0))
