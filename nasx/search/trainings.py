"""The trainings in progress: their checkpoints, their outcomes, and their second chances."""

import errno
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from nasx.common.errors import NasxError
from nasx.common.progress import Progress
from nasx.search.executors.base import Executor
from nasx.search.executors.task import Done, Failed, Files, Lost, Status
from nasx.search.tasks import Outcome, Train
from nasx.spec.trained import CHECKPOINT
from nasx.study.ledger import Ledger

# A worker can die by no fault of its candidate, and a node nearly always does.
_WORKER_LOSSES, _NODE_LOSSES = 2, 6


class Trainings:
    def __init__(self, executor: Executor, ledger: Ledger, progress: Progress) -> None:
        self._executor, self._ledger, self._progress = executor, ledger, progress
        self.running: dict[int, Train] = {}  # by trial
        self._losses: Counter[tuple[int, bool]] = Counter()

    @property
    def free(self) -> int:
        return self._executor.free

    def start(self, number: int, task: Train) -> None:
        """From the trial's checkpoint, if it has one."""
        file = self._ledger.study.trial_folder(number) / CHECKPOINT
        self.running[number] = task
        checkpoint = file.read_bytes() if file.exists() else None
        self._executor.submit(number, replace(task, checkpoint=checkpoint))

    def poll(self, timeout_s: float, remark: str) -> Iterator[tuple[int, Train, Outcome | Failed]]:
        """Those that have ended."""
        for number, event in self._executor.poll(timeout_s):
            match event:
                case Status(text) if text:
                    others = len(self.running) - 1
                    more = f", and {others} more" * (others > 0)
                    self._progress.status(f"Trial {number}: {text}{more}{remark}")
                case Files(files):
                    self._ledger.write_files(number, files)
                case Done(outcome):
                    yield number, self.running.pop(number), outcome
                case Failed(code=errno.ENOSPC | errno.EDQUOT as code):
                    raise OSError(code, os.strerror(code))  # no fault of the candidate's
                case Failed(reason, kind="Unfit"):
                    raise NasxError(reason)
                case Failed():
                    yield number, self.running.pop(number), event
                case Lost(reason, with_node):
                    self._losses[number, with_node] += 1
                    limit = _NODE_LOSSES if with_node else _WORKER_LOSSES
                    if self._losses[number, with_node] < limit:
                        self._progress.note(f"Trial {number}: {reason} It carries on in another.")
                        self.start(number, self.running[number])
                    else:
                        yield number, self.running.pop(number), Failed(reason)

    def cancel(self) -> None:
        while self.running:
            self._executor.cancel(self.running.popitem()[0])
