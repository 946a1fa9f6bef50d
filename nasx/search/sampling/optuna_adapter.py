"""Optuna's own samplers, behind the interface that the search uses.

Their Optuna study lives in memory, so that a suggestion never waits for a database.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import optuna
from optuna.samplers import BaseSampler
from optuna.trial import TrialState

from nasx.search.sampling.interface import Observation, Offer, Preference, Rows
from nasx.spec.axis import Axis, Params, Value
from nasx.study.optuna_mirror import DIRECTIONS
from nasx.surrogate.encoding import Encoded, ordered


class _Study(optuna.Study):
    """A study that a sampler can stop. Optuna's own allows that only inside `optimize`."""

    stopped = False

    def stop(self) -> None:
        self.stopped = True


class OptunaHistory(ABC):
    """An Optuna study that is kept in step with the search's history."""

    def __init__(self, sampler: BaseSampler, axes: Mapping[str, Axis], traded: bool) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._axes = axes
        self._objectives = 2 if traded else 1
        storage = optuna.storages.InMemoryStorage()
        storage.create_new_study(DIRECTIONS[: self._objectives], "nasx")
        self._study = _Study("nasx", storage, sampler)
        self._unfinished: dict[int, optuna.Trial] = {}  # by place in the history
        self._known = 0  # how much of the history has a trial in Optuna's study

    def _follow(self, history: Sequence[Observation]) -> None:
        """Tell Optuna what was tried without its asking, and what has ended."""
        for place in range(self._known, len(history)):
            if place not in self._unfinished:
                self._unfinished[place] = self._enqueue(history[place].params)
        self._known = len(history)
        for place in [place for place in self._unfinished if history[place].state.is_finished()]:
            self._tell(self._unfinished.pop(place), history[place])

    def _tell(self, trial: optuna.Trial, ended: Observation) -> None:
        values: Any = None
        if ended.state == TrialState.COMPLETE:
            values = [ended.score, ended.cost][: self._objectives]
        self._study.tell(trial, values, ended.state)

    def _enqueue(self, params: Params) -> optuna.Trial:
        """A trial with these values, as if Optuna had asked for it."""
        self._study.enqueue_trial({name: self._as_seen(name, params[name]) for name in params})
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
            if whole.applies(params):
                params[name] = self._suggest_value(trial, name, whole.given(params))
        return params

    @abstractmethod
    def _suggest_value(self, trial: optuna.Trial, name: str, axis: Axis) -> Value:
        """Ask for a value on this axis."""

    def _as_seen(self, name: str, value: Value) -> Value:
        """An axis's value as Optuna sees it."""
        return value


class OptunaSampler(OptunaHistory):
    """Proposes the point that Optuna asks for, and after it the candidates nearest to that."""

    def __init__(self, class_name: str, axes: Mapping[str, Axis], seed: int, traded: bool) -> None:
        with warnings.catch_warnings(action="ignore"):
            sampler = getattr(optuna.samplers, class_name)(seed=seed)
        super().__init__(sampler, axes, traded)
        self._asked: tuple[optuna.Trial, Params] | None = None  # not known to be tried yet

    def prefer(self, offer: Offer, history: Sequence[Observation]) -> Preference:
        if self._asked:
            self._settle(*self._asked, history)
        self._follow(history)
        trial = self._study.ask()
        point = self._suggest(trial)
        self._asked = trial, point
        return Preference(self._by_nearness(offer, point), point)

    def _settle(self, trial: optuna.Trial, point: Params, history: Sequence[Observation]) -> None:
        """What was really tried need not be what Optuna asked for."""
        new = range(self._known, len(history))
        place = next((place for place in new if history[place].params == point), None)
        if place is None:
            self._study.tell(trial, state=TrialState.FAIL)
        else:
            self._unfinished[place] = trial

    def _suggest_value(self, trial: optuna.Trial, name: str, axis: Axis) -> Value:
        ranked: list[Value] = _ranked_choices(axis)
        if ranked:
            return ranked[trial.suggest_int(name, 0, len(ranked) - 1)]
        if axis.choices:
            return trial.suggest_categorical(name, axis.choices)
        assert axis.low is not None and axis.high is not None
        return axis.at(axis.share(trial.suggest_float(name, axis.low, axis.high, log=axis.log)))

    def _as_seen(self, name: str, value: Value) -> Value:
        ranked = _ranked_choices(self._axes[name])
        return ranked.index(value) if ranked else value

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
