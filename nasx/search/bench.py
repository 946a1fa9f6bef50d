"""A search's dealings with its device: exporting trials, timing them, and timing them again."""

import bisect
import time
from dataclasses import replace

from nasx.common.errors import NasxError
from nasx.common.progress import Progress, count
from nasx.devices.device import Device
from nasx.devices.graph import Graph
from nasx.export.onnx_file import load_onnx
from nasx.export.to_onnx import to_onnx
from nasx.models.detector import untrained
from nasx.search.executors.quiet import Quiet
from nasx.search.timer import Timer
from nasx.search.work import Work
from nasx.spec.candidate import Candidate
from nasx.study.folder import ONNX
from nasx.study.ledger import Ledger
from nasx.study.records import StudySettings, Trial
from nasx.study.results import front_of

RETIME_S = 1.5  # a model, at least
_DRIFT = 1.5  # how far a shared machine's speed may move
_MOST_RETIMED = 40


class Bench:
    def __init__(
        self,
        device: Device,
        ledger: Ledger,
        settings: StudySettings,
        quiet: Quiet | None,
        progress: Progress,
    ) -> None:
        self.device, self._ledger, self._settings = device, ledger, settings
        self._progress = progress
        self.timer = Timer(device, ledger.add_measurement, quiet, progress)
        self._graphs: dict[str | None, Graph] = {}  # of the trials that may be timed again
        self._exported: dict[object, Trial] = {}  # by network
        self._contenders: list[Trial] = []

    def submit(self, trial: Trial, candidate: Candidate | None) -> None:
        """Have it timed, unless its network has been. `candidate` is None for an ONNX file."""
        if candidate and not trial.graph:
            work = Work.of(candidate, len(self._settings.classes))
            twin = self._exported.get(candidate.network(), trial)
            known = {"graph": twin.graph, "size_bytes": twin.size_bytes}
            trial = self._ledger.update(
                trial.trial, parameters=work.parameters, macs=work.macs, **known
            )
        if trial.measurement:
            return
        self._progress.status(f"Trial {trial.trial}: timing")
        graph = self._graph(trial)
        if not trial.graph:
            trial = self._ledger.update(trial.trial, graph=graph.key, size_bytes=len(graph.data))
        if candidate:
            self._exported[candidate.network()] = trial
        self._graphs[graph.key] = graph
        self.timer.submit(graph)

    def error_of(self, trial: Trial) -> str | None:
        return self.timer.errors.get(trial.graph or "")

    def review(self) -> None:
        """Find the trials that this machine's drift could keep off the front, or put on it."""
        settings, trials = self._settings, self._ledger.trials
        if self.device.setup.runtime == "onnxruntime" and not settings.device.remote:
            best = front_of(trials, metric=settings.metric)
            latencies = [t.latency_ms or 0 for t in best]

            def lead(trial: Trial) -> float:
                clearly_faster = bisect.bisect_left(latencies, (trial.latency_ms or 0) / _DRIFT)
                bar = best[clearly_faster - 1].score(settings.metric) if clearly_faster else -1
                return trial.score(settings.metric) - bar

            done = [t for t in trials if t.state == "complete"]
            near = sorted((t for t in done if lead(t) > 0), key=lead, reverse=True)
            ranked = [*(t for t in done if t.role == "baseline"), *best, *near]
            self._contenders = list({t.graph: t for t in ranked}.values())[:_MOST_RETIMED]
        kept = {t.graph for t in self._contenders} | {t.graph for t in trials if t.unfinished}
        self._graphs = {key: graph for key, graph in self._graphs.items() if key in kept}

    def retime_seconds(self) -> float:
        return RETIME_S + sum(
            max(RETIME_S, 0.045 * (t.latency_ms or 0)) + 3 * (t.graph not in self._graphs)
            for t in self._contenders
        )

    def retime(self, deadline: float) -> None:
        """Time the contenders again in alternation, so that drift cannot decide their order."""
        self.review()
        in_time = time.monotonic() + self.retime_seconds() - RETIME_S < deadline
        if len(self._contenders) > 1 and in_time:
            self._progress.status(
                f"Timing {count(len(self._contenders), 'model')} again, side by side"
            )
            graphs = [self._graph(trial) for trial in self._contenders]
            try:
                measurements = self.device.compare(graphs)
            except NasxError as error:
                self._progress.note(f"Their first timings stand: {error}")
                return
            for graph, measurement in zip(graphs, measurements, strict=True):
                self._ledger.add_measurement(graph.key, measurement)

    def keep_errors(self) -> None:
        """Or every continuation would spend an engine build on the same failure."""
        for trial in self._ledger.trials:
            if trial.state == "untimed" and (error := self.error_of(trial)):
                errors = trial.timing_errors | {self._settings.device.key: error}
                self._ledger.update(trial.trial, timing_errors=errors)
                self._progress.note(f"Trial {trial.trial} is trained, but not timed: {error}")

    def _graph(self, trial: Trial) -> Graph:
        """Latency does not depend on the weights, so a trial's spec is enough."""
        if trial.graph in self._graphs:
            return self._graphs[trial.graph]
        folder, classes = self._ledger.study.trial_folder(trial.trial), self._settings.classes
        if (folder / ONNX).exists():
            graph = Graph.of(load_onnx(folder / ONNX))
        else:
            candidate = Candidate.read(folder / "spec.yaml")
            try:
                graph = Graph.of(to_onnx(untrained(candidate, len(classes)), classes))
            except (MemoryError, RuntimeError) as error:
                said = str(error).partition("\n")[0] or type(error).__name__
                raise NasxError(f"It could not be exported: {said}") from error
        return replace(graph, key=trial.graph or graph.key)
