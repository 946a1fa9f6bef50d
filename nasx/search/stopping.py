"""Early stopping that knows the front.

At a few points of its schedule a trial is scored, and its final score is forecast. It stops if,
with a margin for the forecast's error and for seed noise, that is below what a finished model of
no higher cost has reached. So a small model never competes with a large one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nasx.search.encoding import Encoded
from nasx.search.gp import Process

_SHARES = (1 / 4, 1 / 2)  # of the schedule
_TRUST = (0.15, 0.3)  # how much of a lead at each of them lasts to the end
MARGIN = 0.5  # in deviations of the forecast
_SEED_NOISE = 0.03  # as a share of the score
_FEWEST, _MOST = 3, 100  # finished trials that a forecast rests on


class Past(NamedTuple):
    row: int
    curve: list[float]  # its scores at the rungs
    final: float


@dataclass(frozen=True)
class Rung:
    """The forecast is offset + slope * score."""

    epoch: int
    least: float = -np.inf  # forecast with which the trial goes on
    offset: float = 0.0
    slope: float = 0.0

    def verdict(self, score: float) -> float | None:
        """The forecast, if it stops the trial."""
        forecast = self.offset + self.slope * score
        return max(forecast, 0.0) if forecast < self.least else None


def plan_rungs(epochs: int, x: Encoded, row: int, past: list[Past], bar: float) -> list[Rung]:
    """`bar` is the best final score at this trial's cost or less."""
    points = [round(share * epochs) for share in _SHARES]
    if len({0, *points}) <= len(points):
        return []
    past = [one for one in past if len(one.curve) == len(points)][-_MOST:]
    if len(past) < _FEWEST or not bar:
        return [Rung(epoch) for epoch in points]
    known = x[[one.row for one in past]]
    scores = np.array([[one.final, *one.curve] for one in past])
    (final, *usual), (deviation, *_) = (
        figures[0] for figures in Process(0.05, 0.01).fit(known, scores).predict(x[[row]])
    )
    rungs = []
    for epoch, expected, trust in zip(points, usual, _TRUST, strict=True):
        error = np.hypot((1 - trust) * deviation, _SEED_NOISE * bar)
        rungs.append(
            Rung(epoch, float(bar - MARGIN * error), float(final - trust * expected), trust)
        )
    return rungs
