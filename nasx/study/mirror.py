"""The Optuna study on disk, kept in step with the trials' own files."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import optuna
import sqlalchemy
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.exceptions import ExperimentalWarning, StorageInternalError
from optuna.study import StudyDirection
from optuna.trial import TrialState

from nasx.common.errors import NasxError
from nasx.common.files import replacing
from nasx.spec.axis import Axis, Params
from nasx.study.folder import Study
from nasx.study.records import StudySettings, Trial
from nasx.study.results import COSTS, own_cost

DIRECTIONS = StudyDirection.MAXIMIZE, StudyDirection.MINIMIZE
_NAME = "nasx"  # not the folder's name, which may change
_COST_NAMES = {
    "latency": "latency_ms",
    "params": "parameters_millions",
    "flops": "gflops",
    "size": "size_mb",
    "energy": "energy_mj",
}


def optuna_state(trial: Trial, settings: StudySettings) -> TrialState:
    if trial.state == "running":
        return TrialState.RUNNING
    if trial.resumable or trial.state == "untimed":
        return TrialState.WAITING
    if trial.state == "complete" and trial.role == "search":
        known = COSTS[own_cost(settings)].of(trial)
        return TrialState.COMPLETE if known else TrialState.FAIL
    # Baselines and finalists too, which must stay off Optuna's front.
    return TrialState.FAIL if trial.state == "failed" else TrialState.PRUNED


class OptunaStudy:
    def __init__(self, study: Study, settings: StudySettings, trials: list[Trial]) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._file, self._settings = study.folder.resolve() / "optuna.db", settings
        names = [settings.metric, _COST_NAMES.get(settings.objective, "")]
        self._objectives = 1 + bool(names[1])
        if not self._file.exists():
            # Made aside, since a kill between its tables would leave a file that cannot open.
            with replacing(self._file) as scratch, self._writing():
                storage = _storage(str(scratch))
                made = optuna.create_study(
                    storage=storage,
                    study_name=_NAME,
                    directions=DIRECTIONS[: self._objectives],
                )
                with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
                    made.set_metric_names(names[: self._objectives])
                storage.engine.dispose()
        with self._writing():
            self._storage = _storage(str(self._file))
            self._id = self._storage.get_study_id_from_name(_NAME)
            stored = self._storage.get_all_trials(self._id, deepcopy=False)
            self._open = {t.number: t._trial_id for t in stored if not t.state.is_finished()}
            known = {trial.trial: trial for trial in trials}
            for number in range(len(stored), max(known, default=-1) + 1):
                self._create(known[number].params if number in known else {})
            for number in self._open.keys() - known.keys():
                self._storage.set_trial_state_values(self._open.pop(number), TrialState.FAIL)
            self.next_number = max(len(stored), max(known, default=-1) + 1)
        for trial in trials:
            self.tell(trial)

    def tell(self, trial: Trial) -> None:
        """A finished Optuna trial cannot change, so later news of it is left out."""
        with self._writing():
            if trial.trial == self.next_number:
                self._create(trial.params)
                self.next_number += 1
            if trial.trial not in self._open:
                return
            own, state = self._open[trial.trial], optuna_state(trial, self._settings)
            values = None
            if state == TrialState.COMPLETE:
                cost = COSTS[own_cost(self._settings)].of(trial) or 0
                values = [trial.score(self._settings.metric), cost][: self._objectives]
            if state.is_finished():
                del self._open[trial.trial]
                if note := trial.name or trial.reason:
                    self._storage.set_trial_user_attr(own, trial.role, note)
            self._storage.set_trial_state_values(own, state, values)

    def close(self) -> None:
        self._storage.engine.dispose()

    def _create(self, params: Params) -> None:
        axes = self._settings.space.vary
        template = optuna.trial.create_trial(
            state=TrialState.WAITING,
            params=params,
            distributions={name: _distribution(axes[name]) for name in params},
        )
        own = self._storage.create_new_trial(self._id, template)
        self._open[self._storage.get_trial_number_from_id(own)] = own

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (StorageInternalError, sqlalchemy.exc.DatabaseError) as error:
            cause = getattr(error.__cause__ or error, "orig", error.__cause__)
            raise NasxError(
                f"Cannot write {self._file}: {cause}. The trials are intact. If the disk is full, "
                "free some space; if the file is damaged, delete it and it is made again."
            ) from error


def _storage(file: str) -> optuna.storages.RDBStorage:
    url = sqlalchemy.URL.create("sqlite", database=file).render_as_string()
    return optuna.storages.RDBStorage(url, engine_kwargs={"connect_args": {"timeout": 60}})


def _distribution(axis: Axis) -> BaseDistribution:
    if axis.choices:
        return CategoricalDistribution(axis.choices)
    assert axis.low is not None and axis.high is not None
    if isinstance(axis.low, int) and isinstance(axis.step, int):
        return IntDistribution(axis.low, int(axis.high), log=axis.log)
    return FloatDistribution(axis.low, axis.high, log=axis.log)
