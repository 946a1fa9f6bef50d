"""The coordinator with 32 simulated workers and 1,000 candidates of `edge_detector`.

Choosing, counting and bookkeeping are real. Trainings, exports and timings are not.
"""

import os
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

import shared  # noqa: F401

from nasx import api
from nasx.search.scheduling.scheduler import Scheduler
from tests.support import scenes
from tests.support.simulation import Simulation, World

TRIALS = int(sys.argv[1]) if sys.argv[1:] else 1000
decisions_s = []


def timed_request(self, view, slot, real=Scheduler.next_request):
    started = time.process_time()
    request = real(self, view, slot)
    decisions_s.append(time.process_time() - started)
    return request


Scheduler.next_request = timed_request
with tempfile.TemporaryDirectory() as work:
    os.chdir(work)
    data = scenes.write_yolo(Path(work) / "data", scenes.splits(train=32, val=12))
    options = api.SearchOptions(space="edge_detector", data=str(data), trials=TRIALS, finalists=0)
    print(Simulation(World(workers=32)).run(options).tally)
print(
    f"a decision takes {statistics.mean(decisions_s):.2f} s; the last hundred "
    f"{statistics.mean(decisions_s[-100:]):.2f} s"
)
print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")
