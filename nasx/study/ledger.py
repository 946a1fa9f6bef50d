"""A running search's trials: in memory, and written through to the study."""

import logging

from nasx.artifacts.trained import CHECKPOINT
from nasx.devices.records import Measurement
from nasx.study.folder import Study
from nasx.study.measurements import current_by_graph
from nasx.study.optuna_mirror import OptunaMirror
from nasx.study.removal import clear_trial
from nasx.study.settings import StudySettings
from nasx.study.trial import Baseline, Status, Trial
from nasx.study.view import StudyView

_log = logging.getLogger(__name__)


class Ledger:
    """Only the search's loop holds one. Everything else reads its `view`."""

    def __init__(self, study: Study, settings: StudySettings, mirror: OptunaMirror) -> None:
        self._study, self._settings, self._mirror = study, settings, mirror
        self._lines = study.measurements()
        self._current = current_by_graph(self._lines, settings.device)
        self._trials: dict[int, Trial] = {}
        self._view: StudyView | None = None
        study.remove_scratch()
        for trial in study.stored_trials():
            self._keep(trial)

    @property
    def view(self) -> StudyView:
        """It is the same object for as long as nothing changes."""
        if self._view is None:
            self._view = StudyView.of_search(self._settings, list(self._trials.values()))
        return self._view

    def __getitem__(self, number: int) -> Trial:
        return self._trials[number]

    def add(self, draft: Trial, files: dict[str, bytes]) -> Trial:
        """Give a new trial its number and its folder."""
        trial = draft.numbered(self._mirror.next_number)
        folder = self._study.trial_folder(trial.trial)
        # A kill may have left files here before their trial had a record.
        clear_trial(self._study, trial.trial)
        folder.write(files)
        _log.info("Trial %d is new: %s, %s", trial.trial, trial.origin, trial.params)
        self._study.save_trial(trial)
        return self._keep(trial)

    def put(self, trial: Trial) -> Trial:
        """Store a changed trial. A copy that was made from an outdated one is refused."""
        before = self[trial.trial]
        if trial.status is not before.status:
            before.check_transition(trial.status)
            _log.info("Trial %d goes from %s to %s", trial.trial, before.status, trial.status)
        self._study.save_trial(trial)
        return self._keep(trial)

    def has_checkpoint(self, number: int) -> bool:
        return (self._study.trial_folder(number).path / CHECKPOINT).exists()

    def write_files(self, number: int, files: dict[str, bytes]) -> None:
        self._study.trial_folder(number).write(files)

    def add_measurement(self, graph: str, measurement: Measurement) -> None:
        _log.info("Graph %s takes %.3f ms %s", graph, measurement.latency_ms, measurement.flags)
        device = self._settings.device
        self._lines.append(self._study.add_measurement(graph, device, measurement))
        self._current = current_by_graph(self._lines, device)
        for trial in self.view.trials:
            if trial.measurement != self._current.get(trial.graph or ""):
                self._keep(trial)

    def _keep(self, trial: Trial) -> Trial:
        """Take in a trial whose record is on the disk."""
        trial = trial.measured(self._current.get(trial.graph or ""))
        self._trials[trial.trial] = trial
        self._view = None
        # Files go only after the record says that they are spare, so that a kill loses nothing.
        if not (trial.in_progress or trial.resumable):
            folder = self._study.trial_folder(trial.trial)
            folder.remove_checkpoint()
            if trial.status is not Status.TRAINED:
                folder.remove_weights()
        self._mirror.tell(trial)
        if isinstance(trial.origin, Baseline):
            for other in self._trials.values():
                if other.name == trial.name and other.trial < trial.trial:
                    self._mirror.tell(other, replaced=True)
        return trial
