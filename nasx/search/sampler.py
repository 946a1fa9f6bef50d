"""The default Optuna sampler: the candidate that is expected to add the most to the front.

A trial's values are its quality, then its cost if there is a second objective. One that has no
values yet, or never will, can still give what is known of them in the user attribute KNOWN.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState
from scipy.special import ndtr

from nasx.metrics.pareto import front
from nasx.search.encoding import Encoded, Floats
from nasx.search.gp import Process, ScoreProcess

ROW, KNOWN = "row", "known"  # user attributes: a trial's row of the offer, and (quality, cost)
_OPENING = 4  # trials before there is enough to predict from
_PROJECTION_ERROR = 0.03  # of a stopped trial's final quality
_SHORTLIST = 400
_PAIRS = 1_000_000  # candidates times trials, at most, for one suggestion
_UNTRIED = 5  # on the gain of a choice's first trial, which also informs all later ones
_WIDENING = (22, 28), (1.0, 1.7)  # trials, and the factor on the deviations


class Exhausted(Exception):
    """No candidate is left."""


@dataclass(frozen=True)
class Offer:
    """Every candidate that is known, tried or not. Arrays have a row each."""

    encoded: Encoded
    open: NDArray[np.bool_]  # untried and, as far as is known, within every limit
    seconds: Floats | None = None  # to train
    log_costs: Floats | None = None  # as expected without a trial
    worst_cost: float | None = None  # anything dearer is of no use
    first: Sequence[int] = ()  # rows to open with
    confirm: Callable[[int], bool] = lambda _: True  # a closer look at the limits, for one row


class _Seen(NamedTuple):
    rows: NDArray[np.int64]
    qualities: Floats  # NaN where unknown
    log_costs: Floats  # likewise
    finished: NDArray[np.bool_]
    running: NDArray[np.bool_]


class PoolSampler(BaseSampler):
    """Takes whole points from an offer, in its order. `values(row)` are a row's parameters."""

    def __init__(self, offer: Callable[[], Offer], values: Callable[[int], dict[str, Any]]) -> None:
        self._offer, self._values = offer, values
        self._chosen = -1, -1  # trial and row

    def row_of(self, study: Study, number: int) -> int:
        if self._chosen[0] != number:
            offer = self._offer()
            ranked = self._rank(offer, study) if offer.open.any() else ()
            row = next((int(row) for row in ranked if offer.confirm(int(row))), None)
            if row is None:
                raise Exhausted
            self._chosen = number, row
        return self._chosen[1]

    def infer_relative_search_space(self, *_: Any) -> dict[str, BaseDistribution]:
        return {}  # which axes apply depends on the point

    def sample_relative(self, *_: Any) -> dict[str, Any]:
        return {}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: object
    ) -> Any:
        return self._values(self.row_of(study, trial.number))[param_name]

    def _rank(self, offer: Offer, study: Study) -> Sequence[int] | NDArray[np.intp]:
        return np.flatnonzero(offer.open)


