"""What mattered: each axis's effect, and the front's growth over time."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from nasx.metrics.pareto import hypervolume_curve
from nasx.spec.axis import Axis, Value
from nasx.study.results import Results
from nasx.surrogate.encoding import Encoded, ordered
from nasx.surrogate.gaussian_process import GaussianProcess

FEWEST = 6  # trials, for an effect to be worth estimating
_MOST = 300


@dataclass(frozen=True)
class Effect:
    """What moving one axis from `before` to `after` does."""

    axis: str
    before: Value
    after: Value
    score: float  # the change in the study's metric
    latency: float  # the factor


def _contrasts(axis: Axis, tried: list[Value]) -> list[tuple[Value, Value]]:
    """From the lowest value tried to the highest, or from the commonest choice to each other."""
    values = [value for value, _ in Counter(tried).most_common()]
    if line := ordered(axis):
        values.sort(key=line.share)
        return [(values[0], values[-1])] if len(values) > 1 else []
    return [(values[0], other) for other in values[1:]]


def effects(results: Results) -> list[Effect]:
    """By one regression on all axes, so that none gets the credit for another."""
    trials = [trial for trial in results.searched if trial.complete]
    trials = trials[:: len(trials) // _MOST + 1]
    if len(trials) < FEWEST:
        return []
    space = results.settings.space
    axes, points = space.vary, [space.completed(trial.params) for trial in trials]
    x = Encoded.of(axes, points)
    score = GaussianProcess(0.02, 0.01).fit(x, np.array(list(map(results.score, trials))))
    latency = GaussianProcess(0.01, 0.01).fit(
        x, np.log([trial.latency_ms or 1 for trial in trials])
    )
    found = []
    for name, axis in axes.items():
        own = [point for point in points if name in point]
        for before, after in _contrasts(axis, [point[name] for point in own]):
            ends = [Encoded.of(axes, [p | {name: v} for p in own[:50]]) for v in (before, after)]
            gain, slowing = (
                float((model.mean(ends[1]) - model.mean(ends[0])).mean())
                for model in (score, latency)
            )
            found.append(Effect(name, before, after, gain, math.exp(slowing)))
    return sorted(found, key=lambda effect: -abs(effect.score))


def growth(results: Results) -> list[tuple[float, float]]:
    """Minutes of searching, and the hypervolume then as a share of the present one."""
    clock_s, steps = 0.0, []
    for trial in results.trials:
        clock_s += trial.seconds or 0
        cost = results.cost(trial)
        if trial.sampled and trial.complete and cost:
            steps.append(((trial.ended_s or clock_s) / 60, math.log(cost), results.score(trial)))
    steps.sort()
    reference = max((step[1] for step in steps), default=0) + math.log(2), 0.0
    areas = hypervolume_curve([step[1:] for step in steps], reference)
    return [
        (step[0], area / areas[-1]) for step, area in zip(steps, areas, strict=True) if areas[-1]
    ]


def outlook(curve: list[tuple[float, float]]) -> str:
    """Whether to search longer."""
    if len(curve) < FEWEST:
        return "There are too few finished trials to say whether the front has settled."
    before = max((share for minute, share in curve if minute <= curve[-1][0] * 2 / 3), default=0)
    advice = "A longer search should still pay" if before < 0.98 else "The front has nearly settled"
    return f"The last third of the search added {1 - before:.1%} of the hypervolume. {advice}."
