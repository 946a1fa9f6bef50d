"""A study at one moment. Its front is defined here and nowhere else."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from nasx.metrics.pareto import front
from nasx.study.settings import StudySettings
from nasx.study.trial import Baseline, Promoted, Trial


@dataclass(frozen=True)
class Cost:
    """Something that a score can be traded against."""

    name: str
    unit: str
    short: str  # for a column's heading
    of: Callable[[Trial], float | None]
    measured: bool = False  # on the device
    less: str = "smaller"  # A model with less of it is this.
    least: str = "smallest"

    @property
    def label(self) -> str:
        return f"{self.name[0].upper()}{self.name[1:]} ({self.unit})"


COSTS = {
    "latency": Cost("latency", "ms", "ms", lambda t: t.latency_ms, True, "faster", "fastest"),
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
        less="thriftier",
        least="thriftiest",
    ),
}
METRICS = {"ap": "AP", "ap50": "AP50", "voc_ap50": "VOC AP50"}


def own_cost(settings: StudySettings) -> str:
    """What the study's front is drawn against, unless the reader chooses."""
    return settings.objective if settings.objective in COSTS else "latency"


def first_baseline(settings: StudySettings, trials: list[Trial]) -> Trial | None:
    """The first `--from` or `--baseline` model. Where its file was replaced, the latest one."""
    named = {t.origin.name: t for t in trials if isinstance(t.origin, Baseline)}
    names = [name for name in settings.method.baselines if name in named]
    return next((named[name] for name in [*names, *named]), None)


def latency_limit_ms(max_latency_ms: float | None, min_fps: float | None) -> float | None:
    """The stricter of --max-latency and --min-fps."""
    return min(filter(None, [max_latency_ms, min_fps and 1000 / min_fps]), default=None)


def goal_latency_ms(settings: StudySettings, trials: list[Trial]) -> float | None:
    """The most that the goals allow. A speed-up follows the latest timing of its baseline."""
    limits = [settings.max_latency_ms]
    baseline = first_baseline(settings, trials)
    if settings.speedup and baseline and baseline.likely_ms:
        # A disturbed timing of the baseline must not make the goal easier.
        limits.append(baseline.likely_ms / settings.speedup)
    return min(filter(None, limits), default=None)


