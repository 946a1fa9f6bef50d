"""Timing models again at the end of a search, side by side, so that drift decides no front."""

import bisect
import time
from collections.abc import Iterator

from nasx.common.errors import NasxError
from nasx.devices.comparison import MOST_TOGETHER
from nasx.devices.device import ATTEMPTS, Device
from nasx.devices.graph import Graph
from nasx.devices.predicted import AnyDevice
from nasx.search.events import Event, Measured, RetimingBegun, RetimingFailed
from nasx.search.measuring.graphs import TrialGraphs
from nasx.study.trial import Trial
from nasx.study.view import StudyView

_MODEL_S = 1.5  # to time one model, at least
_EXPORT_S = 3.0
_RUNS = 45  # of a slow model, with its warm-up
_DRIFT = 1.5  # how far a shared machine's speed may move


def contenders(view: StudyView) -> list[Trial]:
    """The trials to time again, the most important first, with one for each graph.

    On a board they are those that were disturbed. On this machine they also include every trial
    that drift could keep off the front, or put on it.
    """
    if not view.settings.device.traits.alternates:
        return []
    timed = [trial for trial in view.trials if trial.complete]
    disturbed = [trial for trial in timed if trial.disturbed]
    front = view.against("latency").front
    latencies = [trial.latency_ms or 0 for trial in front]

    def lead(trial: Trial) -> float:
        """Its score above that of the best trial which is clearly faster."""
        assert trial.measurement
        faster = bisect.bisect_left(latencies, trial.measurement.likely_ms / _DRIFT)
        return view.score(trial) - (view.score(front[faster - 1]) if faster else -1)

    ranked = sorted(disturbed, key=lead, reverse=True)
    if not view.settings.device.remote:
        near = sorted((trial for trial in timed if lead(trial) > 0), key=lead, reverse=True)
        ranked = [*view.baselines, *reversed(view.choices), *front, *near, *ranked]
    distinct = list({trial.graph: trial for trial in ranked}.values())
    return distinct[:MOST_TOGETHER] if len(distinct) > 1 or disturbed else []


def retiming_seconds(trials: list[Trial], graphs: TrialGraphs) -> float:
    """About how long it takes to time these trials once more."""
    timing_s = sum(max(_MODEL_S, _RUNS * (trial.latency_ms or 0) / 1000) for trial in trials)
    return timing_s + _EXPORT_S * sum(not graphs.is_kept(trial) for trial in trials)


def retime(
    view: StudyView, device: AnyDevice, graphs: TrialGraphs, deadline: float
) -> Iterator[Event]:
    """Time the contenders in turns. A disturbed round is repeated while there is time."""
    if not isinstance(device, Device):
        return
    trials = contenders(view)
    for _ in range(ATTEMPTS):
        if not trials or time.monotonic() + retiming_seconds(trials, graphs) > deadline:
            return
        yield RetimingBegun(len(trials))
        exported = list(_exportable(trials, graphs))
        try:
            measurements = device.compare(exported, attempts=1) if exported else []
        except NasxError as error:
            yield RetimingFailed(str(error))
            return
        for graph, measurement in zip(exported, measurements, strict=True):
            yield Measured(graph.key, measurement)
        if not any(measurement.disturbed for measurement in measurements):
            return


def _exportable(trials: list[Trial], graphs: TrialGraphs) -> Iterator[Graph]:
    for trial in trials:
        try:
            yield graphs.graph(trial)
        except NasxError:
            # Its spec is damaged, so it keeps its first timing.
            continue
