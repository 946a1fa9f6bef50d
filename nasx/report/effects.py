"""What mattered: the effects of a space's axes that its trials bear out."""

import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from nasx.spec.axis import Axis, Params, Value
from nasx.study.results import Results
from nasx.study.view import METRICS
from nasx.study.words import axis_words, value_words
from nasx.surrogate.encoding import Floats, ordered

FEWEST = 6  # trials, for any effect
_FEWEST_A_SIDE = 3  # trials on each side of a change
_LEAST_T = 3.5  # standard errors. Among twenty axes, one passes 2 by chance alone.
_LEAST_T_BESIDE_OTHERS = 2.0
_MOST, _TOLD = 300, 2


@dataclass(frozen=True)
class Effect:
    """What moving one axis from `before` to `after` does."""

    axis: str
    before: Value
    after: Value
    size: float  # the change in the score, or in the logarithm of the latency


def effects(results: Results) -> tuple[list[Effect], list[Effect]]:
    """On the score and on the latency, the largest first."""
    trials = [trial for trial in results.searched if trial.complete]
    trials = trials[:: len(trials) // _MOST + 1]
    if len(trials) < FEWEST:
        return [], []
    space = results.settings.space
    points = [space.completed(trial.params) for trial in trials]
    changes: dict[Effect, Floats] = {}
    for name, axis in space.vary.items():
        changes |= _changes(name, axis, points)
    scores = np.array(list(map(results.score, trials)))
    return _supported(changes, scores), _supported(
        changes, np.log([t.latency_ms or 1 for t in trials])
    )


def what_mattered(results: Results) -> str:
    """The largest effects, in a sentence or two."""
    on_score, on_latency = effects(results)
    metric = METRICS[results.settings.metric]
    gains = [f"{_words(each)} changed {metric} by {each.size:+.3f}" for each in on_score[:_TOLD]]
    costs = [
        f"{_words(each)} took {math.exp(each.size):.2g} times as long"
        for each in on_latency[:_TOLD]
    ]
    sentences = [f"Taking {', and '.join(parts)}." for parts in (gains, costs) if parts]
    return " ".join(sentences) or "These trials show no effect that stands out from their noise."


def _words(effect: Effect) -> str:
    before, after = value_words(effect.before), value_words(effect.after)
    return f"the {axis_words(effect.axis)} from {before} to {after}"


def _changes(name: str, axis: Axis, points: list[Params]) -> dict[Effect, Floats]:
    """For each change that enough trials show, how far along it each trial is, from 0 to 1."""
    tried = Counter(point[name] for point in points if name in point)
    if len(tried) < 2:
        return {}
    (usual, _), *others = tried.most_common()
    line = ordered(axis)
    if line:
        low, *_, high = sorted(tried, key=line.share)
        shares = np.array([line.share(point.get(name, usual)) for point in points])
        found = {Effect(name, low, high, 0): (shares - line.share(low)) / np.ptp(shares)}
    else:
        found = {
            Effect(name, usual, other, 0): np.array(
                [point.get(name) == other for point in points], float
            )
            for other, _ in others
        }
    return {
        change: column
        for change, column in found.items()
        if min((column < 0.5).sum(), (column >= 0.5).sum()) >= _FEWEST_A_SIDE
    }


def _supported(changes: dict[Effect, Floats], outcome: Floats) -> list[Effect]:
    """Add the clearest change to a regression for as long as one is clear.

    One is then dropped if any other could explain it, since a search varies axes together.
    """

    def fit(chosen: list[Effect]) -> tuple[Floats, Floats]:
        """Each change's size, and that in standard errors."""
        columns = np.column_stack([np.ones(len(outcome)), *(changes[each] for each in chosen)])
        inverse = np.linalg.inv(columns.T @ columns + 1e-9 * np.eye(len(chosen) + 1))
        sizes = inverse @ columns.T @ outcome
        variance = np.square(outcome - columns @ sizes).sum() / (len(outcome) - len(sizes))
        return sizes[1:], np.abs(sizes / np.sqrt((variance + 1e-8) * inverse.diagonal()))[1:]

    chosen: list[Effect] = []
    while len(outcome) - len(chosen) >= FEWEST:
        clearness = {each: fit([*chosen, each])[1][-1] for each in changes if each not in chosen}
        if max(clearness.values(), default=0) < _LEAST_T:
            break
        chosen.append(max(clearness, key=clearness.__getitem__))
    sizes, clear = fit(chosen)
    for other in changes.keys() - chosen:
        clear = np.minimum(clear, fit([*chosen, other])[1][:-1])
    found = [
        replace(change, size=float(size))
        for change, size, t in zip(chosen, sizes, clear, strict=True)
        if t >= _LEAST_T_BESIDE_OTHERS
    ]
    return sorted(found, key=lambda effect: -abs(effect.size))
