"""The search loop, and the only writer of a study's trials."""

import math
import textwrap
import time
from collections import deque
from contextlib import closing

import numpy as np
import torch

from nasx.common.errors import NasxError
from nasx.common.progress import Progress, count, duration
from nasx.data.dataset import Dataset
from nasx.data.store import ImageStore
from nasx.devices.device import Device
from nasx.devices.graph import Graph
from nasx.export.counts import count as count_model
from nasx.export.to_onnx import to_onnx
from nasx.models.detector import untrained
from nasx.search.chooser import Chooser
from nasx.search.plan import OVERHEAD_S
from nasx.search.timer import Timer
from nasx.search.trial import graph_of, train_candidate
from nasx.study.folder import Study
from nasx.study.mirror import OptunaStudy
from nasx.study.records import StudySettings, Trial
from nasx.study.results import front_of
from nasx.training.loop import OutOfTime

_FAILURES_IN_A_ROW = 3
_RETIME_S = 1.5  # a model, at least


def _stop_if_repeated(reasons: list[str]) -> None:
    if len(reasons) >= _FAILURES_IN_A_ROW:
        raise NasxError(f"{len(reasons)} trials in a row failed. The last: {reasons[-1]}")


class Coordinator:
    def __init__(
        self,
        study: Study,
        settings: StudySettings,
        dataset: Dataset,
        device: Device,
        chooser: Chooser,
        deadline: float,
        progress: Progress,
    ) -> None:
        self._study, self._settings, self._dataset = study, settings, dataset
        self._device, self._chooser = device, chooser
        self._deadline, self._progress = deadline, progress
        self._optuna = OptunaStudy(study, settings.space)
        self._timer = Timer(device, study, progress)
        self._waiting: deque[tuple[int, Trial]] = deque()  # exported, not yet trained
        self._graphs: dict[int, Graph] = {}  # of the trials that may be timed again
        self._failures: list[str] = []  # in a row

    def run(self) -> None:
        try:
            with closing(self._timer):
                self._take_over()
                for name in ("train", "val"):  # decoded now, so that no trial's time pays for it
                    ImageStore(self._dataset.split(name), progress=self._progress)
                while self._fill():
                    self._train(*self._waiting.popleft())
                self._progress.status("Waiting for the last timings")
                self._timer.wait(self._deadline - OVERHEAD_S)
                self._retime()
        finally:
            self._keep_timing_errors()
            self._stop_running()

    def _keep_timing_errors(self) -> None:
        """Or every continuation would spend an engine build on the same failure."""
        for trial in self._trials():
            if trial.state == "untimed" and (error := self._timer.errors.get(trial.graph or "")):
                errors = trial.timing_errors | {self._settings.device.key: error}
                self._save(trial, timing_errors=errors)
                self._progress.note(f"Trial {trial.trial} is trained, but not timed: {error}")

    def _trials(self) -> list[Trial]:
        return self._study.trials(self._settings.device)

    def _stop_running(self) -> None:
        for trial in self._trials():
            if trial.state == "running":
                self._save(trial, state="stopped", reason="the search ended first")
        self._optuna.tell(self._trials())

    def _take_over(self) -> None:
        """Pick up what an earlier run left: trials it did not end, and models it did not time."""
        self._stop_running()
        for trial in self._trials():
            hopeless = self._settings.device.key in trial.timing_errors
            if trial.state == "untimed" and not hopeless and time.monotonic() < self._end():
                self._progress.status(f"Timing trial {trial.trial}")
                self._timer.submit(graph_of(self._study, trial, self._settings.classes))
                self._timer.wait(self._end(), backlog=0 if self._device.is_here else 2)

    def _contenders(self) -> list[Trial]:
        """The trials that this machine's drift could have kept off the front, or put on it."""
        if self._device.setup.runtime != "onnxruntime" or self._settings.device.remote:
            return []
        done = [t for t in self._trials() if t.state == "complete"]
        points = np.array([(t.latency_ms, t.ap) for t in done]).reshape(-1, 2)
        beaten = (points[:, 0] * 1.5 < points[:, :1]) & (points[:, 1] >= points[:, 1:])
        return [trial for trial, row in zip(done, beaten, strict=True) if not row.any()]

    def _end(self) -> float:
        """When training must be over, to leave time for the last timings."""
        each = [
            max(_RETIME_S, 0.045 * (t.latency_ms or 0)) + 3 * (t.trial not in self._graphs)
            for t in self._contenders()
        ]
        return self._deadline - sum(each) - _RETIME_S - OVERHEAD_S

    def _fill(self) -> bool:
        """Line up candidates; a board gets the next one while this one trains."""
        in_step = self._device.is_here or self._settings.max_latency_ms is not None
        while len(self._waiting) < (1 if in_step else 2):
            if self._timer.backlog > 1:
                self._progress.status(f"Waiting for {self._device.transport.name}")
                self._timer.wait(self._end(), backlog=1)
            # A board's verdict can come after the training, which then does not count as failed.
            _stop_if_repeated(self._timer.errors_in_a_row)
            left = self._end() - time.monotonic()
            timing_s = float(np.median(self._timer.durations_s or [0]))
            if (self._timer.backlog + 1) * timing_s > left and not self._timer.away:
                break
            left -= sum(self._chooser.costs.seconds()[index] for index, _ in self._waiting)
            index = self._chooser.next(self._trials(), left - timing_s * in_step)
            if index is None:
                break
            self._prepare(index, in_step)
        return bool(self._waiting)

    def _prepare(self, index: int, wait: bool) -> None:
        pool, classes = self._chooser.pool, self._settings.classes
        candidate, params = pool.candidates[index], pool.params[index]
        trial = Trial(
            trial=self._optuna.ask(params),
            state="running",
            params=params,
            key=pool.keys[index],
            input_size=str(candidate.image_size),
        )
        candidate.write(self._study.trial_folder(trial.trial) / "spec.yaml")
        self._save(trial)
        self._progress.status(f"Trial {trial.trial}: timing")
        model = untrained(candidate, len(classes))
        try:
            graph = Graph.of(to_onnx(model, classes))
        except NasxError as error:
            self._fail(trial, str(error))
            return
        counts = vars(count_model(model))
        trial = self._save(trial, graph=graph.key, size_bytes=len(graph.data), **counts)
        self._graphs[trial.trial] = graph
        self._timer.submit(graph)
        if wait:
            self._timer.wait(self._end())
        self._waiting.append((index, trial))

    def _train(self, index: int, trial: Trial) -> None:
        if error := self._timer.errors.get(trial.graph or ""):
            self._fail(trial, error)
            return
        latency_ms = next(t.latency_ms for t in self._trials() if t.trial == trial.trial)
        if latency_ms and latency_ms > (self._settings.max_latency_ms or math.inf):
            self._report(self._save(trial, state="over_budget", reason="slower than --max-latency"))
            return
        deadline = self._end() - self._chooser.costs.validation_seconds(index)
        try:
            scores, seconds = train_candidate(
                self._chooser.pool.candidates[index],
                self._dataset,
                self._settings,
                self._study.trial_folder(trial.trial),
                deadline,
                f"Trial {trial.trial}",
                self._progress,
            )
        except OutOfTime as error:
            self._report(self._save(trial, state="stopped", reason=str(error)))
        except (torch.OutOfMemoryError, MemoryError):
            self._fail(trial, "It ran out of memory in training.")
        except NasxError as error:
            self._fail(trial, str(error))
        else:
            self._failures.clear()
            self._chooser.costs.observe(index, seconds)
            done = {"ap": scores.ap, "ap50": scores.ap50, "seconds": seconds}
            self._report(self._save(trial, state="complete", **done))

    def _retime(self) -> None:
        """Time the contenders again in alternation, so that drift cannot decide their order."""
        trials = self._contenders()
        if len(trials) > 1 and self._end() + _RETIME_S + OVERHEAD_S / 2 > time.monotonic():
            self._progress.status(f"Timing {count(len(trials), 'model')} again, side by side")
            classes = self._settings.classes
            graphs = [
                self._graphs.get(t.trial) or graph_of(self._study, t, classes) for t in trials
            ]
            for graph, measurement in zip(graphs, self._device.compare(graphs), strict=True):
                self._study.add_measurement(graph.key, self._device.setup, measurement)

    def _save(self, trial: Trial, **changes: object) -> Trial:
        trial = trial.model_copy(update=changes)
        self._study.save_trial(trial)
        return trial

    def _fail(self, trial: Trial, reason: str) -> None:
        self._report(self._save(trial, state="failed", reason=reason))
        self._failures.append(reason)
        _stop_if_repeated(self._failures)

    def _report(self, ended: Trial) -> None:
        trials = self._trials()
        self._optuna.tell(trials)
        kept = {t.trial for t in self._contenders()}
        self._graphs = {n: graph for n, graph in self._graphs.items() if n in kept}
        trial = next(t for t in trials if t.trial == ended.trial)
        latency = f"{trial.latency_ms:.2f} ms" if trial.latency_ms else "not timed yet"
        outcome = (
            f"AP {trial.ap:.3f}, {latency}, trained in {duration(trial.seconds or 0)}"
            if trial.trained
            else f"{trial.state.replace('_', ' ')}: {trial.reason}"
        )
        values = ", ".join(f"{name} {value}" for name, value in trial.params.items())
        self._progress.note(f"Trial {trial.trial}: {outcome}\n  {values}")
        front = front_of(trials, max_latency_ms=self._settings.max_latency_ms)
        if any(point.trial == trial.trial for point in front):
            points = " ".join(f"{t.ap:.2f}@{t.latency_ms:.2f}" for t in front)
            line = f"  Front so far (AP@ms): {points}"
            self._progress.note(textwrap.fill(line, 80, subsequent_indent="    "))
