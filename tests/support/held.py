"""A training that waits part of the way through, so that a test can step in at a known point."""

import time
from dataclasses import dataclass
from pathlib import Path

from nasx.search.executors.task import Heartbeat, Task


@dataclass(frozen=True)
class Held:
    """`task`, which does not go beyond the start of `epoch` until the file `release` exists."""

    task: Task
    epoch: int
    release: Path

    def run(self):
        for event in self.task.run():
            yield event
            while event == Heartbeat(self.epoch) and not self.release.exists():
                time.sleep(0.05)
                yield None
