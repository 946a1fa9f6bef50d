"""An executor that runs tasks in the test's own process, which spares it a worker's start."""

import time

from nasx.search.executors.base import Executor
from nasx.search.executors.task import Done, Failed, Machine, perform


class InProcessExecutor(Executor):
    machine, threads, cores = Machine("CPU", False, 0, 1), 1, 1

    def __init__(self, workers, timing_lock, hang_after_s):
        super().__init__(timing_lock, hang_after_s)
        self.slots, self._streams = workers or 1, {}

    def start(self, check):
        pass

    def close(self):
        self._streams.clear()

    def _launch(self, key, task, threads):
        self._streams[key] = perform(task, threads, self._timing_lock)

    def _receive(self, timeout_s):
        if not self._streams:
            time.sleep(timeout_s)
        events = [(key, next(stream)) for key, stream in self._streams.items()]
        for key, event in events:
            if isinstance(event, Done | Failed):
                del self._streams[key]
        return events

    def _abort(self, key):
        self._streams.pop(key).close()
