"""Which model to ship, and how it compares with the baselines."""

import math
import shlex
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nasx.metrics.pareto import front, knee
from nasx.study.folder import Study
from nasx.study.records import Details, Trial
from nasx.study.results import COSTS, METRICS, Results

_MIDDLE = (0.025, 0.975)


@dataclass(frozen=True)
class Recommendation:
    trial: Trial
    reason: str


def title_of(trial: Trial) -> str:
    if trial.role == "baseline":
        return str(trial.name)
    return f"trial {trial.trial}" + f" (from {trial.name})" * (trial.role == "finalist")


def commands_for(study: str, trial: Trial) -> list[str]:
    """Those that train it in full, if it needs that, and export it."""
    name = shlex.quote(f"{study}:{trial.trial}")
    if trial.given:
        return []
    if trial.role == "finalist" and trial.trained:
        return [f"nasx export {name} -o model.onnx"]
    folder = shlex.quote(f"models/{study}-{trial.trial}")
    return [f"nasx train {name} --out {folder}", f"nasx export {folder} -o model.onnx"]


class Adviser:
    def __init__(self, results: Results) -> None:
        self.results, self.metric = results, METRICS[results.settings.metric]
        self._details: dict[int, Details | None] = {}

    def details(self, trial: Trial) -> Details | None:
        if trial.trial not in self._details:
            self._details[trial.trial] = Study(self.results.study).details(trial.trial)
        return self._details[trial.trial]

    def interval(self, trial: Trial) -> list[float] | None:
        """The middle 95% of its score over resampled validation images."""
        if (scores := self._resampled(trial)) is None:
            return None
        return list(np.quantile(scores, _MIDDLE).clip(0, 1).round(4).tolist())

    def tied(self, one: Trial, other: Trial) -> bool:
        """Whether another draw of validation images could well reverse their order."""
        first, second = self._resampled(one), self._resampled(other)
        if first is None or second is None:
            return False
        low, high = np.quantile(first - second, _MIDDLE)
        return bool(low <= 0 <= high)

    def _resampled(self, trial: Trial) -> NDArray[np.float64] | None:
        """Centred on its score: AP's interpolation gains from images that repeat."""
        if not (details := self.details(trial)):
            return None
        scores = np.array(details.resamples)
        return np.asarray(scores - np.median(scores) + self.results.score(trial))

    def ties(self, points: list[Trial]) -> dict[int, Trial]:
        """For a front's points, the cheapest point that they cannot be told from."""
        twins = (
            (trial, next((t for t in points[:i] if self.tied(t, trial)), None))
            for i, trial in enumerate(points)
        )
        return {trial.trial: twin for trial, twin in twins if twin}

    @cached_property
    def choices(self) -> list[Trial]:
        """The front to choose from, of the search, its finalists and the baselines together."""
        results, cost = self.results, COSTS[self.results.x].of
        limit_ms = results.max_latency_ms or math.inf
        # A baseline comes first, so that it wins a draw.
        trials = [t for t in results.baselines if cost(t) and (t.latency_ms or 0) <= limit_ms]
        trials += results.finalists + results.front
        return [trials[i] for i in front([(cost(t) or 0, results.score(t)) for t in trials])]

    @cached_property
    def recommendation(self) -> Recommendation | None:
        results, choices, cost = self.results, self.choices, COSTS[self.results.x]
        if not choices:
            return None
        if results.max_latency_ms:
            trial = choices[-1]
            reason = f"It has the best {self.metric} within {results.max_latency_ms:.4g} ms"
            if results.overhead_ms:
                reason += f", which is what your pipeline's {results.overhead_ms:g} ms leave"
        else:
            # A knee means something only among models that were trained alike.
            in_full = [t for t in choices if t.role == "finalist" or t.given]
            alike = in_full if results.finalists and in_full else choices
            points = [(math.log(cost.of(t) or 1), results.score(t)) for t in alike]
            trial = alike[knee(points)]
            reason = (
                f"It has the best {self.metric}, and the front has no knee before it"
                if trial is alike[-1]
                else f"It is the knee of the front: past it, {self.metric} comes at a higher price"
            )
        reason += "."
        if twin := self.ties(choices).get(trial.trial):
            reason += (
                f" The validation set cannot tell it from {title_of(twin)}, at "
                f"{cost.of(twin):.3g} {cost.short}."
            )
        return Recommendation(trial, reason)

    def verdicts(self) -> list[str]:
        """A sentence for each baseline."""
        return [self._verdict(baseline) for baseline in self.results.baselines]

    def _verdict(self, baseline: Trial) -> str:
        results, ms, score = self.results, baseline.latency_ms or 0, self.results.score(baseline)
        whole = results.unlimited()
        # A preset had the short schedule, so it is held against the search and not the finalists.
        rivals = whole.front_on("latency") + whole.front_on("latency", "finalist") * baseline.given
        start = f"{baseline.name} has {self.metric} {score:.3f} at {ms:.2f} ms."
        as_fast = [t for t in rivals if (t.latency_ms or 0) <= ms]
        as_good = [t for t in rivals if results.score(t) >= score]
        best = max(as_fast, key=results.score, default=None)
        fastest = min(as_good, key=lambda t: t.latency_ms or 0, default=None)
        if best and fastest and results.score(best) > score:
            noise = ", which is within noise" * self.tied(best, baseline)
            return (
                f"{start} At no more latency, trial {best.trial} gains "
                f"{results.score(best) - score:.3f}{noise}; trial {fastest.trial} matches it at "
                f"{ms / (fastest.latency_ms or 1):.1f} times the speed."
            )
        if not rivals:
            return f"{start} The search has nothing to compare yet."
        found = (
            f"The best found at no more latency has {results.score(best):.3f}"
            if best
            else "Nothing found is as fast"
        )
        end = "keep yours" if baseline.given else "the search has gained nothing over it"
        return f"{start} {found}, so at that latency {end}."
