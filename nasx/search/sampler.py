"""Which candidate to try next: the one expected to add the most to the front for its cost."""

import numpy as np
from numpy.typing import NDArray

from nasx.metrics.pareto import front
from nasx.search.surrogate import Floats, encode, predict
from nasx.spec.space import Space
from nasx.study.records import Trial

_OPENING = 3  # trials before there is enough to predict from
_DRAWS = 64


def choose(
    space: Space,
    encoded: Floats,
    seconds: Floats,
    trials: list[Trial],
    max_latency_ms: float | None,
    rng: np.random.Generator,
) -> int:
    """An index into `encoded`, which holds the untried candidates that the budget allows."""
    timed = [trial for trial in trials if trial.latency_ms]
    trained = [trial for trial in trials if trial.trained]
    fits = np.ones((_DRAWS, len(encoded)), bool)
    if timed:
        log_ms = np.log([trial.latency_ms or 0 for trial in timed])
        mean, deviation = predict(encode(space, [t.params for t in timed]), log_ms, encoded, 0.02)
        latencies = mean + deviation * rng.standard_normal((_DRAWS, 1))
        fits = latencies <= np.log(max_latency_ms or np.inf)
    if len(trained) < _OPENING or len(timed) < 2:
        if any(trial.state == "over_budget" and trial.latency_ms for trial in trials):
            return int(np.argmin(mean if len(timed) > 3 else seconds))
        return _opening(space, encoded, seconds, trials)

    aps = np.array([trial.ap for trial in trained])
    mean_ap, deviation_ap = predict(encode(space, [t.params for t in trained]), aps, encoded, 0.05)
    qualities = (mean_ap + deviation_ap * rng.standard_normal((_DRAWS, 1))).clip(0, 1)
    points = [(np.log(t.latency_ms), t.ap or 0) for t in trained if t.latency_ms]
    slowest = np.log(max_latency_ms) if max_latency_ms else max(mean.max(), log_ms.max()) + 0.3
    gains = (added_area(points, latencies, qualities, slowest) * fits).mean(0)
    if not gains.any():
        return int(np.argmin(mean))
    return int(np.argmax(gains / np.sqrt(seconds)))


def _opening(space: Space, encoded: Floats, seconds: Floats, trials: list[Trial]) -> int:
    """Leaving out the dearest: a typical one, then those with new values on the most axes."""
    cheaper = np.argsort(seconds)[: len(seconds) * 3 // 4 + 1]
    points = encoded[cheaper]
    if not trials:
        return int(cheaper[np.square(points - points.mean(0)).sum(1).argmin()])
    tried = encode(space, [trial.params for trial in trials])
    novelty = np.sqrt(np.abs(points[:, None] - tried).min(1)).sum(1)
    return int(cheaper[np.argmax(novelty)])


def added_area(
    points: list[tuple[float, float]], costs: Floats, qualities: Floats, worst_cost: float
) -> NDArray[np.float64]:
    """The hypervolume that each (cost, quality) would add to the front of `points`."""
    steps = [(-np.inf, 0.0), *(points[i] for i in front(points))]
    ends = [cost for cost, _ in steps[1:]] + [np.inf]
    area = np.zeros_like(costs)
    for (start, height), end in zip(steps, ends, strict=True):
        width = min(end, worst_cost) - np.maximum(start, costs)
        area += width.clip(0) * (qualities - height).clip(0)
    return area
