"""The coordinator with 32 simulated workers and 1,000 trials of five minutes, on `edge_detector`.

Choosing, counting and bookkeeping are real. Trainings, exports and timings are not, and advance a
simulated clock: an export and its timing by 4 s, during which the coordinator does nothing else.
"""

import os
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import shared  # noqa: F401

from nasx import api
from nasx.devices.device import Device
from nasx.devices.graph import Graph
from nasx.devices.records import Measurement
from nasx.search import connections, session
from nasx.search.costs.operations import Operations
from nasx.search.costs.time_model import INFERENCE_MS
from nasx.search.executors.base import Executor
from nasx.search.executors.task import Done, Machine
from nasx.search.measuring.graphs import TrialGraphs
from nasx.search.sources.sampled import SampledSource
from nasx.search.tasks.training import Train
from nasx.study.trial import Outcome
from tests.support import scenes

WORKERS, TRIAL_S, EXPORT_S = 32, 300, 4
TRIALS = int(sys.argv[1]) if sys.argv[1:] else 1000
rng, latencies, suggestions_s = np.random.default_rng(0), {}, []


class Simulated(Executor):
    machine, slots, threads = Machine("simulated", True, WORKERS, WORKERS), WORKERS, 1

    def __init__(self):
        super().__init__(None, np.inf)
        self.skipped_s, self.ends, self.free_since, self.waits_s = 0.0, {}, [], []

    def now(self):
        return time.monotonic() + self.skipped_s

    def start(self, check):
        pass

    def close(self):
        pass

    def _launch(self, key, task):
        if not isinstance(task, Train):
            self.ends[key] = 0, 0.05
            return
        if not self.waits_s:
            self.free_since = [self.now() - EXPORT_S] * WORKERS
        self.waits_s.append(self.now() - self.free_since.pop(0))
        size = (
            np.log10(Operations.of(task.candidate, 2).macs) - 9 + task.candidate.backbone.pretrained
        )
        ap = float(np.clip(0.6 / (1 + np.exp(-2 * size)) + rng.normal(0, 0.01), 0, 1))
        seconds = TRIAL_S * rng.uniform(0.8, 1.2)
        scores = dict.fromkeys(["ap", "ap50", "voc_ap50"], ap)
        self.ends[key] = (
            self.now() + seconds,
            Outcome(**scores, curve=[ap / 4, ap / 2], seconds=seconds, epochs_done=12),
        )

    def _receive(self, timeout_s):
        lined_up = len(latencies) - len(self.waits_s)
        busy = self.ends and (not self.free or len(self.waits_s) == TRIALS)
        if timeout_s and busy and (lined_up >= WORKERS // 8 or len(latencies) >= TRIALS):
            # The coordinator has nothing to do until a training ends.
            self.skipped_s += max(min(end for end, _ in self.ends.values()) - self.now(), 0)
        time.sleep(min(timeout_s, 0.002))
        due = sorted((end, key) for key, (end, _) in self.ends.items() if end <= self.now())
        self.free_since += [end for end, _ in due]
        return [(key, Done(self.ends.pop(key)[1])) for _, key in due]

    def _abort(self, key):
        del self.ends[key]


def export(self, candidate):
    executor.skipped_s += EXPORT_S
    ms = float(Operations.of(candidate, 2).inference @ INFERENCE_MS)
    latencies[candidate.key] = ms * rng.lognormal(0, 0.05)
    return Graph(b"", candidate.key)


def timed_request(self, view, opening, real=SampledSource.next_request):
    started = time.perf_counter()
    request = real(self, view, opening)
    if request:
        suggestions_s.append(time.perf_counter() - started)
    return request


executor = Simulated()
connections.executor_for = lambda *_: executor
SampledSource.next_request, TrialGraphs._export = timed_request, export
session.retime = lambda *_: ()
Device.measure = lambda _, g: Measurement(latency_ms=latencies[g.key], p99_ms=None, samples=9)
with tempfile.TemporaryDirectory() as work:
    os.chdir(work)
    data = scenes.write_yolo(Path(work) / "data", scenes.splits(train=32, val=12))
    options = api.SearchOptions(space="edge_detector", data=str(data), trials=TRIALS, epochs=12)
    # The simulated workers have no use for COCO weights, so none are fetched.
    os.environ["NASX_WEIGHTS"] = work
    print(api.search(options.changed({"finalists": 0})).tally)
wait_s = statistics.mean(executor.waits_s)
print(f"a worker waits {wait_s:.1f} s a trial: {wait_s / TRIAL_S:.1%} of it")
print(
    f"a suggestion takes {statistics.mean(suggestions_s):.2f} s; the last hundred "
    f"{statistics.mean(suggestions_s[-100:]):.2f} s"
)
print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")
