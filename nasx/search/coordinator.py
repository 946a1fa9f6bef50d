"""The search loop, and the only writer of a study's trials."""

import math
import re
import textwrap
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from nasx.common.errors import NasxError
from nasx.common.progress import Progress, duration
from nasx.data.dataset import Dataset
from nasx.metrics.pareto import front
from nasx.search.bench import Bench
from nasx.search.chooser import Chooser
from nasx.search.clock import Clock
from nasx.search.executors.base import Executor
from nasx.search.executors.task import Failed
from nasx.search.extras import Baseline, Extras
from nasx.search.plan import OVERHEAD_S
from nasx.search.tasks import Data, Outcome, Train
from nasx.search.timer import SAME_IN_A_ROW
from nasx.search.trainings import Trainings
from nasx.spec.candidate import Candidate
from nasx.spec.space import SEED
from nasx.study.ledger import Ledger
from nasx.study.records import StudySettings, Trial
from nasx.study.results import COSTS, METRICS, front_of, own_cost

_ANY_IN_A_ROW = 8
_POLL_S = 0.05


def _stop_if_repeated(reasons: list[str]) -> None:
    last = [re.sub(r"\d+(\.\d+)?(e[-+]?\d+)?", "", reason) for reason in reasons[-SAME_IN_A_ROW:]]
    if len(reasons) >= _ANY_IN_A_ROW or (len(last) == SAME_IN_A_ROW and len(set(last)) == 1):
        raise NasxError(f"{len(reasons)} trials in a row failed. The last: {reasons[-1]}")


