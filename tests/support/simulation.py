"""A whole search on a fake clock. Its choices are real, and its results come from a `World`."""

import math
import random
from collections import deque
from contextlib import ExitStack
from dataclasses import dataclass, field
from unittest import mock

from nasx import api
from nasx.common.files import digest
from nasx.devices.graph import Graph
from nasx.devices.records import Measurement
from nasx.devices.runtimes.ort import CPU_PRIOR
from nasx.search import events
from nasx.search.costs.estimates import TRAINING_S
from nasx.search.costs.operations import Operations
from nasx.search.executors.task import Machine
from nasx.spec.descent import cut_count
from nasx.study.trial import Network, Outcome, Stage
from tests.support.fakes import Mirror

EXPORT_S, START_S = 2.0, 2.0


def drawn(*key):
    """A standard normal number that depends on nothing but the key."""
    return random.Random(repr(key)).gauss(0, 1)


@dataclass
class World:
    """Made-up detectors whose scores rise with their pixels, their size and their training."""

    seed: int = 0
    timing_s: float = 2.0
    is_remote: bool = False
    workers: int = 1
    speed: float = 1.0  # of a training step, against a CPU core's
    truths: dict = field(default_factory=dict)  # by trial: its score without validation noise

    def latency_ms(self, params, candidate):
        own = math.exp(0.04 * drawn(self.seed, "ms", candidate.architecture()))
        return float(Operations.of(candidate, 2).inference @ CPU_PRIOR.rates) * own

    def step_s(self, params, candidate):
        return float(Operations.of(candidate, 2).training @ TRAINING_S) / self.speed

    def score(self, params, candidate, steps):
        pixels = math.prod(candidate.input_wh)
        size = Operations.of(candidate, 2).macs / pixels
        best = 0.6 * pixels / (pixels + 40_000) * size / (size + 1000)
        best += 0.01 * drawn(self.seed, candidate.architecture()) - 0.02 * (cut_count(params) > 0)
        halfway = 200 if candidate.coco_weights else 1500 if candidate.start else 5000
        return best * steps / (steps + halfway)

    def loss_of_a_change(self, trial, parent):
        """Before any training. The design's resized models lose about this much."""
        other_layers = trial.params | {"image_size": 0} != parent.params | {"image_size": 0}
        return 0.025 * (2 * math.log(trial.long_side / parent.long_side)) ** 2 + 0.1 * other_layers

    def noisy(self, truth, number):
        """Part of the validation images' luck is a model's own."""
        return min(max(truth + 0.006 * drawn(self.seed, "val", number), 0), 1)


