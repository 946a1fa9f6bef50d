"""A task, what it reports, and how any worker runs one. No torch here."""

import gc
import pickle
import time
from collections.abc import Generator, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Protocol

from nasx.common.errors import NasxError
from nasx.search.executors.quiet import Quiet

_BEAT_S = 1.0


@dataclass(frozen=True)
class Status:
    text: str = ""  # empty is only a sign of life


@dataclass(frozen=True)
class Files:
    """For the trial's folder. Workers write nothing, so they need not see the study."""

    files: dict[str, bytes]


@dataclass(frozen=True)
class Done:
    value: Any


@dataclass(frozen=True)
class Failed:
    reason: str
    kind: str = ""  # the exception's class
    code: int | None = None  # its errno


@dataclass(frozen=True)
class Lost:
    """The worker went away. The task may or may not be the cause."""

    reason: str
    with_node: bool = False


class Unfit(NasxError):
    """The machine is at fault and not the candidate, so the search stops and loses nothing."""


Event = Status | Files | Done | Failed | Lost


class Task(Protocol):
    def run(self) -> Iterator[Event | None]:
        """Yields often, None if it has nothing to say, and ends with Done."""


@dataclass(frozen=True)
class Packed:
    """A task whose imports wait for its first step, so that they cannot disturb a timing."""

    pickled: bytes

    def run(self) -> Iterator[Event | None]:
        task: Task = pickle.loads(self.pickled)
        return task.run()


@dataclass(frozen=True)
class Machine:
    name: str  # of what it trains on
    accelerated: bool
    gpus: int
    cores: int


@dataclass(frozen=True)
class Describe:
    def run(self) -> Iterator[Event]:
        import joblib
        import torch

        from nasx.training.compute import best_device, device_name

        device = best_device()
        name = "CPU" if device.type == "cpu" else device_name(device)
        # joblib's count honours a container's quota, and torch's the user's OMP_NUM_THREADS.
        cores = min(joblib.cpu_count(), torch.get_num_threads())
        yield Done(Machine(name, device.type != "cpu", torch.cuda.device_count(), cores))


def perform(task: Task, threads: int | None, quiet: Quiet | None) -> Iterator[Event]:
    """The task's events. It holds still between its steps while this machine is timing a model."""
    events, spoke = _guarded(task, threads), time.monotonic()
    while True:
        with quiet.working() if quiet and quiet.here else nullcontext(True) as allowed:
            event = next(events) if allowed else None
        if not allowed:
            time.sleep(0.02)
        if event or time.monotonic() - spoke > _BEAT_S:
            yield event or Status()
            spoke = time.monotonic()
        if isinstance(event, Done | Failed):
            events.close()
            gc.collect()  # a trainer's parts refer to each other, and hold a GPU's memory
            return


def _guarded(task: Task, threads: int | None) -> Generator[Event | None]:
    import torch

    if threads:
        torch.set_num_threads(threads)
    try:
        yield Status()
        yield from task.run()
    except Exception as error:  # whatever one candidate does, the others go on
        kind = type(error).__name__
        reason = str(error) if isinstance(error, NasxError) else f"{kind}: {error}".split("\n")[0]
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "t allocate memory" in reason:
            reason = "It ran out of memory in training."
        yield Failed(reason, kind, getattr(error, "errno", None))
