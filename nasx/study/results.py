"""Fronts, derived from a study's trials and measurements."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from nasx.common.errors import NasxError, suggest
from nasx.devices.records import Setup
from nasx.metrics.pareto import front
from nasx.spec.space import Metric
from nasx.study.folder import Study
from nasx.study.records import Role, StudySettings, Trial


@dataclass(frozen=True)
class Cost:
    name: str
    unit: str
    short: str  # for a column's heading
    of: Callable[[Trial], float | None]
    measured: bool = False  # on the device

    @property
    def label(self) -> str:
        return f"{self.name[0].upper()}{self.name[1:]} ({self.unit})"


COSTS = {
    "latency": Cost("latency", "ms", "ms", lambda t: t.latency_ms, measured=True),
    "params": Cost(
        "parameters", "millions", "Mparam", lambda t: t.parameters and t.parameters / 1e6
    ),
    "flops": Cost("FLOPs", "billions, 2 per MAC", "GFLOP", lambda t: t.macs and 2 * t.macs / 1e9),
    "size": Cost("file size", "MB", "MB", lambda t: t.size_bytes and t.size_bytes / 1e6),
    "energy": Cost(
        "energy",
        "mJ",
        "mJ",
        lambda t: t.measurement.energy_mj if t.measurement else None,
        measured=True,
    ),
}
METRICS = {"ap": "AP", "ap50": "AP50", "voc_ap50": "VOC AP50"}


def own_cost(settings: StudySettings) -> str:
    """What the study's front is drawn against, unless the reader chooses."""
    return settings.objective if settings.objective in COSTS else "latency"


def front_of(
    trials: list[Trial],
    x: str = "latency",
    max_latency_ms: float | None = None,
    metric: Metric = "ap",
    role: Role = "search",
) -> list[Trial]:
    """The best trade-offs of `metric` against `x` among trials trained in full and measured."""
    if x not in COSTS:
        raise NasxError(f"'{x}' is not something to trade AP against. {suggest(x, COSTS)}")
    eligible, points = [], []
    for trial in trials:
        within = max_latency_ms is None or (trial.latency_ms or 0) <= max_latency_ms
        if (
            (trial.state, trial.role) == ("complete", role)
            and within
            and (cost := COSTS[x].of(trial))
        ):
            eligible.append(trial)
            points.append((cost, trial.score(metric)))
    return [eligible[i] for i in front(points)]


def latency_error(trials: list[Trial]) -> tuple[float, int] | None:
    """The latency model's mean relative error on the latest candidates, and their number.

    Each was predicted before it was timed, so none was among what the model was fitted to.
    """
    by_graph = {t.graph: t for t in trials[::-1] if t.predicted_ms and t.latency_ms}
    errors = [abs((t.predicted_ms or 0) / (t.latency_ms or 1) - 1) for t in by_graph.values()]
    latest = errors[: min(-(-len(errors) // 2), 30)]
    return (sum(latest) / len(latest), len(latest)) if len(errors) >= 4 else None


@dataclass(frozen=True)
class Results:
    """A study as one device sees it."""

    study: str
    settings: StudySettings
    device: Setup
    trials: list[Trial]
    x: str = "latency"
    max_latency_ms: float | None = None
    other_devices: tuple["Results", ...] = ()
    overhead_ms: float = 0.0  # of the user's pipeline; already taken off the limit

    @staticmethod
    def read(study: Study, x: str | None = None, max_latency_ms: float | None = None) -> "Results":
        settings, measurements = study.settings(), study.measurements()
        trials, cost = study.stored_trials(), x or own_cost(settings)
        front_of([], cost)  # refuses a wrong name

        def on(device: Setup, limit: float | None, others: tuple[Results, ...] = ()) -> Results:
            latest = study.latest(measurements, device)
            timed = [trial.measured(latest.get(trial.graph or "")) for trial in trials]
            return Results(study.name, settings, device, timed, cost, limit, others)

        devices = {timed.device.key: timed.device for timed in measurements}
        devices.pop(settings.device.key, None)
        others = tuple(on(device, max_latency_ms) for device in devices.values())
        # The search's own latency budget was for its own device.
        return on(settings.device, max_latency_ms or settings.max_latency_ms, others)

    @property
    def front(self) -> list[Trial]:
        return self.front_on(self.x)

    @property
    def finalists(self) -> list[Trial]:
        """The front of the trials that got the long schedule."""
        return self.front_on(self.x, "finalist")

    @property
    def baselines(self) -> list[Trial]:
        return [t for t in self.trials if (t.role, t.state) == ("baseline", "complete")]

    @property
    def is_own_device(self) -> bool:
        return self.device.key == self.settings.device.key

    @property
    def tally(self) -> str:
        states = Counter(trial.state.replace("_", " ") for trial in self.trials)
        return ", ".join(f"{number} {state}" for state, number in states.items()) or "no trials"

    def unlimited(self) -> "Results":
        return replace(self, max_latency_ms=None, overhead_ms=0.0)

    def against(self, x: str) -> "Results":
        return replace(self, x=x)

    def front_on(self, x: str, role: Role = "search") -> list[Trial]:
        return front_of(self.trials, x, self.max_latency_ms, self.settings.metric, role)

    def score(self, trial: Trial) -> float:
        return trial.score(self.settings.metric)
