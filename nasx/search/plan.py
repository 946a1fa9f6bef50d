"""What a search is about to do, and the limits that its budget sets."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nasx.common.errors import NasxError
from nasx.common.files import digest
from nasx.common.progress import count, duration
from nasx.data.demo import DEMO
from nasx.devices.records import Setup
from nasx.search.options import SearchOptions
from nasx.search.settings import DEMO_CAPS
from nasx.spec.space import Space
from nasx.study.records import Budget, StudySettings
from nasx.study.results import COSTS, METRICS

DEMO_SECONDS, DEFAULT_SECONDS, DEFAULT_BUILDS = 360.0, 1800.0, 20
OVERHEAD_S = 4.0  # a trial's export and timing
MARGIN = 1.25  # on estimated training times
_SHARE = 1 / 6  # of the time budget, at most, for one trial


def request_of(options: SearchOptions) -> str | None:
    return digest(options.model_dump(mode="json")) if options.config else None


def choose_budget(
    options: SearchOptions, stored: Budget | None, space: Space, data: str, device: Setup
) -> Budget:
    """Without a new budget, a study carries on with what is left of its last.

    One that has used up a time gets the default time again; a number of trials stands.
    """
    request = request_of(options)
    given = bool(options.trials or options.time)
    if stored:
        requeued = request and request == stored.request and not stored.finished
        only_adds = options.baseline or options.finalists
        spent = stored.finished and not stored.trials and stored.seconds and not only_adds
        if requeued or not (given or spent):
            return stored
    if given or space.models:
        limits = options.trials, options.time
    elif device.runtime == "tensorrt":
        limits = DEFAULT_BUILDS, None
    else:
        limits = None, DEMO_SECONDS if data == DEMO else DEFAULT_SECONDS
    study_s = stored.study_s if stored else 0.0
    return Budget(trials=limits[0], seconds=limits[1], study_s=study_s, request=request)


def longest_trial(
    settings: StudySettings, budget: Budget, estimates: NDArray[np.float64], longest_so_far: float
) -> float:
    """No one candidate may eat the budget. Without a time limit, they grow step by step."""
    if settings.manner.sampler == "grid":
        return np.inf
    if budget.seconds:
        return max(budget.seconds * _SHARE, float(estimates.min()))
    return max(2 * longest_so_far, float(np.quantile(estimates, 0.5)))


def engine_build_s(device: Setup) -> float:
    """A rough figure from public logs: ten minutes before Orin, two on it."""
    if device.runtime != "tensorrt":
        return 0.0
    return 120.0 if any(name in device.board.model for name in ("Orin", "Thor")) else 600.0


@dataclass(frozen=True)
class Plan:
    study: str
    settings: StudySettings
    budget: Budget
    finished_trials: int
    expected_trials: int
    expected_seconds: float
    affordable_share: float

    def lines(self) -> list[str]:
        settings, budget = self.settings, self.budget
        rows: list[str] = []

        def add(name: str, text: str) -> None:
            rows.append(f"{name:<10}{text}")

        add("Study", self.study)
        if self.finished_trials:
            add("", f"continued after {count(self.finished_trials, 'trial')}")
        demo = settings.data == DEMO
        add(
            "Data",
            "generated digits for the demo; pass --data for yours" if demo else settings.data,
        )
        images = "{train:,} training and {val:,} validation images".format(**settings.images)
        add("", f"{images}, {count(len(settings.classes), 'class')}")
        add("Space", settings.space_name)
        if demo:
            caps = ", ".join(f"{name} {cap}" for name, cap in DEMO_CAPS.items())
            add("", f"the demo keeps to small candidates: up to {caps}")
        epochs = count(settings.epochs, "epoch") if settings.epochs else "its own epochs"
        add("Schedule", f"{epochs} a trial, on {settings.trains_on}")
        cost = COSTS.get(settings.objective)
        goal = METRICS[settings.metric] + (f" against {cost.name}" if cost else " alone")
        manner = settings.manner
        add("Goal", f"{goal}; {manner.summary}")
        if manner.baselines:
            add("Baselines", ", ".join(manner.baselines))
        add("Latency", str(settings.device))
        if not settings.device.remote:
            add("", "for your board's latency, add --remote user@host")
        limits = [count(budget.trials, "trial")] if budget.trials else []
        limits += [duration(budget.seconds)] if budget.seconds else []
        add("Budget", " or ".join(limits) or "every model and seed")
        if budget.finished:
            add("", "used up; to search further, give --time or more --trials")
        elif budget.seconds and budget.spent_s:
            add("", f"{duration(budget.spent_s)} of it went on earlier runs")
        if manner.finalists:
            add("", f"and after it, a long training of {count(manner.finalists, 'finalist')}")
        trials = self.expected_trials
        add("Expect", f"about {count(trials, 'trial')} in {duration(self.expected_seconds)}")
        if build_s := engine_build_s(settings.device):
            add(
                "",
                f"with {count(trials, 'engine build')}, assumed to take {duration(build_s)} each",
            )
        if budget.seconds and self.affordable_share < 1:
            add(
                "",
                f"{self.affordable_share:.0%} of the candidates train fast enough for the budget",
            )
        return rows


def expectation(
    settings: StudySettings,
    budget: Budget,
    estimates: NDArray[np.float64],
    wanted: int,
    spent_s: float,
    workers: int,
) -> tuple[int, float, float]:
    """Trials, seconds, and the share of candidates in reach. `wanted` caps the trials."""
    left = (budget.seconds or np.inf) - budget.spent_s - spent_s
    build_s = engine_build_s(settings.device)
    cheapest = max(estimates.min() * MARGIN + OVERHEAD_S, build_s)
    if budget.spent_s and cheapest > left - OVERHEAD_S:
        wanted = 0  # the rest of an earlier run's time
    if wanted and cheapest > left - OVERHEAD_S:
        remedy = (
            "An engine build alone takes that long."
            if cheapest == build_s
            else "Fewer --epochs or a space with smaller models would also do."
        )
        if settings.manner.baselines:
            remedy += " Baselines train first; a smaller one is, for example, yoga-n@256."
        raise NasxError(
            f"No candidate can finish in {duration(budget.seconds or 0)}: the quickest needs about "
            f"{duration(cheapest + spent_s + OVERHEAD_S)} with start-up. Give more --time. {remedy}"
        )
    affordable = estimates[estimates <= longest_trial(settings, budget, estimates, 0)]
    usual = affordable.mean() if settings.space.models else np.quantile(affordable, 0.4)
    each = max(float(usual) / workers + OVERHEAD_S, build_s)
    trials = int(min(wanted, max(left / each, 1)))
    seconds = spent_s + (trials * each if trials == wanted else left)
    return trials, seconds, len(affordable) / len(estimates)