class Simulation:
    """The stand-in for the executor, the trainings, the device and the clock at once."""

    away = False

    def __init__(self, world):
        self.world, self.now = world, 0.0
        self.slots = self.workers = world.workers
        self.machine = Machine("a simulation", world.speed > 1, 0, 1)
        self.is_here, self.usual_seconds = not world.is_remote, 0.0
        self.alone, self.busy_s, self.builds = [], 0.0, 0
        self._ending, self._timings, self._latencies, self._losses = {}, deque(), {}, {}

    def run(self, options, progress=None):
        trainings = _Side(self, poll=self._poll_trainings)
        measuring = _Side(self, poll=self._poll_timings)
        patches = {
            "time.monotonic": lambda: self.now,
            "nasx.search.connections.executor_for": lambda *_: _Side(self, start=lambda _: None),
            "nasx.search.preparation.missing_weights": lambda *_: [],
            "nasx.search.session.TrainingQueue": lambda *_: trainings,
            "nasx.search.session.MeasuringQueue": lambda *_: measuring,
            "nasx.search.session.TrialGraphs": self._for_study,
            "nasx.search.session.OptunaMirror": lambda study, *_: Mirror(study),
            "nasx.search.session.retime": lambda *_: (),
            "nasx.search.session.ImageStore": lambda *_: None,
        }
        with ExitStack() as stack:
            for name, value in patches.items():
                stack.enter_context(mock.patch(name, value))
            return api.search(options, *filter(None, [progress]))

    running = property(lambda self: len(self._ending))
    free = property(lambda self: self.workers - self.running)
    backlog = property(lambda self: len(self._timings))

    def call(self, task):
        return self.world.step_s({}, task.candidate)

    def close(self):
        pass

    def cancel(self):
        self._ending.clear()

    def _for_study(self, study, classes):
        self._study = study
        return self

    def keep_only(self, trials):
        pass

    def is_kept(self, trial):
        return True

    def network(self, trial):
        candidate = self._candidate(trial)
        key, counts = digest(candidate.network()), Operations.of(candidate, 2)
        if key not in self._latencies:
            self.now += EXPORT_S
            self._latencies[key] = self.world.latency_ms(trial.params, candidate)
        return Network(graph=key, size_bytes=1, parameters=counts.parameters, macs=counts.macs)

    def graph(self, trial):
        return Graph(b"", trial.graph)

    def submit(self, graph):
        if graph.key not in [key for _, key in self._timings]:
            begins = self._timings[-1][0] if self._timings else self.now
            self._timings.append((begins + self.world.timing_s, graph.key))

    def start(self, trial, view, end, *, is_alone):
        world, candidate = self.world, self._candidate(trial)
        per_epoch = candidate.recipe.steps_per_epoch(view.settings.images["train"])
        epoch_s = per_epoch * world.step_s(trial.params, candidate)
        epochs = trial.epochs
        if trial.parent is not None and end < math.inf:
            epochs = min(epochs, max(int((end - self.now - START_S) / epoch_s), 1))
        parent = next((each for each in view.trials if each.trial == trial.parent), None)
        loss = self._losses.get(trial.parent, 0.0)
        loss += world.loss_of_a_change(trial, parent) if parent else 0
        self._losses[trial.trial] = loss * 300 / (300 + epochs * per_epoch)
        truth = world.score(trial.params, candidate, (trial.epochs_before + epochs) * per_epoch)
        truth -= self._losses[trial.trial]
        # A resize has the luck of its parent's seed.
        seeded = trial.parent if trial.stage is Stage.INHERITED else trial.trial
        truth = world.truths[trial.trial] = max(truth + 0.004 * drawn(world.seed, seeded), 0)
        scores = dict.fromkeys(["ap", "ap50", "voc_ap50"], world.noisy(truth, trial.trial))
        seconds = epochs * epoch_s
        outcome = Outcome(**scores, seconds=seconds, epochs_done=epochs)
        self._ending[trial.trial] = self.now + START_S + seconds, outcome
        self.busy_s += seconds
        self.alone += [trial.trial] * is_alone

    def _candidate(self, trial):
        return self._study.trial_folder(trial.trial).candidate()

    def _wait(self, timeout_s):
        """To the next event, in strides short enough to notice a deadline."""
        due = [end for end, _ in (*self._ending.values(), *self._timings)]
        if timeout_s:
            self.now = max(min([self.now + max(1, self.now / 1000), *due]), self.now)

    def _poll_trainings(self, timeout_s):
        self._wait(timeout_s)
        for number in [number for number, (end, _) in self._ending.items() if end <= self.now]:
            yield events.TrainingEnded(number, self._ending.pop(number)[1])

    def _poll_timings(self, timeout_s=0):
        self._wait(timeout_s)
        while self._timings and self._timings[0][0] <= self.now:
            key = self._timings.popleft()[1]
            self.usual_seconds, self.builds = self.world.timing_s, self.builds + 1
            timing = Measurement(latency_ms=self._latencies[key], p99_ms=None, samples=9)
            yield events.Measured(key, timing)


class _Side:
    """The simulation, with the methods of one of its roles in front."""

    def __init__(self, simulation, **methods):
        vars(self).update(methods, _simulation=simulation)

    def __getattr__(self, name):
        return getattr(self._simulation, name)

    def __str__(self):
        return "a simulation"
