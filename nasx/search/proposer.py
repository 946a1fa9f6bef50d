"""Ask and tell, with any sampler, for searches and for replays.

Its Optuna study lives in memory, so that a suggestion never waits for a database.
"""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np
import optuna
from optuna.trial import Trial, TrialState

from nasx.common.errors import NasxError, suggest
from nasx.search.encoding import Encoded, ordered
from nasx.search.options import SAMPLERS
from nasx.search.sampler import KNOWN, ROW, Exhausted, FrontSampler, Offer, PoolSampler
from nasx.spec.axis import Axis, Params, Value
from nasx.study.mirror import DIRECTIONS

_STOCK = {
    "random": "RandomSampler",
    "tpe": "TPESampler",
    "nsga2": "NSGAIISampler",
    "gp": "GPSampler",
}


class Source(Protocol):
    """Where the candidates come from."""

    @property
    def params(self) -> list[Params]: ...

    def offer(self) -> Offer: ...

    def accept(self, params: Params) -> int | None:
        """The row for a point that one of Optuna's own samplers wants, if it may be tried."""


class Proposer:
    def __init__(
        self, axes: Mapping[str, Axis], source: Source, sampler: str, seed: int, traded: bool = True
    ) -> None:
        if sampler not in SAMPLERS:
            raise NasxError(f"There is no sampler '{sampler}'. {suggest(sampler, SAMPLERS)}")
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._axes, self._source, self._traded = axes, source, traded
        self._open: dict[int, Trial] = {}  # by row
        self._study = optuna.create_study(
            directions=DIRECTIONS[: 1 + traded],
            sampler=self._sampler(sampler, seed, source.offer),
        )

    def ask(self) -> int | None:
        """The next row. A point that may not be tried gives way to the nearest that may."""
        trial, sampler = self._study.ask(), self._study.sampler
        try:
            params = self._suggest(trial)
            if isinstance(sampler, PoolSampler):
                row = sampler.row_of(self._study, trial.number)
            elif (accepted := self._source.accept(params)) is not None:
                row = accepted
            else:
                row = self._nearest(params)
                self._study.tell(trial, state=TrialState.FAIL)  # its results are another point's
                self.recall(row)
                return row
        except Exhausted:
            self._study.tell(trial, state=TrialState.FAIL)
            return None
        return self._opened(trial, row)

    def recall(self, row: int) -> None:
        """Take in a trial that an earlier run began, as if it had been asked for."""
        self._study.enqueue_trial(self._values(row))
        trial = self._study.ask()
        self._suggest(trial)
        if isinstance(sampler := self._study.sampler, optuna.samplers.NSGAIISampler):
            sampler.get_trial_generation(self._study, self._study.get_trials(deepcopy=False)[-1])
        self._opened(trial, row)

    def tell(self, row: int, quality: float | None, cost: float | None, state: TrialState) -> None:
        """What is known so far. A state other than RUNNING ends the trial."""
        if not (trial := self._open.get(row)):
            return
        trial.set_user_attr(KNOWN, (quality, cost if self._traded else 1.0))
        if state.is_finished():
            values: Any = [quality, cost][: 1 + self._traded]
            self._study.tell(trial, values if state == TrialState.COMPLETE else None, state)
            del self._open[row]

    def _sampler(self, name: str, seed: int, offer: Callable[[], Offer]) -> Any:
        if name in _STOCK:
            with warnings.catch_warnings(action="ignore"):
                return getattr(optuna.samplers, _STOCK[name])(seed=seed)
        if name == "grid":
            return PoolSampler(offer, self._values)
        return FrontSampler(offer, self._values, seed)

    def _opened(self, trial: Trial, row: int) -> int:
        trial.set_user_attr(ROW, row)
        trial.set_user_attr(KNOWN, (None, None))
        self._open[row] = trial
        return row

    def _values(self, row: int) -> dict[str, Value]:
        """A row as Optuna sees it. Listed numbers go by their rank, so that they keep an order."""
        return {
            name: ranks.index(value) if (ranks := _ranks(self._axes[name])) else value
            for name, value in self._source.params[row].items()
        }

    def _suggest(self, trial: Trial) -> Params:
        params: Params = {}
        for name, whole in self._axes.items():
            if not whole.applies(params):
                continue
            axis = whole.given(params)
            if ranks := _ranks(axis):
                params[name] = ranks[trial.suggest_int(name, 0, len(ranks) - 1)]
            elif axis.choices:
                params[name] = trial.suggest_categorical(name, axis.choices)
            else:
                assert axis.low is not None and axis.high is not None
                value = trial.suggest_float(name, axis.low, axis.high, log=axis.log)
                params[name] = axis.at(axis.share(value))
        return params

    def _nearest(self, params: Params) -> int:
        offer, wanted = self._source.offer(), Encoded.of(self._axes, [params])
        count = wanted.lines.shape[1]
        apart = np.square(offer.encoded.lines[:, :count] - wanted.lines).sum(1)
        apart += np.abs(offer.encoded.levels - wanted.levels)[:, wanted.unordered].sum(1) / 2
        for row in np.argsort(apart, kind="stable").tolist():
            if offer.open[row] and offer.confirm(row):
                return int(row)
        raise Exhausted


def _ranks(axis: Axis) -> list[Any]:
    choices: Any = axis.choices
    return sorted(choices) if choices and ordered(axis) else []
