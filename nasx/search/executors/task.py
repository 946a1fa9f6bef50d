"""A task, what it reports, and how any worker runs one. No torch here."""

import errno
import gc
import pickle
import time
import traceback
from collections.abc import Generator, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Protocol

import cloudpickle

from nasx.common.errors import NasxError, NoWeights
from nasx.common.gpus import gpu_shares
from nasx.search.executors.timing_lock import TimingLock
from nasx.spec.custom import REGISTERED

_BEAT_S = 1.0
_CORES_A_TRAINING = 2


class Fault(Enum):
    """What is to blame for a task's failure."""

    CANDIDATE = auto()  # Its trial fails, and the others go on.
    NO_WEIGHTS = auto()  # Its trial is tried again in the next run.
    SURROUNDINGS = auto()  # The machine or the data. The search stops, and loses nothing.
    DISK_FULL = auto()  # The search stops likewise. The failure's reason is the path.


class BadSurroundings(NasxError):
    """A task cannot run, by no fault of its candidate's."""


@dataclass(frozen=True)
class Heartbeat:
    """A sign of life. A training's names the epoch that it begins."""

    epoch: int | None = None
    decoding: str | None = None  # how far the images are, before the first epoch


@dataclass(frozen=True)
class EpochFigures:
    """A training has ended an epoch."""

    epoch: int
    figures: dict[str, float]


@dataclass(frozen=True)
class Files:
    """Files for the trial's folder. Workers write nothing, so they need not see the study."""

    files: dict[str, bytes]


@dataclass(frozen=True)
class Done:
    """The task's result."""

    value: Any


@dataclass(frozen=True)
class Failed:
    """The task raised an error, or hung."""

    reason: str
    fault: Fault = Fault.CANDIDATE
    traceback: str | None = None  # of an error that nasx did not expect


@dataclass(frozen=True)
class Lost:
    """The worker went away. The task may or may not be the cause."""

    reason: str
    with_node: bool = False


Event = Heartbeat | EpochFigures | Files | Done | Failed | Lost


class Task(Protocol):
    """Work that can be pickled and run in any worker."""

    def run(self) -> Iterator[Event | None]:
        """Yields often, None if it has nothing to say, and ends with Done."""


@dataclass(frozen=True)
class Packed:
    """A task whose imports wait for its first step, so that they cannot disturb a timing."""

    pickled: bytes

    def run(self) -> Iterator[Event | None]:
        task: Task = pickle.loads(self.pickled)
        return task.run()


class WithCustomParts:
    """A task with the parts that the user has registered, which a worker knows nothing of."""

    def __init__(self, task: Task) -> None:
        try:
            # Unlike pickle, this carries the code of a class from a script or a notebook.
            self._task, self._parts = task, cloudpickle.dumps(REGISTERED)
        except (pickle.PicklingError, TypeError) as error:
            raise NasxError(f"A registered part cannot be sent to a worker: {error}.") from error

    def run(self) -> Iterator[Event | None]:
        try:
            REGISTERED.update(pickle.loads(self._parts))
        except ImportError as error:
            raise BadSurroundings(f"A worker cannot load a registered part: {error}.") from error
        return self._task.run()


@dataclass(frozen=True)
class Machine:
    """What a worker has to train on."""

    name: str  # of what it trains on
    accelerated: bool
    gpus: int
    cores: int
    gpu_bytes: int = 0  # the memory of one CUDA device

    @property
    def trainings_a_gpu(self) -> int:
        """One training leaves a GPU idle while it prepares its steps, for which it needs cores."""
        return min(
            gpu_shares(self.gpu_bytes), max(self.cores // (_CORES_A_TRAINING * self.gpus), 1)
        )


@dataclass(frozen=True)
class Describe:
    """The task that gives a worker's `Machine`."""

    def run(self) -> Iterator[Event]:
        import joblib
        import torch

        from nasx.models.torch_device import device_name, gpu_bytes, training_device

        device = training_device()
        name = "CPU" if device.type == "cpu" else device_name(device)
        # joblib's count honours a container's quota, and torch's the user's OMP_NUM_THREADS.
        cores = min(joblib.cpu_count(), torch.get_num_threads())
        gpus = torch.cuda.device_count() if device.type == "cuda" else 0
        yield Done(Machine(name, device.type != "cpu", gpus, cores, gpu_bytes(device)))


def perform(task: Task, threads: int | None, timing_lock: TimingLock | None) -> Iterator[Event]:
    """The task's events. It holds still between its steps while this machine is timing a model."""
    events, spoke = _guarded(task, threads), time.monotonic()
    while True:
        with (
            timing_lock.working()
            if timing_lock and timing_lock.here
            else nullcontext(True) as allowed
        ):
            event = next(events) if allowed else None
        if not allowed:
            time.sleep(0.02)
        if event or time.monotonic() - spoke > _BEAT_S:
            yield event or Heartbeat()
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
        yield Heartbeat()
        yield from task.run()
    except Exception as error:  # whatever one candidate does, the others go on
        yield _failure(error)


def _failure(error: Exception) -> Failed:
    from nasx.models.torch_device import UnusableGpu, is_out_of_memory

    if isinstance(error, NoWeights):
        return Failed(str(error), Fault.NO_WEIGHTS)
    if isinstance(error, BadSurroundings | UnusableGpu):
        return Failed(str(error), Fault.SURROUNDINGS)
    if isinstance(error, NasxError):
        return Failed(str(error))
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return Failed(str(error.filename or "a worker's disk"), Fault.DISK_FULL)
    if is_out_of_memory(error):
        return Failed("It ran out of memory in training.")
    first_line = f"{type(error).__name__}: {error}".partition("\n")[0]
    return Failed(first_line, traceback="".join(traceback.format_exception(error)))