@dataclass
class Coordinator:
    settings: StudySettings
    dataset: Dataset
    ledger: Ledger
    chooser: Chooser
    bench: Bench
    executor: Executor
    clock: Clock
    progress: Progress

    def __post_init__(self) -> None:
        self._trainings = Trainings(self.executor, self.ledger, self.progress)
        self._extras = Extras(self.settings, self.dataset, self.ledger, self.progress)
        self._lineup: deque[tuple[int, Candidate]] = deque()  # exported, not yet training
        self._failures: list[str] = []  # in a row
        self._end = self.clock.deadline  # when training must be over
        self._exhausted = False  # until the next news

    def run(self, baselines: list[Baseline]) -> None:
        try:
            self._take_in_news()
            self._extras.enter_baselines(baselines)
            self._time_the_untimed()
            if self.clock.used_up:
                self._work({"baseline"}, lambda: None, lambda: math.inf)
            else:
                self._work({"baseline", "search"}, self._choose, lambda: self._end)
            self.progress.status("Waiting for the last timings")
            self.bench.timer.wait(self.clock.deadline - OVERHEAD_S)
            self.bench.retime(self.clock.deadline - OVERHEAD_S / 2)
            self._extras.enter_finalists()
            self._work({"finalist"}, lambda: None, lambda: math.inf)
            late = self.settings.manner.finalists > 0
            self._extras.score_on_test(math.inf if late else self.clock.deadline - OVERHEAD_S / 2)
            self.clock.save(finished=True)
        finally:
            self.bench.timer.close()
            with suppress(OSError):  # on a full disk, they stay as a kill would leave them
                self.bench.keep_errors()
                self._park({"baseline", "search", "finalist"})
                self.clock.save()

    def _time_the_untimed(self) -> None:
        """Those that are likely to be on the front come first, in case the time runs out."""
        trials = [trial for trial in self.ledger.trials if trial.state == "untimed"]
        likely = front([(t.macs or 0, t.score(self.settings.metric)) for t in trials])
        for trial in (trials[i] for i in dict.fromkeys([*likely, *range(len(trials))])):
            hopeless = self.settings.device.key in trial.timing_errors
            if not hopeless and time.monotonic() < self._end:
                self.bench.submit(self.ledger[trial.trial], None)
                self.bench.timer.wait(self._end, backlog=0 if self.bench.device.is_here else 2)

    def _work(
        self, roles: set[str], choose: Callable[[], Trial | None], end: Callable[[], float]
    ) -> None:
        """Train what is unfinished in these roles, and then whatever `choose` gives."""
        waiting = deque(t for t in self.ledger.trials if t.unfinished and t.role in roles)
        self._exhausted = False
        while (left_s := end() - time.monotonic()) > 0:
            self._take_in_news()
            self._start_the_lineup()
            self._take_in_news()  # of any that it turned away
            lined_up = False
            if self._has_room() and (waiting or not self._exhausted):
                trial = waiting.popleft() if waiting else choose()
                self._exhausted, lined_up = trial is None, trial is not None
                if trial:
                    self._line_up(trial)
            if self._exhausted and not (self._lineup or self._trainings.running):
                break
            remark = f"; the search has {duration(left_s)} left" if left_s < math.inf else ""
            for ended in self._trainings.poll(0 if lined_up else _POLL_S, remark):
                self._conclude(*ended)
            self.clock.tick()
        self._park(roles)

    def _take_in_news(self) -> None:
        self.bench.timer.wait(0)  # raises what broke its thread
        # A board's verdict can come after the training, which then does not count as failed.
        _stop_if_repeated(self.bench.timer.errors_in_a_row)
        if news := self.ledger.news():
            for trial in news:
                self.chooser.learn(trial)
            self.bench.review()
            closing_s = self.bench.retime_seconds() + self._extras.test_seconds() + OVERHEAD_S
            self._end, self._exhausted = self.clock.deadline - closing_s, False

    def _has_room(self) -> bool:
        """A board times the next candidate while this one trains. A local timing runs alone."""
        timer, here = self.bench.timer, self.bench.device.is_here
        ahead = self.executor.slots // 8 + (not here)
        busy = timer.backlog > (0 if here else 1) and not timer.away
        if busy and not here and not self._trainings.running:
            self.progress.status(f"Waiting for {self.bench.device.transport.name}")
        return not busy and len(self._lineup) < self._trainings.free + ahead

    def _choose(self) -> Trial | None:
        timer, left_s = self.bench.timer, self._end - time.monotonic()
        timing_s = float(np.median(timer.durations_s or [0]))
        if (timer.backlog + 1) * timing_s > left_s and not timer.away:
            return None
        if len(self._lineup) >= self._trainings.free:  # it will have to wait for a worker
            tasks = self._trainings.running.values()
            left_s -= min((self.chooser.costs.seconds_of(t.candidate) for t in tasks), default=0)
        if (row := self.chooser.next(left_s - timing_s * self._timed_first)) is None:
            return None
        candidate = self.chooser.pool.candidates[row]
        return self.ledger.add(
            {"spec.yaml": candidate.as_file()},
            params=self.chooser.params[row],
            key=candidate.key,
            input_size=str(candidate.image_size),
            predicted_ms=self.chooser.predicted_ms(row),
        )

    @property
    def _timed_first(self) -> bool:
        return self.bench.device.is_here or self.settings.max_latency_ms is not None

    def _line_up(self, trial: Trial) -> None:
        if trial.resumable:
            trial = self.ledger.update(trial.trial, state="running", resumable=False, reason=None)
        candidate = Candidate.read(self.ledger.study.trial_folder(trial.trial) / "spec.yaml")
        try:
            self.bench.submit(trial, candidate)
        except NasxError as error:
            self._fail(trial.trial, str(error))
        else:
            self._lineup.append((trial.trial, candidate))

    def _start_the_lineup(self) -> None:
        while self._lineup and self._trainings.free > 0:
            (number, candidate), settings = self._lineup[0], self.settings
            trial = self.ledger[number]
            error = self.bench.error_of(trial)
            if self._timed_first and not (trial.measurement or error or self.bench.timer.away):
                return
            self._lineup.popleft()
            searched = trial.role == "search"
            if error:
                self._fail(number, error)
            elif searched and (trial.latency_ms or 0) > (settings.max_latency_ms or math.inf):
                self._end_trial(number, state="over_budget", reason="slower than --max-latency")
            else:
                rungs = self.chooser.rungs(trial) if searched and settings.manner.stopping else []
                seed = int(trial.params.get(SEED, settings.seed) or 0)
                data, every = (
                    Data(settings.data, settings.fingerprint),
                    settings.manner.checkpoint_every,
                )
                self._trainings.start(
                    number, Train(candidate, data, seed, settings.metric, rungs, every)
                )

    def _conclude(self, number: int, task: Train, outcome: Outcome | Failed) -> None:
        if isinstance(outcome, Failed):
            if offline := outcome.kind == "NoWeights":  # the next run may be able to get them
                self.chooser.bar_backbone(task.candidate.backbone.name)
            self._fail(number, outcome.reason, resumable=offline)
            return
        self._failures.clear()
        if (trial := self.ledger[number]).role == "search":
            self.chooser.costs.observe_training(
                self.chooser.row_of(trial), outcome.seconds, outcome.epochs
            )
        changes: dict[str, object] = {"state": "complete", **outcome.scores}
        if outcome.projected is not None:
            reason = f"after epoch {outcome.epochs}, it had little chance to add to the front"
            changes |= {"state": "stopped", "projected": outcome.projected, "reason": reason}
        self._end_trial(number, curve=outcome.curve, seconds=outcome.seconds, **changes)

    def _fail(self, number: int, reason: str, resumable: bool = False) -> None:
        self._end_trial(number, state="failed", reason=reason, resumable=resumable)
        self._failures.append(reason)
        _stop_if_repeated(self._failures)

    def _park(self, roles: set[str]) -> None:
        """What is unfinished keeps its checkpoint, for the next run."""
        self._trainings.cancel()
        self._lineup.clear()
        for trial in self.ledger.trials:
            if trial.state == "running" and trial.role in roles:
                reason = "the search ended first"
                self.ledger.update(trial.trial, state="stopped", resumable=True, reason=reason)
        self.ledger.news()

    def _end_trial(self, number: int, **changes: object) -> None:
        trial = self.ledger.update(number, ended_s=self.clock.study_s, **changes)
        self._exhausted = False
        metric, x = self.settings.metric, own_cost(self.settings)
        latency = f"{trial.latency_ms:.2f} ms" if trial.latency_ms else "not timed yet"
        outcome = (
            f"{METRICS[metric]} {trial.score(metric):.3f}, {latency}, "
            f"trained in {duration(trial.seconds or 0)}"
            if trial.trained
            else f"{trial.state.replace('_', ' ')}: {trial.reason}"
        )
        values = ", ".join(f"{name} {value}" for name, value in trial.params.items())
        about = values if trial.role == "search" else f"{trial.role}: {trial.name}"
        self.progress.note(f"Trial {number}: {outcome}\n  {about}")
        best = front_of(self.ledger.trials, x, self.settings.max_latency_ms, metric)
        if any(point.trial == number for point in best):
            points = " ".join(f"{t.score(metric):.2f}@{COSTS[x].of(t):.2f}" for t in best)
            line = f"  Front so far ({METRICS[metric]}@{COSTS[x].name}): {points}"
            self.progress.note(textwrap.fill(line, 80, subsequent_indent="    "))
