"""What a search is about to do, and the limits that its budget sets."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nasx.common.errors import NasxError
from nasx.common.progress import count, duration
from nasx.data.demo import DEMO
from nasx.devices.records import Setup
from nasx.search.options import SearchOptions
from nasx.search.settings import DEMO_CAPS
from nasx.study.records import StudySettings

DEMO_SECONDS, DEFAULT_SECONDS, DEFAULT_BUILDS = 360.0, 1800.0, 20
OVERHEAD_S = 4.0  # a trial's export and timing
MARGIN = 1.25  # on estimated training times
_SHARE = 1 / 6  # of the time budget, at most, for one trial


@dataclass(frozen=True)
class Budget:
    trials: int | None
    seconds: float | None

    @classmethod
    def of(cls, options: SearchOptions, data: str, device: Setup) -> "Budget":
        if options.trials or options.time:
            return cls(options.trials, options.time)
        if device.runtime == "tensorrt":
            return cls(DEFAULT_BUILDS, None)
        return cls(None, DEMO_SECONDS if data == DEMO else DEFAULT_SECONDS)

    def longest_trial(self, estimates: NDArray[np.float64], longest_so_far: float) -> float:
        """No one candidate may eat the budget. Without a time limit, they grow step by step."""
        if self.seconds:
            return max(self.seconds * _SHARE, float(estimates.min()))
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
    train_images: int
    val_images: int
    trains_on: str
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
        images = f"{self.train_images:,} training and {self.val_images:,} validation images"
        add("", f"{images}, {count(len(settings.classes), 'class')}")
        add("Space", settings.space_name)
        if demo:
            caps = ", ".join(f"{name} {cap}" for name, cap in DEMO_CAPS.items())
            add("", f"the demo keeps to small candidates: up to {caps}")
        epochs = count(settings.epochs, "epoch") if settings.epochs else "varied epochs"
        add("Schedule", f"{epochs} a trial, on {self.trains_on}")
        add("Latency", str(settings.device))
        if not settings.device.remote:
            add("", "for your board's latency, add --remote user@host")
        limits = [count(budget.trials, "trial")] if budget.trials else []
        limits += [duration(budget.seconds)] if budget.seconds else []
        add("Budget", " or ".join(limits))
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
    budget: Budget, estimates: NDArray[np.float64], device: Setup, wanted: int, spent_s: float
) -> tuple[int, float, float]:
    """Trials, seconds, and the share of candidates in reach. `wanted` caps the trials."""
    left = (budget.seconds or np.inf) - spent_s
    build_s = engine_build_s(device)
    cheapest = max(estimates.min() * MARGIN + OVERHEAD_S, build_s)
    if wanted and cheapest > left - OVERHEAD_S:
        remedy = (
            "An engine build alone takes that long."
            if cheapest == build_s
            else ("Fewer --epochs or a space with smaller models would also do.")
        )
        raise NasxError(
            f"No candidate can finish in {duration(budget.seconds or 0)}: the quickest needs about "
            f"{duration(cheapest + spent_s + OVERHEAD_S)} with start-up. Give more --time. {remedy}"
        )
    affordable = estimates[estimates <= budget.longest_trial(estimates, 0)]
    each = max(float(np.quantile(affordable, 0.4)) + OVERHEAD_S, build_s)
    trials = int(min(wanted, max(left / each, 1)))
    seconds = spent_s + (trials * each if trials == wanted else left)
    return trials, seconds, len(affordable) / len(estimates)
