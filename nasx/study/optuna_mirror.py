"""The Optuna study on disk, kept in step with the trials' own files."""

import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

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
from nasx.study.settings import StudySettings
from nasx.study.trial import Status, Trial
from nasx.study.view import COSTS, own_cost

DIRECTIONS = StudyDirection.MAXIMIZE, StudyDirection.MINIMIZE
_NAME = "nasx"  # not the folder's name, which may change
_COST_NAMES = {
    "latency": "latency_ms",
    "params": "parameters_millions",
    "flops": "gflops",
    "size": "size_mb",
    "energy": "energy_mj",
}
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_ERROR", "SQLITE_NOTADB")
_REOPEN = (
    "UPDATE trials SET state = 'WAITING' WHERE trial_id = :id",
    "DELETE FROM trial_values WHERE trial_id = :id",
)


def optuna_state(trial: Trial, settings: StudySettings) -> TrialState:
    """A trial's status in Optuna's terms."""
    if trial.in_progress:
        return TrialState.RUNNING
    if trial.resumable or trial.untimed:
        return TrialState.WAITING
    if trial.complete:
        known = COSTS[own_cost(settings)].of(trial)
        return TrialState.COMPLETE if known else TrialState.FAIL
    return TrialState.FAIL if trial.status is Status.FAILED else TrialState.PRUNED


class OptunaMirror:
    """The study's optuna.db, for Optuna's dashboard. It can always be made again."""

    def __init__(self, study: Study, settings: StudySettings, trials: list[Trial]) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._file, self._settings = study.folder / "optuna.db", settings
        self._objectives: list[str] = [settings.metric]
        if settings.objective in _COST_NAMES:
            is_predicted = settings.objective == "latency" and settings.device.predicted
            self._objectives.append("predicted_" * is_predicted + _COST_NAMES[settings.objective])
        self.damaged_files = [self._file] if _is_damaged(self._file) else []
        if self.damaged_files or not self._file.exists():
            self._create_database()
        with self._writing():
            self._storage = _storage(self._file)
            # The names change when a study of predictions goes on with a real board.
            opened = optuna.load_study(study_name=_NAME, storage=self._storage)
            with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
                opened.set_metric_names(self._objectives)
            self._id = self._storage.get_study_id_from_name(_NAME)
            stored = self._storage.get_all_trials(self._id, deepcopy=False)
            self._ids = {t.number: t._trial_id for t in stored}
            self._told = {t.number: (t.state, t.values) for t in stored}
            # A trial whose record is damaged keeps its number, and so its folder.
            self.next_number = max(len(stored), max(study.trial_numbers(), default=-1) + 1)
            known = {trial.trial: trial for trial in trials}
            for number in range(len(stored), self.next_number):
                self._create(known[number].params if number in known else {})
            for number in self._ids.keys() - known.keys():
                self._set(number, TrialState.FAIL, None)

    def tell(self, trial: Trial, *, replaced: bool = False) -> None:
        """A baseline whose file was `replaced` counts as pruned, which keeps it off the front."""
        with self._writing():
            if trial.trial == self.next_number:
                self._create(trial.params)
                self.next_number += 1
            state = TrialState.PRUNED if replaced else optuna_state(trial, self._settings)
            values = None
            if state == TrialState.COMPLETE:
                cost = COSTS[own_cost(self._settings)].of(trial) or 0
                values = [trial.score(self._settings.metric), cost][: len(self._objectives)]
            note = state.is_finished() and (trial.name or trial.reason)
            self._set(trial.trial, state, values, **{trial.role: note} if note else {})

    def close(self) -> None:
        self._storage.engine.dispose()

    def _create_database(self) -> None:
        # It is made aside, since a kill between its tables would leave a file that cannot open.
        with replacing(self._file) as scratch, self._writing():
            storage = _storage(scratch)
            directions = DIRECTIONS[: len(self._objectives)]
            optuna.create_study(storage=storage, study_name=_NAME, directions=directions)
            storage.engine.dispose()

    def _create(self, params: Params) -> None:
        axes = self._settings.space.vary
        template = optuna.trial.create_trial(
            state=TrialState.WAITING,
            params=params,
            distributions={name: _distribution(axes[name]) for name in params},
        )
        own = self._storage.create_new_trial(self._id, template)
        number = self._storage.get_trial_number_from_id(own)
        self._ids[number], self._told[number] = own, (TrialState.WAITING, None)

    def _set(
        self, number: int, state: TrialState, values: list[float] | None, **notes: str
    ) -> None:
        own = self._ids[number]
        if self._told[number] == (state, values):
            return
        if self._told[number][0].is_finished():
            # Optuna has no way to change a finished trial, but a model is timed again.
            with self._storage.engine.begin() as database:
                for statement in _REOPEN:
                    database.execute(sqlalchemy.text(statement), {"id": own})
        for name, note in notes.items():
            self._storage.set_trial_user_attr(own, name, note)
        self._storage.set_trial_state_values(own, state, values)
        self._told[number] = state, values

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (StorageInternalError, sqlalchemy.exc.DatabaseError) as error:
            cause = getattr(error.__cause__ or error, "orig", error.__cause__)
            raise NasxError(
                f"Cannot write {self._file}: {cause}. The trials are intact. If the disk is full, "
                "free some space, and search again with --study."
            ) from error


def _is_damaged(file: Path) -> bool:
    """A database that is only locked, or on a full disk, is not damaged."""
    if not file.exists():
        return False
    try:
        with closing(sqlite3.connect(file)) as database:
            names = database.execute("SELECT study_name FROM studies").fetchall()
            (verdict,) = database.execute("PRAGMA quick_check").fetchone()
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorname in _DAMAGE
    return (_NAME,) not in names or verdict != "ok"


def _storage(file: Path) -> optuna.storages.RDBStorage:
    url = sqlalchemy.URL.create("sqlite", database=str(file.resolve())).render_as_string()
    return optuna.storages.RDBStorage(url, engine_kwargs={"connect_args": {"timeout": 60}})


def _distribution(axis: Axis) -> BaseDistribution:
    if axis.choices:
        return CategoricalDistribution(axis.choices)
    assert axis.low is not None and axis.high is not None
    if isinstance(axis.low, int) and isinstance(axis.step, int):
        return IntDistribution(axis.low, int(axis.high), log=axis.log)
    return FloatDistribution(axis.low, axis.high, log=axis.log)
