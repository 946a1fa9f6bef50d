"""Early stopping that knows the front.

At two points of its schedule a trial is scored, and its final score is predicted from similar
finished trials, adjusted by how far this one is ahead of or behind them.
It stops if, allowing for the forecast's error and for seed noise, it
can be expected to add next to nothing to the front at its own cost. So a small model never
competes with a large one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nasx.metrics.pareto import hypervolume
from nasx.surrogate.encoding import Encoded
from nasx.surrogate.expected_gain import expected_gain
from nasx.surrogate.gaussian_process import GaussianProcess

_SHARES = (1 / 6, 1 / 2)  # of the schedule
_TRUST = (0.1, 0.3)  # how much of a lead at each of them lasts to the end
_LEAST_GAIN = 0.1  # as a share of what a finished trial has added on average
_EASING = 0.8  # of that, for each trial in a row that was stopped
_SEED_NOISE = 0.025  # as a share of the best score
_FEWEST, _MOST = 4, 100  # finished trials that a forecast rests on
_SCORES = np.linspace(0, 1, 2001)


class Past(NamedTuple):
    """A trial that ran to its end, as forecasts use it."""

    row: int
    log_cost: float
    curve: list[float]  # its scores at the rungs
    final: float


@dataclass(frozen=True)
class Rung:
    """An epoch at which a trial is scored, and may be pruned.

    Its forecast is offset + slope * score, and never less than the score already reached.
    """

    epoch: int
    least: float = -np.inf  # forecast with which the trial goes on
    offset: float = 0.0
    slope: float = 0.0

    def verdict(self, score: float) -> float | None:
        """The forecast, if it stops the trial."""
        forecast = max(self.offset + self.slope * score, score)
        return forecast if forecast < self.least else None


def plan_rungs(
    epochs: int, x: Encoded, row: int, log_cost: float | None, past: list[Past], stopped: int
) -> list[Rung]:
    """The rungs for the candidate in `row`. `stopped` counts the latest pruned trials in a row."""
    points = [round(share * epochs) for share in _SHARES]
    if len({0, *points}) <= len(points):
        return []
    basis = [one for one in past if len(one.curve) == len(points)][-_MOST:]
    if len(basis) < _FEWEST or log_cost is None:
        return [Rung(epoch) for epoch in points]
    scores = np.array([[one.final, *one.curve] for one in basis])
    model = GaussianProcess(0.05, 0.01).fit(x[[one.row for one in basis]], scores)
    (final, *usual), (deviation, *_) = (figures[0] for figures in model.predict(x[[row]]))

    finished = [(one.log_cost, one.final) for one in past]
    reference = max(log_cost, *(one.log_cost for one in past)) + 0.3, 0.0
    enough = _LEAST_GAIN * _EASING**stopped * hypervolume(finished, reference) / len(past)
    rungs = []
    for epoch, expected, trust in zip(points, usual, _TRUST, strict=True):
        error = np.hypot((1 - trust) * deviation, _SEED_NOISE * scores[:, 0].max())
        gains = expected_gain(finished, (np.array([log_cost]), 1e-6), (_SCORES, error), reference)
        least = _SCORES[min(int(np.searchsorted(gains, enough)), len(_SCORES) - 1)]
        rungs.append(Rung(epoch, float(least), float(final - trust * expected), trust))
    return rungs
