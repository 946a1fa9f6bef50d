"""Worker processes on this machine: a few for each GPU, or sharing the cores.

They are started as programs. multiprocessing would run the user's script again in each.
"""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from multiprocessing.connection import Pipe, wait

from nasx.search.executors.base import CORES_A_WORKER, Executor
from nasx.search.executors.task import Describe, Done, Event, Failed, Lost, Packed, Task
from nasx.search.executors.timing_lock import TimingLock

# By default OpenMP's threads spin for so long that one busy core makes a training 50 times slower.
_SPIN = {"GOMP_SPINCOUNT": "5000"}


class _Worker:
    def __init__(self, gpu: int) -> None:
        self.connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "nasx.search.executors.worker", str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=_SPIN
                | os.environ
                | {"PYTHONPATH": os.pathsep.join(sys.path), "LOCAL_RANK": str(gpu)},
                start_new_session=True,
            )

    def end(self) -> str:
        """Kill the process. Returns how it ended, which matters if it had died by itself."""
        self._process.kill()
        self._process.communicate()
        self.connection.close()
        code = self._process.returncode
        if code == -signal.SIGKILL:
            return "Its worker was killed, which nearly always means that it ran out of memory."
        how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        return f"Its worker died ({how})."


class LocalExecutor(Executor):
    """Runs tasks in worker processes that live as long as the search."""

    def __init__(
        self, workers: int | None, timing_lock: TimingLock | None, hang_after_s: float
    ) -> None:
        super().__init__(timing_lock, hang_after_s)
        self._wanted = workers
        self.slots, self.threads, self.cores, self._gpus = 1, 0, 0, 1
        self._workers = {0: _Worker(0)}  # by slot
        self._slot_of: dict[int, int] = {}  # by task
        self.submit(-1, Describe())  # it imports torch while the search reads its data

    def start(self, check: Task) -> None:
        machine = self.machine = self._values()[-1]
        usual = 1 if machine.accelerated else max(machine.cores // CORES_A_WORKER, 1)
        if machine.gpus:
            usual = machine.gpus * machine.trainings_a_gpu
        self.slots, self._gpus = self._wanted or usual, machine.gpus or 1
        self.cores, self.threads = machine.cores, max(machine.cores // self.slots, 1)

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].end()

    def _launch(self, key: int, task: Task, threads: int) -> None:
        slot = self._slot_of[key] = min(set(range(self.slots)) - set(self._slot_of.values()))
        if slot not in self._workers:
            self._workers[slot] = _Worker(slot % self._gpus)
        with suppress(OSError):  # a dead worker is found when it is listened to
            self._workers[slot].connection.send(
                (Packed(pickle.dumps(task)), threads, self._timing_lock)
            )

    def _receive(self, timeout_s: float) -> list[tuple[int, Event]]:
        connections = {key: self._workers[slot].connection for key, slot in self._slot_of.items()}
        wait(list(connections.values()), timeout_s)
        events: list[tuple[int, Event]] = []
        for key, connection in connections.items():
            try:
                while key in self._slot_of and connection.poll():
                    events.append((key, event := connection.recv()))
                    if isinstance(event, Done):
                        del self._slot_of[key]
                    elif isinstance(event, Failed):
                        self._abort(key)  # a CUDA error spoils the whole process
            except (EOFError, OSError):
                events.append((key, Lost(self._workers.pop(self._slot_of.pop(key)).end())))
        return events

    def _abort(self, key: int) -> None:
        self._workers.pop(self._slot_of.pop(key)).end()