class FrontSampler(PoolSampler):
    def __init__(
        self, offer: Callable[[], Offer], values: Callable[[int], dict[str, Any]], seed: int
    ) -> None:
        super().__init__(offer, values)
        self._rng = np.random.default_rng(seed)
        self._quality, self._cost = ScoreProcess(), Process(0.003, 0.1)

    def _rank(self, offer: Offer, study: Study) -> NDArray[np.intp]:
        seen, rows = _seen(study), np.flatnonzero(offer.open)
        first = np.array([row for row in offer.first if offer.open[row]], int)
        return np.append(first, self._by_gain(offer, study, seen, rows))

    def _by_gain(
        self, offer: Offer, study: Study, seen: _Seen, rows: NDArray[np.intp]
    ) -> NDArray[np.intp]:
        scored, spare = ~np.isnan(seen.qualities), rows[:0]
        if scored.sum() < _OPENING or np.isnan(seen.log_costs).all():
            return self._opening(offer, rows, seen.rows)
        if len(rows) > (most := _PAIRS // len(seen.rows)):  # another part is weighed each time
            rows, spare = np.split(self._rng.permutation(rows), [most])
        traded = len(study.directions) > 1
        # With one objective all cost the same, and the gain is the expected improvement.
        costs = self._costs(offer, seen, rows) if traded else np.zeros(len(offer.open))
        x = offer.encoded
        unsure = np.where(seen.finished, 0, _PROJECTION_ERROR)
        model = self._quality.fit(x[seen.rows[scored]], seen.qualities[scored], unsure[scored])
        # Running trials are taken to end as expected, and finished ones to be as good as the model
        # thinks: a lucky seed should not close off its part of the front.
        believed = model.mean(x[seen.rows])
        if seen.running.any():
            assumed = scored | seen.running
            values = np.where(scored, seen.qualities, believed)[assumed]
            model.fit(x[seen.rows[assumed]], values, (unsure * scored)[assumed])
        counts = seen.finished | seen.running
        points = list(zip(costs[seen.rows][counts], believed[counts], strict=True))
        expected = model.mean(x[rows])
        reference = (
            np.log(offer.worst_cost)
            if offer.worst_cost
            else costs[[*rows, *seen.rows]].max() + 0.1,
            max(min(expected.min(), believed.min()), 0),
        )
        effort = np.ones(len(x)) if offer.seconds is None else np.sqrt(offer.seconds)

        def worth(rows: NDArray[np.intp], quality: tuple[Floats, Any], doubt: Any) -> Floats:
            return expected_gain(points, (costs[rows], doubt), quality, reference) / effort[rows]

        # The deviation is the dear part, so after many trials only a shortlist gets its own.
        rough = np.argsort(-worth(rows, (expected, 0.2 * believed.std() + 1e-6), 0.1))
        size = max(_SHORTLIST, 300_000 // len(seen.rows))
        short, rest = rows[rough[:size]], rows[rough[size:]]
        doubt = self._cost.predict(x[short])[1] if traded else 1e-6
        means, deviations = model.predict(x[short])
        # Fitted to trials that crowd along the front, the models grow too sure of the rest.
        widening = np.interp(scored.sum(), *_WIDENING)
        gains = worth(short, (means, widening * deviations), widening * doubt)
        if scored.sum() >= 2 * _OPENING:
            choices = x.levels[:, x.unordered]
            gains[choices[short][:, ~choices[seen.rows].any(0)].any(1)] *= _UNTRIED
        return np.concatenate([short[np.argsort(-gains)], rest, spare])

    def _costs(self, offer: Offer, seen: _Seen, wanted: NDArray[np.intp]) -> Floats:
        """Log costs by row. Those that are neither wanted nor tried keep their prior."""
        prior = np.zeros(len(offer.open)) if offer.log_costs is None else offer.log_costs
        timed = ~np.isnan(seen.log_costs)
        rows, measured = seen.rows[timed], seen.log_costs[timed]
        self._cost.fit(offer.encoded[rows], measured - prior[rows])
        costs, wanted = prior.copy(), np.union1d(wanted, seen.rows)
        costs[wanted] += self._cost.mean(offer.encoded[wanted])
        costs[rows] = measured
        return costs

    def _opening(
        self, offer: Offer, rows: NDArray[np.intp], tried: NDArray[np.int64]
    ) -> NDArray[np.intp]:
        """Points far from those tried, with the dearer half left for when more is known."""
        places, rows = offer.encoded.places, self._rng.permutation(rows)
        apart = np.zeros(len(rows))
        if len(tried):
            nearest = np.min([np.abs(places[rows] - places[row]) for row in tried[-50:]], 0)
            apart = np.sqrt(nearest).sum(1)
        if offer.seconds is not None:
            apart -= 1e3 * (offer.seconds[rows] > np.median(offer.seconds[rows]))
        return rows[np.argsort(-apart, kind="stable")]


def _seen(study: Study) -> _Seen:
    trials = [t for t in study.get_trials(deepcopy=False) if ROW in t.user_attrs]
    known = [t.user_attrs.get(KNOWN) or [*(t.values or [None]), 1.0][:2] for t in trials]
    qualities, costs = np.array(known, float).reshape(-1, 2).T
    return _Seen(
        np.array([trial.user_attrs[ROW] for trial in trials], int),
        qualities,
        np.log(costs),
        np.array([trial.state == TrialState.COMPLETE for trial in trials], bool),
        np.array([not trial.state.is_finished() for trial in trials], bool),
    )


def _excess(mean: Any, deviation: Any) -> Floats:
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
    widths = np.diff(_excess(ends - costs[0], costs[1]), axis=0, prepend=0)
    return np.asarray((widths * _excess(qualities[0] - heights, qualities[1])).sum(0))
