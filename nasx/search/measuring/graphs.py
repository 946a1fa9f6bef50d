"""Each trial's ONNX graph, for timing. Latency does not depend on weights, so random ones do."""

from collections.abc import Iterable
from dataclasses import replace

import onnx

from nasx.common.errors import NasxError
from nasx.deploy.onnx.counts import count_onnx
from nasx.deploy.onnx.file import load_onnx
from nasx.deploy.onnx.to_onnx import to_onnx
from nasx.devices.graph import Graph
from nasx.devices.graph_work import work_of
from nasx.models.counts import ShapesOnly, count
from nasx.models.detector import Detector, untrained
from nasx.spec.candidate import Candidate
from nasx.study.folder import Study
from nasx.study.trial import Network, Trial
from nasx.surrogate.work import named


class TrialGraphs:
    """Exports trials, and keeps the graphs that may be wanted again. An export takes seconds."""

    def __init__(self, study: Study, classes: list[str]) -> None:
        self._study, self._classes = study, classes
        self._kept: dict[str, Graph] = {}  # by key
        self._networks: dict[object, Network] = {}  # Trials that differ only in recipe share one.

    def network(self, trial: Trial) -> Network:
        """The key and the counts of a trial's graph."""
        folder = self._study.trial_folder(trial.trial)
        file = folder.onnx()
        if file:
            model = load_onnx(file)
            return self._described(Graph.of(model), *count_onnx(model))
        candidate = folder.candidate()
        if candidate.network() not in self._networks:
            graph = self._export(candidate)
            with ShapesOnly():
                detector = Detector(candidate, len(self._classes))
            counts = count(detector)
            network = self._described(graph, counts.parameters, counts.macs)
            self._networks[candidate.network()] = network
        return self._networks[candidate.network()]

    def graph(self, trial: Trial) -> Graph:
        """The graph of a trial whose network is known."""
        assert trial.graph
        if trial.graph not in self._kept:
            folder = self._study.trial_folder(trial.trial)
            file = folder.onnx()
            graph = Graph.of(load_onnx(file)) if file else self._export(folder.candidate())
            # Another version of torch may write the same network otherwise.
            self._kept[trial.graph] = replace(graph, key=trial.graph)
        return self._kept[trial.graph]

    def is_kept(self, trial: Trial) -> bool:
        return trial.graph in self._kept

    def keep_only(self, trials: Iterable[Trial]) -> None:
        """Free the memory of all other graphs."""
        wanted = {trial.graph for trial in trials}
        self._kept = {key: graph for key, graph in self._kept.items() if key in wanted}

    def _described(self, graph: Graph, parameters: int | None, macs: int | None) -> Network:
        self._kept[graph.key] = graph
        work = named(work_of(onnx.load_from_string(graph.data)))
        return Network(
            graph=graph.key, size_bytes=len(graph.data), parameters=parameters, macs=macs, work=work
        )

    def _export(self, candidate: Candidate) -> Graph:
        try:
            return Graph.of(to_onnx(untrained(candidate, len(self._classes)), self._classes))
        except (MemoryError, RuntimeError) as error:
            said = str(error).partition("\n")[0] or type(error).__name__
            raise NasxError(f"It could not be exported: {said}") from error
