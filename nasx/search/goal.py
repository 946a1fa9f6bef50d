"""What a search is after. The sampler, the scheduler and the recommendation all go by it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from nasx.metrics.pareto import Point
from nasx.study.trial import Trial
from nasx.study.view import StudyView
from nasx.surrogate.encoding import Floats

_OCTAVE = math.log(2)
_OCTAVES = 3  # The front reaches down to an eighth of the user's cost.
_MARK = _OCTAVE / 4  # about what one step of the input size changes a cost by
# Beside the goal itself, which has weight 1: the octave below it, and all of the front's reach.
_NEAR_WEIGHT, _WHOLE_WEIGHT = 0.1, 0.3
_NOT_BY_BRANCHES = 0.05  # the share of those two that falls to new candidates

Estimate = tuple[Floats, Floats | float]  # means and deviations


class Span(NamedTuple):
    """A range of log costs. It is worth its weight times the front's mean score over it."""

    low: float
    high: float
    weight: float
    newcomer_share: float = 1.0  # the share of the weight that counts for a new candidate


class Marks(NamedTuple):
    """The spans as points. A front is worth the weighted sum of its best scores within each."""

    log_costs: Floats  # rising
    weights: Floats
    newcomer_weights: Floats  # those that count for a new candidate


@dataclass(frozen=True)
class Goal:
    """With nothing set, all of the front counts alike."""

    most_cost: float | None = None  # The goal is the best score within it.
    least_score: float | None = None  # Without a most cost, the goal is the cheapest with it.
    your_cost: float | None = None  # of the model that the user ships

    @classmethod
    def of(cls, view: StudyView) -> Self:
        """A latency limit beside another objective is no goal of this kind: it only excludes."""
        if view.settings.objective == "none":
            return cls(least_score=view.settings.min_ap)
        most_cost = view.max_latency_ms if view.x == "latency" else None
        return cls(most_cost, view.settings.min_ap, view.cost(view.yours) if view.yours else None)

    def answer(self, view: StudyView, choices: list[Trial]) -> Trial | None:
        """Of a front within the limit, the trial that serves it best. None if it asks nothing."""
        if not choices or not (view.max_latency_ms or self.least_score):
            return None
        enough = [trial for trial in choices if self.accepts(view.score(trial))]
        return enough[0] if enough and not view.max_latency_ms else choices[-1]

    def accepts(self, score: float) -> bool:
        return score >= (self.least_score or 0)

    def spans(self, points: Sequence[Point], extent: tuple[float, float]) -> list[Span]:
        """`points` are log costs and scores so far. `extent` is the candidates' log costs."""
        low, high = extent
        known = [math.log(cost) for cost in (self.most_cost, self.your_cost) if cost]
        if known:
            high = max(known)
            low = min(high - _OCTAVES * _OCTAVE, min(known) - _OCTAVE)
        if self.most_cost:
            focus = math.log(self.most_cost)
        elif self.least_score:
            # A better score just below the cheapest that will do is what makes that cheaper.
            enough = [cost - _MARK for cost, score in points if self.accepts(score)]
            focus = max(min(enough, default=extent[1]), extent[0])
        else:
            return [Span(low, high, 1.0)]
        return [
            Span(focus - _MARK / 8, focus, 1.0),
            Span(focus - _OCTAVE, focus, _NEAR_WEIGHT, _NOT_BY_BRANCHES),
            Span(low, high, _WHOLE_WEIGHT, _NOT_BY_BRANCHES),
        ]

    def marks(self, points: Sequence[Point], extent: tuple[float, float]) -> Marks:
        """See `spans`."""
        costs: list[float] = []
        weights: list[tuple[float, float]] = []
        for low, high, weight, share in self.spans(points, extent):
            count = max(round((high - low) / _MARK), 1)
            costs += list(np.linspace(low, high, count + 1)[1:])
            weights += [(weight / count, share * weight / count)] * count
        distinct, places = np.unique(np.round(costs, 12), return_inverse=True)
        sums = (np.bincount(places, column).astype(float) for column in np.transpose(weights))
        return Marks(distinct + 1e-9, *sums)

    def gains(
        self,
        points: Sequence[Point],
        log_costs: Estimate,
        scores: Estimate,
        extent: tuple[float, float],
        worst_score: float,
    ) -> Floats:
        """The worth that each new candidate should add to the front of `points`."""
        from nasx.surrogate.expected_gain import expected_gain

        def area(log_cost: float) -> Floats:
            return expected_gain(points, log_costs, scores, (log_cost, worst_score))

        gains = [
            share * weight * (area(high) - area(low)) / (high - low)
            for low, high, weight, share in self.spans(points, extent)
        ]
        return np.asarray(np.sum(gains, axis=0))
