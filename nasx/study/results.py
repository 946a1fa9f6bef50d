"""Fronts, derived from a study's trials and measurements."""

from collections.abc import Callable
from dataclasses import dataclass

from nasx.common.errors import NasxError, suggest
from nasx.devices.records import Setup
from nasx.metrics.pareto import front
from nasx.study.folder import Study
from nasx.study.records import StudySettings, Trial


@dataclass(frozen=True)
class Cost:
    name: str
    unit: str
    of: Callable[[Trial], float | None]


COSTS = {
    "latency": Cost("latency", "ms", lambda t: t.latency_ms),
    "params": Cost("parameters", "millions", lambda t: t.parameters and t.parameters / 1e6),
    "flops": Cost("FLOPs", "billions, 2 per MAC", lambda t: t.macs and 2 * t.macs / 1e9),
    "size": Cost("file size", "MB", lambda t: t.size_bytes and t.size_bytes / 1e6),
    "energy": Cost("energy", "mJ", lambda t: t.measurement.energy_mj if t.measurement else None),
}


def front_of(
    trials: list[Trial], x: str = "latency", max_latency_ms: float | None = None
) -> list[Trial]:
    """The best trade-offs of AP against `x` among trials that are trained in full and measured."""
    if x not in COSTS:
        raise NasxError(f"'{x}' is not something to trade AP against. {suggest(x, COSTS)}")
    eligible, points = [], []
    for trial in trials:
        within = max_latency_ms is None or (trial.latency_ms or 0) <= max_latency_ms
        if trial.state == "complete" and within and (cost := COSTS[x].of(trial)):
            eligible.append(trial)
            points.append((cost, trial.ap or 0.0))
    return [eligible[i] for i in front(points)]


@dataclass(frozen=True)
class Results:
    """A study as one device sees it."""

    study: str
    settings: StudySettings
    device: Setup
    trials: list[Trial]
    front: list[Trial]
    x: str = "latency"
    max_latency_ms: float | None = None
    other_devices: tuple["Results", ...] = ()

    @staticmethod
    def read(study: Study, x: str = "latency", max_latency_ms: float | None = None) -> "Results":
        settings = study.settings()
        limit = max_latency_ms or settings.max_latency_ms

        def on(device: Setup, limit: float | None, others: tuple[Results, ...] = ()) -> Results:
            trials = study.trials(device)
            chosen = front_of(trials, x, limit)
            return Results(study.name, settings, device, trials, chosen, x, limit, others)

        devices = {timed.device.key: timed.device for timed in study.measurements()}
        devices.pop(settings.device.key, None)
        # The search's own latency budget was for its own device.
        return on(settings.device, limit, tuple(on(d, max_latency_ms) for d in devices.values()))
