"""The trainings in progress: a trial goes in, and events come out."""

import errno
import logging
import math
import os
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from nasx.common.errors import NasxError
from nasx.search import events
from nasx.search.executors.base import Executor
from nasx.search.executors.task import Done, EpochFigures, Failed, Fault, Files, Heartbeat, Lost
from nasx.search.parents import weights_to_start_from
from nasx.search.tasks.study_data import StudyData
from nasx.search.tasks.training import Train
from nasx.spec.space import SEED
from nasx.study.folder import Study
from nasx.study.trial import Stage, Trial
from nasx.study.view import StudyView

_log = logging.getLogger(__name__)

# A worker can die by no fault of its candidate, and a node nearly always does.
_WORKER_LOSSES, _NODE_LOSSES = 2, 6


class TrainingQueue:
    """Hands trials to an executor, and gives one another chance if its worker is lost."""

    def __init__(self, executor: Executor, study: Study, data: StudyData) -> None:
        self._executor, self._study, self._data = executor, study, data
        self._tasks: dict[int, Train] = {}  # by trial
        self._ends: dict[int, float] = {}  # by trial, on the clock of time.monotonic
        self._losses: Counter[tuple[int, bool]] = Counter()

    @property
    def workers(self) -> int:
        return self._executor.slots

    @property
    def free(self) -> int:
        return self._executor.free

    @property
    def running(self) -> int:
        return len(self._tasks)

    def start(self, trial: Trial, view: StudyView, end: float, *, is_alone: bool) -> None:
        """Train a trial, from its checkpoint if it has one.

        One that starts from another trial drops epochs to finish by `end`. Any other is paused.
        """
        settings, study = view.settings, self._study
        task = Train(
            study.trial_folder(trial.trial).candidate(),
            self._data,
            int(trial.params.get(SEED, settings.seed) or 0),
            settings.metric,
            settings.method.checkpoint_every,
            settings.antialias,
            weights_to_start_from(trial, study, settings.space),
            untrained=trial.stage is Stage.INHERITED,
        )
        parent = next((each for each in view.trials if each.trial == trial.parent), None)
        if parent and task.parent:
            task = replace(task, candidate=task.candidate.with_anchors_of(task.parent.candidate))
            if parent.epochs_in_all:
                task = replace(task, most_start_ap50=parent.start_ap50)
        self._tasks[trial.trial] = task
        if (parent or trial.stage is Stage.FULL) and end < math.inf:
            self._ends[trial.trial] = end
        self._submit(trial.trial, is_alone=is_alone)

    def poll(self, timeout_s: float) -> Iterator[events.Event]:
        """What has happened. A fault that is not a candidate's own is raised."""
        for number, event in self._executor.poll(timeout_s):
            match event:
                case Heartbeat(epoch) if epoch:
                    yield events.EpochBegun(number, epoch)
                case Heartbeat(decoding=status) if status:
                    yield events.Decoding(number, status)
                case EpochFigures(epoch, figures):
                    yield events.EpochEnded(number, epoch, figures)
                case Files(files):
                    yield events.FilesMade(number, files)
                case Done(outcome):
                    del self._tasks[number]
                    yield events.TrainingEnded(number, outcome)
                case Failed():
                    yield self._failed(number, event)
                case Lost():
                    yield self._lost(number, event)

    def cancel(self) -> None:
        """End every training. Each keeps the checkpoint that it last sent."""
        while self._tasks:
            self._executor.cancel(self._tasks.popitem()[0])

    def _submit(self, number: int, *, is_alone: bool = False) -> None:
        checkpoint = self._study.trial_folder(number).checkpoint()
        task = replace(self._tasks[number], checkpoint=checkpoint)
        if number in self._ends:
            task = replace(task, seconds=self._ends[number] - time.monotonic())
        self._executor.submit(number, task, is_alone=is_alone)

    def _failed(self, number: int, failure: Failed) -> events.TrainingFailed:
        del self._tasks[number]
        if failure.fault is Fault.DISK_FULL:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), failure.reason)
        if failure.fault is Fault.SURROUNDINGS:
            raise NasxError(failure.reason)
        if failure.traceback:
            _log.error("Trial %d met an unexpected error\n%s", number, failure.traceback)
        awaits_weights = failure.fault is Fault.NO_WEIGHTS
        return events.TrainingFailed(
            number, failure.reason, awaits_weights, bool(failure.traceback)
        )

    def _lost(self, number: int, loss: Lost) -> events.Event:
        self._losses[number, loss.with_node] += 1
        most = _NODE_LOSSES if loss.with_node else _WORKER_LOSSES
        if self._losses[number, loss.with_node] >= most:
            return self._failed(number, Failed(loss.reason))
        self._submit(number)
        return events.WorkerReplaced(number, loss.reason)
