"""The Optuna study, kept in step with the trials' own files."""

import warnings

import optuna
import sqlalchemy
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.exceptions import ExperimentalWarning
from optuna.trial import TrialState

from nasx.spec.space import Axis, Params, Space
from nasx.study.folder import Study
from nasx.study.records import Trial

_ENDED = {"failed": TrialState.FAIL, "stopped": TrialState.PRUNED, "over_budget": TrialState.PRUNED}


class OptunaStudy:
    def __init__(self, study: Study, space: Space) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        url = sqlalchemy.URL.create("sqlite", database=str(study.folder.resolve() / "optuna.db"))
        self._space = space
        self._study = optuna.create_study(
            storage=url.render_as_string(),
            study_name="nasx",  # not the folder's name, which may change
            directions=["maximize", "minimize"],
            sampler=optuna.samplers.RandomSampler(),  # never asked: every trial's values are given
            load_if_exists=True,
        )
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            self._study.set_metric_names(["ap", "latency_ms"])

    def ask(self, params: Params) -> int:
        self._study.enqueue_trial(params)
        return self._study.ask({n: _distribution(self._space.vary[n]) for n in params}).number

    def tell(self, trials: list[Trial]) -> None:
        """Close every open Optuna trial whose outcome is now known."""
        known = {trial.trial: trial for trial in trials}
        for frozen in self._study.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
            trial = known.get(frozen.number)
            if trial is None or trial.state in _ENDED:
                state = _ENDED[trial.state] if trial else TrialState.FAIL
                self._study.tell(frozen.number, state=state)
            elif trial.state == "complete" and trial.ap is not None and trial.latency_ms:
                self._study.tell(frozen.number, [trial.ap, trial.latency_ms])


def _distribution(axis: Axis) -> BaseDistribution:
    if axis.choices:
        return CategoricalDistribution(axis.choices)
    assert axis.low is not None and axis.high is not None
    if isinstance(axis.low, int) and isinstance(axis.step, int):
        return IntDistribution(axis.low, int(axis.high), log=axis.log)
    return FloatDistribution(axis.low, axis.high, log=axis.log)
