"""nasx's own samplers. The default takes the candidate that should add the most to the goal."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from optuna.trial import TrialState

from nasx.search.sampling.interface import Observation, Offer, Preference, Rows
from nasx.surrogate.encoding import Floats
from nasx.surrogate.gaussian_process import GaussianProcess, ScoreProcess

_OPENING = 4  # trials before there is enough to predict from
_OPENING_WITH_LIMIT = 2  # Points that are far apart mostly miss a cost limit.
_SHORTLIST = 400
_PAIRS = 1_000_000  # candidates times trials, at most, for one suggestion
_UNTRIED = 5  # the factor on the gain of a choice's first trial, which also informs later ones
_WIDENING = (22, 28), (1.0, 1.7)  # numbers of trials, and the factor on the deviations at each


class InOrderSampler:
    """Takes the candidates as they come."""

    def prefer(self, offer: Offer, history: Sequence[Observation]) -> Preference:
        return Preference(np.flatnonzero(offer.allowed))


class _Tried(NamedTuple):
    """The history as arrays."""

    rows: Rows
    scores: Floats  # NaN where unknown
    log_costs: Floats  # NaN where unknown
    finished: NDArray[np.bool_]
    running: NDArray[np.bool_]

    @classmethod
    def of(cls, history: Sequence[Observation], traded: bool) -> Self:
        costs = [each.cost if traded else 1.0 for each in history]
        return cls(
            np.array([each.row for each in history], int),
            np.array([each.outlook or each.score for each in history], float),
            np.log(np.array(costs, float)),
            np.array([each.state == TrialState.COMPLETE for each in history], bool),
            np.array([not each.state.is_finished() for each in history], bool),
        )

    @property
    def scored(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.scores)


class HypervolumeSampler:
    """Ranks by the expected gain in hypervolume, over the square root of the training time.

    With one objective all candidates cost the same, and the gain is the expected improvement.
    """

    def __init__(self, seed: int, traded: bool) -> None:
        self._rng, self._traded = np.random.default_rng(seed), traded
        self._score_model, self._cost_model = ScoreProcess(), GaussianProcess(0.003, 0.1)

    def prefer(self, offer: Offer, history: Sequence[Observation]) -> Preference:
        tried = _Tried.of(history, self._traded)
        rows = np.flatnonzero(offer.allowed)
        first = np.array([row for row in offer.first if offer.allowed[row]], int)
        if tried.scored.sum() < _opening_trials(offer) or np.isnan(tried.log_costs).all():
            return Preference(np.append(first, self._by_distance(offer, rows, tried.rows)))
        unweighed = rows[:0]
        most = _PAIRS // len(tried.rows)
        if len(rows) > most:
            # In a long search, another part of the pool is weighed each time.
            rows, unweighed = np.split(self._rng.permutation(rows), [most])
        return Preference(np.concatenate([first, self._by_gain(offer, tried, rows), unweighed]))

    def _by_distance(self, offer: Offer, rows: Rows, tried: Rows) -> Rows:
        """Points far from those tried, with the dearer half left for when more is known."""
        places, rows = offer.encoded.places, self._rng.permutation(rows)
        apart = np.zeros(len(rows))
        if len(tried):
            nearest = np.min([np.abs(places[rows] - places[row]) for row in tried[-50:]], 0)
            apart = np.sqrt(nearest).sum(1)
        if offer.seconds is not None:
            apart -= 1e3 * (offer.seconds[rows] > np.median(offer.seconds[rows]))
        return rows[np.argsort(-apart, kind="stable")]

    def _by_gain(self, offer: Offer, tried: _Tried, rows: Rows) -> Rows:
        encoded = offer.encoded
        log_costs = self._log_costs(offer, tried, rows) if self._traded else np.zeros(len(encoded))
        believed = self._believed_scores(offer, tried)
        on_record = tried.finished | tried.running
        points = list(zip(log_costs[tried.rows][on_record], believed[on_record], strict=True))
        expected = self._score_model.mean(encoded[rows])
        known = log_costs[[*rows, *tried.rows]]
        bounds = (known.min() - 10, known.max() + 0.1), max(min(expected.min(), believed.min()), 0)
        effort = np.ones(len(encoded)) if offer.seconds is None else np.sqrt(offer.seconds)

        # A deviation is dear to compute, so a rough one for all picks those that get their own.
        rough_scores = expected, 0.2 * believed.std() + 1e-6
        rough_gains = offer.goal.gains(points, (log_costs[rows], 0.1), rough_scores, *bounds)
        order = np.argsort(-(rough_gains / effort[rows]))
        size = max(_SHORTLIST, 300_000 // len(tried.rows))
        shortlist, rest = rows[order[:size]], rows[order[size:]]

        # Fitted to trials that crowd along the front, the models grow too sure of the rest.
        widening = np.interp(tried.scored.sum(), *_WIDENING)
        cost_doubt = self._cost_model.predict(encoded[shortlist])[1] if self._traded else 1e-6
        means, deviations = self._score_model.predict(encoded[shortlist])
        costs = log_costs[shortlist], widening * cost_doubt
        gains = offer.goal.gains(points, costs, (means, widening * deviations), *bounds)
        gains /= effort[shortlist]
        if tried.scored.sum() >= 2 * _opening_trials(offer):
            choices = encoded.levels[:, encoded.unordered]
            untried_choices = ~choices[tried.rows].any(0)
            gains[choices[shortlist][:, untried_choices].any(1)] *= _UNTRIED
        return np.concatenate([shortlist[np.argsort(-gains)], rest])

    def _believed_scores(self, offer: Offer, tried: _Tried) -> Floats:
        """Fit the score model, and give its opinion of each trial.

        A finished trial counts as good as the model thinks it is, so that a lucky seed does not
        close off its part of the front. A running one is assumed to end as predicted.
        """
        encoded, scored = offer.encoded[tried.rows], tried.scored
        self._score_model.fit(encoded[scored], tried.scores[scored])
        believed = self._score_model.mean(encoded)
        if tried.running.any():
            assumed = scored | tried.running
            scores = np.where(scored, tried.scores, believed)
            self._score_model.fit(encoded[assumed], scores[assumed])
        return believed

    def _log_costs(self, offer: Offer, tried: _Tried, wanted: Rows) -> Floats:
        """By row. Those that are neither wanted nor tried keep the offer's own estimate."""
        prior = np.zeros(len(offer.allowed)) if offer.log_costs is None else offer.log_costs
        timed = ~np.isnan(tried.log_costs)
        rows, measured = tried.rows[timed], tried.log_costs[timed]
        self._cost_model.fit(offer.encoded[rows], measured - prior[rows])
        log_costs, wanted = prior.copy(), np.union1d(wanted, tried.rows)
        log_costs[wanted] += self._cost_model.mean(offer.encoded[wanted])
        log_costs[rows] = measured
        return log_costs


def _opening_trials(offer: Offer) -> int:
    return _OPENING_WITH_LIMIT if offer.goal.most_cost else _OPENING
