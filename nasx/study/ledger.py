"""A running search's trials: in memory, and written through to the study."""

import shutil
import threading
from collections import defaultdict
from typing import Any

from nasx.common.files import write_bytes
from nasx.devices.records import Measurement
from nasx.spec.trained import CHECKPOINT, LAST
from nasx.study.folder import Study
from nasx.study.mirror import OptunaStudy
from nasx.study.records import StudySettings, Trial


class Ledger:
    """One thread writes trials. Measurements may come from another."""

    def __init__(self, study: Study, settings: StudySettings) -> None:
        self.study, self._device = study, settings.device
        study.remove_scratch()
        self._latest = study.latest(study.measurements(), self._device)
        self._trials: dict[int, Trial] = {}
        self._by_graph: dict[str | None, set[int]] = defaultdict(set)
        self._lock = threading.Lock()
        self._changed: set[int] = set()
        for trial in study.stored_trials():
            self._keep(trial)
            self._drop_spare_files(trial)
        self._optuna = OptunaStudy(study, settings, self.trials)

    @property
    def trials(self) -> list[Trial]:
        return list(self._trials.values())

    def __getitem__(self, number: int) -> Trial:
        return self._trials[number]

    def add(self, files: dict[str, bytes], **fields: Any) -> Trial:
        trial = Trial(trial=self._optuna.next_number, **{"state": "running", **fields})
        # A kill may have left files here that no trial owns.
        shutil.rmtree(self.study.trial_folder(trial.trial), ignore_errors=True)
        self.write_files(trial.trial, files)
        return self._save(trial)

    def update(self, number: int, **changes: object) -> Trial:
        return self._save(self[number].model_copy(update=changes))

    def write_files(self, number: int, files: dict[str, bytes]) -> None:
        for name, data in files.items():
            write_bytes(self.study.trial_folder(number) / name, data)

    def add_measurement(self, graph: str, measurement: Measurement) -> None:
        with self._lock:
            self.study.add_measurement(graph, self._device, measurement)
            self._latest[graph] = measurement
            for number in self._by_graph[graph]:
                self._trials[number] = self[number].measured(measurement)
                self._changed.add(number)

    def news(self) -> list[Trial]:
        """The trials that changed since the last call."""
        with self._lock:
            changed, self._changed = [self[number] for number in sorted(self._changed)], set()
        for trial in changed:
            self._optuna.tell(trial)
        return changed

    def close(self) -> None:
        self._optuna.close()

    def _save(self, trial: Trial) -> Trial:
        self.study.save_trial(trial)
        self._keep(trial)
        self._drop_spare_files(trial)
        if trial.trial == self._optuna.next_number:
            self._optuna.tell(trial)
        return self[trial.trial]

    def _keep(self, trial: Trial) -> None:
        with self._lock:
            self._trials[trial.trial] = trial.measured(self._latest.get(trial.graph or ""))
            self._by_graph[trial.graph].add(trial.trial)
            self._changed.add(trial.trial)

    def _drop_spare_files(self, trial: Trial) -> None:
        """Only after the record says that the trial has ended, so that a kill loses nothing."""
        if not trial.unfinished:
            for name in [CHECKPOINT] + [LAST, "model.json"] * (not trial.trained):
                (self.study.trial_folder(trial.trial) / name).unlink(missing_ok=True)