@dataclass(frozen=True, kw_only=True)
class StudyView:
    """Trials with their measurements, and what they are judged by. It never changes."""

    settings: StudySettings
    trials: list[Trial]
    x: str  # the cost, as a key of COSTS
    max_latency_ms: float | None

    @classmethod
    def of_search(cls, settings: StudySettings, trials: list[Trial]) -> Self:
        """By the search's own objective and limit."""
        limit_ms = goal_latency_ms(settings, trials)
        return cls(settings=settings, trials=trials, x=own_cost(settings), max_latency_ms=limit_ms)

    @cached_property
    def sampled(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.sampled]

    @cached_property
    def searched(self) -> list[Trial]:
        """The trials that the sampler chose."""
        return [trial for trial in self.trials if trial.searched]

    @cached_property
    def yours(self) -> Trial | None:
        """The first baseline, if it is a finished model that is scored and timed."""
        baseline = first_baseline(self.settings, self.trials)
        return baseline if baseline and baseline.given and baseline.complete else None

    @property
    def awaits_baseline(self) -> bool:
        """The goal is a speed-up over a model that has not been timed."""
        baseline = first_baseline(self.settings, self.trials)
        return bool(self.settings.speedup) and not (baseline and baseline.latency_ms)

    @cached_property
    def promoted(self) -> list[Trial]:
        return [trial for trial in self.trials if isinstance(trial.origin, Promoted)]

    @cached_property
    def found(self) -> list[Trial]:
        """The search's own trials, which are all but the baselines."""
        return [*self.sampled, *self.promoted]

    @cached_property
    def entered_baselines(self) -> list[Trial]:
        """Whatever their status. Where a file was replaced, only its latest trial stands."""
        named = {t.origin.name: t for t in self.trials if isinstance(t.origin, Baseline)}
        return list(named.values())

    @property
    def baselines(self) -> list[Trial]:
        """Those that are scored and timed."""
        return [trial for trial in self.entered_baselines if trial.complete]

    @cached_property
    def front(self) -> list[Trial]:
        """The trials that no other beats, whatever the latency limit."""
        return self.front_of(self.standing)

    @cached_property
    def choices(self) -> list[Trial]:
        """The front of the trials within the latency limit."""
        return self.choices_of(self.standing)

    @cached_property
    def standing(self) -> list[Trial]:
        """All but the baselines that were replaced. Baselines come first, so they win a draw."""
        return [*self.entered_baselines, *(t for t in self.trials if t.role != "baseline")]

    @cached_property
    def finalists(self) -> list[Trial]:
        """Within the limit, the front of the trials that had more than one training."""
        carried_on: set[int | None] = set()
        for trial in self.trials:
            if isinstance(trial.origin, Promoted) or trial.parent in carried_on:
                carried_on.add(trial.trial)
        return self.choices_of([trial for trial in self.trials if trial.trial in carried_on])

    @property
    def leading(self) -> list[Trial]:
        """The baselines and all that a user may choose, the likeliest first."""
        best_first = [*reversed(self.choices), *reversed(self.finalists), *self.front]
        return list({t.trial: t for t in (*self.entered_baselines, *best_first)}.values())

    @property
    def counted(self) -> int:
        """How many trials count towards --trials."""
        return sum(trial.counts for trial in self.trials)

    def front_of(self, trials: list[Trial]) -> list[Trial]:
        """Those that no other of `trials` beats in both score and cost, cheapest first.

        Only trials that are trained and timed take part.
        """
        eligible = [trial for trial in trials if trial.complete and self.cost(trial)]
        points = [(self.cost(trial) or 0, self.score(trial)) for trial in eligible]
        return [eligible[place] for place in front(points)]

    def choices_of(self, trials: list[Trial]) -> list[Trial]:
        return self.front_of(list(filter(self.within_limit, trials)))

    def score(self, trial: Trial) -> float:
        return trial.score(self.settings.metric)

    def cost(self, trial: Trial) -> float | None:
        return COSTS[self.x].of(trial)

    def within_limit(self, trial: Trial) -> bool:
        """True also while it has no timing."""
        is_measured_within = (trial.latency_ms or 0) <= self._most_measured_ms
        return is_measured_within and self.likely_within_limit(trial)

    @cached_property
    def _most_measured_ms(self) -> float:
        """A speed-up still holds where a disturbance has slowed its baseline just as much."""
        speedup, baseline = self.settings.speedup, first_baseline(self.settings, self.trials)
        if speedup and baseline and baseline.measurement:
            timing = baseline.measurement
            if self.max_latency_ms == timing.likely_ms / speedup:
                return min(timing.latency_ms / speedup, self.settings.max_latency_ms or math.inf)
        return self.max_latency_ms or math.inf

    def likely_within_limit(self, trial: Trial) -> bool:
        """A disturbed timing is given the benefit of the doubt, since it will be repeated."""
        return self.max_latency_ms is None or (trial.likely_ms or 0) <= self.max_latency_ms

    def against(self, x: str) -> Self:
        return replace(self, x=x)

    def unlimited(self) -> Self:
        return replace(self, max_latency_ms=None)

    def latency_error(self) -> tuple[float, int] | None:
        """The latency model's mean relative error on the latest candidates, and their number.

        Each was predicted before it was timed, so none was among what the model was fitted to.
        """
        errors = {
            trial.graph: abs(trial.predicted_ms / trial.latency_ms - 1)
            for trial in reversed(self.trials)
            if trial.predicted_ms and trial.latency_ms and not trial.predicted
        }
        if len(errors) < 4:
            return None
        latest = list(errors.values())[: min(-(-len(errors) // 2), 30)]
        return sum(latest) / len(latest), len(latest)
