"""Stand-ins for what the search's loop works with, so that it runs without training anything."""

import time
from collections import deque

from nasx.devices.graph import Graph
from nasx.devices.records import Measurement
from nasx.search import events
from nasx.search.budget import Clock
from nasx.search.loop import SearchLoop
from nasx.search.sources.base import NewTrial
from nasx.study.folder import Study
from nasx.study.ledger import Ledger
from nasx.study.settings import Budget
from nasx.study.trial import Network, Outcome, Sampled, Stage, Trial
from tests.support.studies import settings_with


def outcome(ap):
    return Outcome(ap=ap, ap50=ap, voc_ap50=ap, seconds=1, epochs_done=1)


def timed(latency_ms, **others):
    return Measurement(latency_ms=latency_ms, p99_ms=None, samples=9, **others)


def trains_well(number):
    files = {"last.safetensors": b"weights"}
    return [
        events.FilesMade(number, files),
        events.TrainingEnded(number, outcome(0.1 + number / 100)),
    ]


class Mirror:
    damaged_files = ()

    def __init__(self, study):
        self.next_number = max(study.trial_numbers(), default=-1) + 1

    def tell(self, trial, *, replaced=False):
        self.next_number = max(self.next_number, trial.trial + 1)

    def close(self):
        pass


class Trainings:
    """`script(number)` gives a training's events, which come one a poll."""

    def __init__(self, script, workers):
        self._script, self.workers, self._streams = script, workers, {}
        self.started = []

    running = property(lambda self: len(self._streams))
    free = property(lambda self: self.workers - self.running)

    def start(self, trial, view, end, *, is_alone):
        assert self.free > 0
        self.started.append(trial.trial)
        self._streams[trial.trial] = iter(self._script(trial.trial))

    def poll(self, timeout_s):
        for number, stream in list(self._streams.items()):
            event = next(stream)
            if isinstance(event, events.TrainingEnded | events.TrainingFailed):
                del self._streams[number]
            yield event

    def cancel(self):
        self._streams.clear()


class Measuring:
    """`script(graph key)` gives a measurement, the text of a failure, or None for "not yet"."""

    away, usual_seconds = False, 0.0

    def __init__(self, script, is_here):
        self._script, self.is_here, self._waiting = script, is_here, deque()
        self.submitted = []

    backlog = property(lambda self: len(self._waiting))

    def submit(self, graph):
        if graph.key not in self._waiting:
            self.submitted.append(graph.key)
            self._waiting.append(graph.key)

    def poll(self, timeout_s=0):
        result = self._script(self._waiting[0]) if self._waiting else None
        if result:
            kind = events.MeasuringFailed if isinstance(result, str) else events.Measured
            yield kind(self._waiting.popleft(), result)


class Graphs:
    """A trial's graph is named by its `network` parameter."""

    def network(self, trial):
        return Network(graph=str(trial.params["network"]), size_bytes=1, parameters=1, macs=1)

    def graph(self, trial):
        return Graph(b"", trial.graph)

    def keep_only(self, trials):
        pass


class Listed:
    """A source of one sampled trial for each of these networks that the study does not hold yet."""

    def __init__(self, networks):
        self._networks = list(networks)

    def __call__(self, view, slot):
        if len(view.sampled) == len(self._networks):
            return None
        params = {"network": self._networks[len(view.sampled)]}
        trial = Trial(origin=Sampled(), stage=Stage.SHORT, input_size="32x32", params=params)
        return NewTrial(trial, {"spec.yaml": b"spec"})


class Rig:
    """A loop on a study's real folder, with all else faked."""

    def __init__(
        self,
        train=trains_well,
        measure=lambda _: timed(1),
        *,
        workers=1,
        is_here=True,
        study=None,
        **settings,
    ):
        self.study, self.news = study or Study("s"), []
        chosen = settings_with(**settings)
        if not self.study.exists:
            self.study.save_settings(chosen)
        self.trainings, self.measuring = Trainings(train, workers), Measuring(measure, is_here)
        ledger = Ledger(self.study, chosen, Mirror(self.study))
        clock = Clock(self.study, Budget(), time.monotonic())
        self.loop = SearchLoop(
            ledger, self.trainings, self.measuring, Graphs(), clock, self.news.append
        )

    @property
    def statuses(self):
        return [trial.status for trial in self.loop.view.trials]
