"""A device's queue: a graph goes in, and a measurement or a failure comes out.

It has a thread of its own, so that a board works while this machine trains.
"""

import queue
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import nullcontext

from nasx.common.errors import NasxError
from nasx.devices import jobs
from nasx.devices.graph import Graph
from nasx.devices.predicted import AnyDevice
from nasx.devices.records import Unavailable
from nasx.search.events import DeviceAway, Measured, MeasuringFailed
from nasx.search.executors.timing_lock import TimingLock
from nasx.search.failures import SAME_IN_A_ROW

_VERDICT_S = 30.0  # for the search to decide whether it stops

_Report = Measured | MeasuringFailed | DeviceAway


class MeasuringQueue:
    """`backlog` and `away` change only in `submit` and `poll`, so they agree with the events."""

    def __init__(self, device: AnyDevice, timing_lock: TimingLock | None) -> None:
        self._device, self._timing_lock = device, timing_lock
        self._requests: queue.SimpleQueue[Graph | None] = queue.SimpleQueue()
        self._reports: queue.SimpleQueue[_Report | Exception] = queue.SimpleQueue()
        self._closed = threading.Event()
        self._pending: set[str] = set()
        self._durations_s: list[float] = []
        self.away = False
        threading.Thread(target=self._serve, daemon=True).start()

    @property
    def is_here(self) -> bool:
        """The device is this machine, so a timing and a training cannot overlap."""
        return self._device.is_here

    @property
    def backlog(self) -> int:
        return len(self._pending)

    @property
    def usual_seconds(self) -> float:
        """How long one graph takes, with its engine build. It is 0 until one has been timed."""
        return statistics.median(self._durations_s) if self._durations_s else 0.0

    def submit(self, graph: Graph) -> None:
        """A graph that is already waiting is timed only once."""
        if graph.key not in self._pending:
            self._pending.add(graph.key)
            self._requests.put(graph)

    def poll(self, timeout_s: float = 0.0) -> Iterator[_Report]:
        """What has come in, after waiting up to `timeout_s` for the first of it."""
        while True:
            try:
                report = self._reports.get(timeout=timeout_s)
            except queue.Empty:
                return
            if isinstance(report, Exception):
                raise report
            if isinstance(report, DeviceAway):
                self.away = True
            else:
                self.away = False
                self._pending.remove(report.graph)
            yield report
            timeout_s = 0.0

    def close(self) -> None:
        """Start no further timing. One that is under way on a board goes on there."""
        self._closed.set()
        self._requests.put(None)

    def _serve(self) -> None:
        failures_in_a_row = 0
        for graph in iter(self._requests.get, None):
            try:
                self._measure(graph)
                failures_in_a_row = 0
            except NasxError as error:
                self._reports.put(MeasuringFailed(graph.key, str(error)))
                failures_in_a_row += 1
            except Exception as error:
                # Such as a full disk. `poll` raises it in the search's own thread.
                self._reports.put(error)
                return
            if failures_in_a_row >= SAME_IN_A_ROW:
                # The search is likely to stop now, and should leave no doomed build on the board.
                self._closed.wait(_VERDICT_S)

    def _measure(self, graph: Graph) -> None:
        """Keep trying for as long as the device is away."""
        was_away = False
        while not self._closed.is_set():
            try:
                with self._timing_lock.timing() if self._timing_lock else nullcontext():
                    started = time.monotonic()
                    measurement = self._device.measure(graph)
            except Unavailable as error:
                if not was_away:
                    self._reports.put(DeviceAway(str(error)))
                was_away = True
                self._closed.wait(5 * jobs.RETRY_S)
                continue
            if not (measurement.cached or was_away):
                self._durations_s.append(time.monotonic() - started)
            self._reports.put(Measured(graph.key, measurement))
            return
