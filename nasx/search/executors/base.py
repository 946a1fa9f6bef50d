"""What every executor does alike."""

import time
from abc import ABC, abstractmethod
from typing import Any

from nasx.common.errors import NasxError
from nasx.common.progress import count, duration
from nasx.search.executors.task import Done, Event, Failed, Lost, Machine, Task, WithCustomParts
from nasx.search.executors.timing_lock import TimingLock
from nasx.spec.custom import REGISTERED

CORES_A_WORKER = 4  # a small model's step gains little from more


class Executor(ABC):
    """Runs tasks elsewhere, each under a key, and reports their events."""

    machine: Machine  # these four are known after `start`
    cores: int  # of a machine
    slots: int
    threads: int

    def __init__(self, timing_lock: TimingLock | None, hang_after_s: float) -> None:
        self._timing_lock, self._hang_after_s = timing_lock, hang_after_s
        self._heard: dict[int, float | None] = {}  # by running task; None until it has begun

    def __str__(self) -> str:
        parts = [self.machine.name]
        if not self.machine.accelerated:
            parts.append(count(self.threads, "thread"))
        if self.slots > 1:
            parts.append(f"{self.slots} at a time")
        return ", ".join(parts)

    @property
    def free(self) -> int:
        return self.slots - len(self._heard)

    def submit(self, key: int, task: Task, *, is_alone: bool = False) -> None:
        """A task that `is_alone` gets all the cores of its machine."""
        self._heard[key] = None
        threads = self.cores if is_alone else self.threads
        self._launch(key, WithCustomParts(task) if REGISTERED else task, threads)

    def poll(self, timeout_s: float) -> list[tuple[int, Event]]:
        """What the tasks have reported. Done, Failed and Lost each end one."""
        events = self._receive(timeout_s)
        now = time.monotonic()
        for key, event in events:
            self._heard[key] = now
            if isinstance(event, Done | Failed | Lost):
                del self._heard[key]
        for key, heard in list(self._heard.items()):
            if heard and now - heard > self._hang_after_s:
                self.cancel(key)
                silence = duration(self._hang_after_s)
                events.append(
                    (key, Failed(f"It hung: no sign of life in {silence} (--hang-after)."))
                )
        return events

    def cancel(self, key: int) -> None:
        if key in self._heard:  # it may have just ended
            del self._heard[key]
            self._abort(key)

    def call(self, task: Task) -> Any:
        """Run one task while no other is running, and wait for its value."""
        self.submit(-1, task)
        return self._values()[-1]

    def _values(self) -> dict[int, Any]:
        values = {}
        while self._heard:
            for key, event in self.poll(1.0):
                if isinstance(event, Failed | Lost):
                    raise NasxError(event.reason)
                if isinstance(event, Done):
                    values[key] = event.value
        return values

    @abstractmethod
    def start(self, check: Task) -> None:
        """Find out what there is to train on. `check` runs on every other machine."""

    @abstractmethod
    def close(self) -> None:
        """End every worker."""

    @abstractmethod
    def _launch(self, key: int, task: Task, threads: int) -> None: ...

    @abstractmethod
    def _receive(self, timeout_s: float) -> list[tuple[int, Event]]: ...

    @abstractmethod
    def _abort(self, key: int) -> None: ...
