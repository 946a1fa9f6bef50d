"""Timing on a thread of its own, so that a board works while this machine trains."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext

from nasx.common.errors import NasxError
from nasx.common.progress import Progress
from nasx.devices import jobs
from nasx.devices.device import Device
from nasx.devices.graph import Graph
from nasx.devices.records import Measurement, Unavailable
from nasx.search.executors.quiet import Quiet

SAME_IN_A_ROW = 3  # failures that stop a search
_VERDICT_S = 30.0


class Timer:
    """Measurements go straight to `record`, whenever they arrive."""

    def __init__(
        self,
        device: Device,
        record: Callable[[str, Measurement], None],
        quiet: Quiet | None,
        progress: Progress,
    ) -> None:
        self._device, self._record, self._quiet, self._progress = device, record, quiet, progress
        self._queue: queue.SimpleQueue[Graph | None] = queue.SimpleQueue()
        self._changed = threading.Condition()
        self._pending: list[str] = []
        self._closed = threading.Event()
        self._crash: Exception | None = None
        self.errors: dict[str, str] = {}  # by graph
        self.errors_in_a_row: list[str] = []
        self.away = False
        self.durations_s: list[float] = []
        threading.Thread(target=self._serve, daemon=True).start()

    @property
    def backlog(self) -> int:
        return len(self._pending)

    def submit(self, graph: Graph) -> None:
        with self._changed:
            if graph.key not in self._pending:
                self._pending.append(graph.key)
                self._queue.put(graph)

    def wait(self, deadline: float, backlog: int = 0) -> None:
        """Until at most `backlog` graphs are left, the board is away, or the deadline passes."""
        with self._changed:
            self._changed.wait_for(
                lambda: self.backlog <= backlog or self.away or self._crash,
                min(max(deadline - time.monotonic(), 0), threading.TIMEOUT_MAX),
            )
        if self._crash:
            raise self._crash

    def close(self) -> None:
        self._closed.set()
        self._queue.put(None)

    def _serve(self) -> None:
        while (graph := self._queue.get()) and not self._closed.is_set():
            try:
                self._measure(graph)
                self.errors_in_a_row = []
            except NasxError as error:
                self.errors[graph.key] = str(error)
                self.errors_in_a_row.append(str(error))
            except Exception as error:  # such as a full disk; the search's thread raises it
                self._crash = error
            with self._changed:
                self._pending.remove(graph.key)
                self.away = False
                self._changed.notify_all()
            if len(self.errors_in_a_row) >= SAME_IN_A_ROW:
                # The search is likely to stop now, and should leave no doomed build on the board.
                self._closed.wait(_VERDICT_S)

    def _measure(self, graph: Graph) -> None:
        while not self._closed.is_set():
            try:
                with self._quiet.timing() if self._quiet else nullcontext():
                    started = time.monotonic()
                    measurement = self._device.measure(graph)
            except Unavailable as error:
                if not self.away and not self._closed.is_set():
                    self._progress.note(f"{error} Training goes on, and its results are kept.")
                with self._changed:
                    self.away = True
                    self._changed.notify_all()
                self._closed.wait(5 * jobs.RETRY_S)
                continue
            if not measurement.cached and not self.away:
                self.durations_s.append(time.monotonic() - started)
            if not self._closed.is_set():  # or the study may be another search's by now
                self._record(graph.key, measurement)
            return
