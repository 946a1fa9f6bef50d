"""Optuna's own samplers, behind the interface that the search uses.

Their Optuna study lives in memory, so that a suggestion never waits for a database.
"""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import optuna
from optuna.trial import TrialState

from nasx.search.sampling.interface import Observation, Offer, Preference, Rows
from nasx.spec.axis import Axis, Params
from nasx.study.optuna_mirror import DIRECTIONS
from nasx.surrogate.encoding import Encoded, ordered


class OptunaSampler:
    """Proposes the point that Optuna asks for, and after it the candidates nearest to that."""

    def __init__(self, class_name: str, axes: Mapping[str, Axis], seed: int, traded: bool) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            sampler = getattr(optuna.samplers, class_name)(seed=seed)
        self._axes = axes
        self._objectives = 2 if traded else 1
        self._study = optuna.create_study(
            directions=DIRECTIONS[: self._objectives], sampler=sampler
        )
        self._asked: tuple[optuna.Trial, Params] | None = None  # not known to be tried yet
        self._unfinished: dict[int, optuna.Trial] = {}  # by place in the history
        self._known = 0  # how much of the history has a trial in Optuna's study

    def prefer(self, offer: Offer, history: Sequence[Observation]) -> Preference:
        self._take_in_new(history)
        self._tell_finished(history)
        trial = self._study.ask()
        point = self._suggest(trial)
        self._asked = trial, point
        return Preference(self._by_nearness(offer, point), point)

    def _take_in_new(self, history: Sequence[Observation]) -> None:
        """Tell Optuna what was really tried, which need not be what it asked for."""
        new = dict(enumerate(history[self._known :], self._known))
        self._known = len(history)
        if self._asked:
            trial, point = self._asked
            place = next((place for place, each in new.items() if each.params == point), None)
            if place is None:
                self._study.tell(trial, state=TrialState.FAIL)
            else:
                self._unfinished[place] = trial
                del new[place]
        for place, observation in new.items():
            self._unfinished[place] = self._enqueue(observation.params)

    def _tell_finished(self, history: Sequence[Observation]) -> None:
        for place in [place for place in self._unfinished if history[place].state.is_finished()]:
            ended = history[place]
            values: Any = None
            if ended.state == TrialState.COMPLETE:
                values = [ended.score, ended.cost][: self._objectives]
            self._study.tell(self._unfinished.pop(place), values, ended.state)

    def _enqueue(self, params: Params) -> optuna.Trial:
        """A trial with these values, as if Optuna had asked for it."""
        values = {}
        for name, value in params.items():
            ranked = _ranked_choices(self._axes[name])
            values[name] = ranked.index(value) if ranked else value
        self._study.enqueue_trial(values)
        trial = self._study.ask()
        self._suggest(trial)
        sampler = self._study.sampler
        if isinstance(sampler, optuna.samplers.NSGAIISampler):
            # It breeds only from trials that it has put into a generation.
            sampler.get_trial_generation(self._study, self._study.get_trials(deepcopy=False)[-1])
        return trial

    def _suggest(self, trial: optuna.Trial) -> Params:
        params: Params = {}
        for name, whole in self._axes.items():
            if not whole.applies(params):
                continue
            axis = whole.given(params)
            ranked = _ranked_choices(axis)
            if ranked:
                params[name] = ranked[trial.suggest_int(name, 0, len(ranked) - 1)]
            elif axis.choices:
                params[name] = trial.suggest_categorical(name, axis.choices)
            else:
                assert axis.low is not None and axis.high is not None
                value = trial.suggest_float(name, axis.low, axis.high, log=axis.log)
                params[name] = axis.at(axis.share(value))
        return params

    def _by_nearness(self, offer: Offer, point: Params) -> Rows:
        wanted = Encoded.of(self._axes, [point])
        axis_lines = offer.encoded.lines[:, : wanted.lines.shape[1]]
        apart = np.square(axis_lines - wanted.lines).sum(1)
        apart += np.abs(offer.encoded.levels - wanted.levels)[:, wanted.unordered].sum(1) / 2
        rows = np.argsort(apart, kind="stable")
        return np.asarray(rows[offer.allowed[rows]])


def _ranked_choices(axis: Axis) -> list[Any]:
    """A list of numbers, sorted. Optuna sees them by rank, so that they keep their order."""
    choices: Any = axis.choices
    return sorted(choices) if choices and ordered(axis) else []
