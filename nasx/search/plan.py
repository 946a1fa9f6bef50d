"""What a search is about to do, and what it can expect of its budget."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nasx.common.errors import NasxError
from nasx.common.progress import duration
from nasx.search.budget import OVERHEAD_S
from nasx.study.settings import Budget, StudySettings


@dataclass(frozen=True)
class Plan:
    """A search before it starts. `--dry-run` gives this and stops."""

    study: str
    settings: StudySettings
    budget: Budget
    finished_trials: int
    expected_trials: int
    expected_seconds: float
    affordable_share: float  # of the candidates, those whose first training fits into the budget
    flips: str | None = None  # what becomes of flips, where a mirror changes a class
    # Both are predicted, and are set only if the goal is probably out of the board's reach.
    fastest_ms: float | None = None
    goal_ms: float | None = None


class Expectation(NamedTuple):
    """The figures of a `Plan` that depend on the candidates' training times."""

    trials: int
    seconds: float
    affordable_share: float


def expectation(
    settings: StudySettings,
    budget: Budget,
    estimates: NDArray[np.float64],
    most_trials: int,
    spent_s: float,
    workers: int,
) -> Expectation:
    """From each candidate's estimated training time. A budget that fits none is refused."""
    left_s = (budget.seconds or math.inf) - budget.spent_s - spent_s
    build_s = settings.device.engine_build_s
    quickest_s = max(estimates.min() + OVERHEAD_S, build_s)
    if most_trials and quickest_s > left_s - OVERHEAD_S:
        if not budget.spent_s:
            raise _too_little_time(settings, budget, quickest_s, spent_s)
        # It is only the rest of an earlier run's time, in which paused trials may still end.
        most_trials = 0
    affordable = estimates[estimates <= max(left_s, estimates.min())]
    # The scheduler favours quick trainings, and carries them on for about as long again.
    usual_s = affordable.mean() if settings.space.models else np.quantile(affordable, 0.25)
    each_s = max(float(usual_s) / workers + OVERHEAD_S, build_s)
    each_s *= 1 if settings.finalists_wanted == 0 else 2
    trials = int(min(most_trials, max(left_s / each_s, 1)))
    seconds = spent_s + (trials * each_s if trials == most_trials else left_s)
    return Expectation(trials, seconds, len(affordable) / len(estimates))


def _too_little_time(
    settings: StudySettings, budget: Budget, quickest_s: float, spent_s: float
) -> NasxError:
    if quickest_s == settings.device.engine_build_s:
        remedy = "An engine build alone takes that long."
    else:
        remedy = "Fewer --epochs or a space with smaller models would also do."
    if settings.method.baselines:
        remedy += " Baselines train first; a smaller one is, for example, yoga-n@256."
    return NasxError(
        f"No candidate can finish in {duration(budget.seconds or 0)}: the quickest needs about "
        f"{duration(quickest_s + spent_s + OVERHEAD_S)} with start-up. Give more --time. {remedy}"
    )
