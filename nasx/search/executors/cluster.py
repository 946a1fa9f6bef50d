"""A Ray cluster: one task a trial. Checkpoints and results come back through Ray itself."""

import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from nasx.common.errors import NasxError
from nasx.common.gpus import DEVICE_VARIABLE, cpu_flag_is_given
from nasx.search.executors.base import CORES_A_WORKER, Executor
from nasx.search.executors.task import Describe, Done, Event, Failed, Fault, Lost, Task, perform
from nasx.search.executors.timing_lock import TimingLock

_RECOUNT_S = 10.0  # nodes come and go


def _stream(
    task: Task, threads: int | None, timing_lock: TimingLock | None, on_cpu: bool
) -> Iterator[Event]:
    if on_cpu:
        os.environ[DEVICE_VARIABLE] = "cpu"
    yield from perform(task, threads, timing_lock)


def _gpus_of(node: dict[str, Any]) -> int:
    """Hiding this machine's GPUs says nothing about the cluster's, so only --cpu counts."""
    return 0 if cpu_flag_is_given() else int(node["Resources"].get("GPU", 0))


def _check_address(address: str) -> None:
    """Ray itself would keep trying for minutes."""
    host, _, port = address.rpartition(":")
    if "://" in address or not (host and port.isdecimal() and int(port) < 2**16):
        raise NasxError(
            f"--ray takes the head's HOST:PORT, or auto, not '{address}'. Run the search on one of "
            "the cluster's machines."
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except OSError as error:
        raise NasxError(
            f"No Ray cluster answers at {address}: {error.strerror or error}. Start one with "
            "`ray start --head`, or train on this machine with --ray off."
        ) from error


class RayExecutor(Executor):
    """Runs each task as a Ray task, on as many nodes as the cluster has."""

    def __init__(
        self, address: str, workers: int | None, timing_lock: TimingLock | None, hang_after_s: float
    ) -> None:
        super().__init__(timing_lock, hang_after_s)
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            import ray
        except ImportError:
            raise NasxError("--ray needs Ray. Install nasx with its extra: '.[ray]'.") from None
        if address != "auto":
            _check_address(address)
        self._ray: Any = ray
        self._wanted, self._counted = workers, 0.0
        self._streams: dict[int, Any] = {}
        on_term = signal.getsignal(signal.SIGTERM)
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise NasxError(f"Cannot join the Ray cluster at {address}: {error}") from error
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_term)  # Ray's own would skip the search's tidying up
        # nasx retries a task itself, from its checkpoint. A process a task keeps memory flat.
        self._remote = self._ray.remote(max_retries=0, max_calls=1)(_stream)

    def start(self, check: Task) -> None:
        nodes = self._nodes()
        if not nodes:
            raise NasxError("The Ray cluster has no node with a CPU to train on.")
        self._gpus = float(bool(_gpus_of(nodes[0])))
        cores = min(int(node["Resources"]["CPU"]) for node in nodes)
        self._share(nodes, cores)
        for key, node in enumerate(nodes):
            self._heard[key] = None
            self._launch(key, check, self.threads, {"ray.io/node-id": node["NodeID"]})
        self._values()
        self.machine = self.call(Describe())
        if self._gpus and self.machine.gpus:
            whole_node = replace(self.machine, cores=cores, gpus=max(map(_gpus_of, nodes)))
            self._gpus = 1 / whole_node.trainings_a_gpu
            self._share(nodes, cores)

    def close(self) -> None:
        self._ray.shutdown()  # the cluster ends a driver's tasks with it

    def _nodes(self) -> list[dict[str, Any]]:
        """Those with GPUs, if any has."""
        alive = [n for n in self._ray.nodes() if n["Alive"] and n["Resources"].get("CPU")]
        return [node for node in alive if _gpus_of(node)] or alive

    def _share(self, nodes: list[dict[str, Any]], cores: int) -> None:
        self._count(nodes)
        self.cores = cores
        self.threads = max(cores // -(-self.slots // len(nodes)), 1)

    def _count(self, nodes: list[dict[str, Any]]) -> None:
        if self._gpus:
            room = round(sum(map(_gpus_of, nodes)) / self._gpus)
        else:
            room = sum(max(int(node["Resources"]["CPU"]) // CORES_A_WORKER, 1) for node in nodes)
        self.slots, self._counted = self._wanted or max(room, 1), time.monotonic()

    def _launch(
        self, key: int, task: Task, threads: int, node: dict[str, str] | None = None
    ) -> None:
        # A lone task reserves no more than any other, so that it never waits for a whole node.
        # A check of one node takes no resources, so that another job there cannot hold it up.
        needs = {"num_cpus": self.threads, "num_gpus": self._gpus}
        remote = self._remote.options(**{"num_cpus": 0, "label_selector": node} if node else needs)
        self._streams[key] = remote.remote(task, threads, self._timing_lock, cpu_flag_is_given())

    def _receive(self, timeout_s: float) -> list[tuple[int, Event]]:
        if time.monotonic() - self._counted > _RECOUNT_S:
            self._count(self._nodes())
        if not self._streams:
            time.sleep(timeout_s)
        self._ray.wait(list(self._streams.values()), timeout=timeout_s)
        events = []
        for key, stream in list(self._streams.items()):
            while key in self._streams and self._ray.wait([stream], timeout=0)[0]:
                events.append((key, event := self._next(stream)))
                if isinstance(event, Done | Failed | Lost):
                    del self._streams[key]
        return events

    def _next(self, stream: Any) -> Event:
        errors = self._ray.exceptions
        try:
            event: Event = self._ray.get(next(stream))
        except (errors.NodeDiedError, errors.ObjectLostError, errors.LocalRayletDiedError):
            return Lost("Its node was lost.", with_node=True)
        except errors.OutOfMemoryError:
            return Lost("Ray ended it, because its node ran out of memory.")
        except (errors.WorkerCrashedError, StopIteration):
            return Lost("Its worker died, often for want of memory.")
        except errors.RayError as error:
            said = str(error).strip().rpartition("\n")[2]
            reason = f"Ray could not run it: {said}. Every node needs the same nasx."
            return Failed(reason, Fault.SURROUNDINGS)
        return event

    def _abort(self, key: int) -> None:
        self._ray.cancel(self._streams.pop(key), force=True)
