"""What mattered: the effects of a space's axes that its trials bear out."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nasx.spec.axis import Axis, Params, Value
from nasx.study.results import Results
from nasx.study.trial import Trial
from nasx.study.view import METRICS
from nasx.study.words import axis_words, value_words
from nasx.surrogate.encoding import Floats, ordered

FEWEST = 6  # trials, for any effect
_FEWEST_A_SIDE = 3  # trials on each side of a change, to say that it has no effect
_LEAST_T = 3.5  # standard errors. Among twenty axes, one passes 2 by chance alone.
_LEAST_T_BESIDE_OTHERS = 2.0
_MOST, _TOLD, _NAMED = 300, 3, 5


@dataclass(frozen=True)
class Effect:
    """What moving one axis from `before` to `after` does."""

    axis: str
    before: Value
    after: Value
    size: float  # the change in the score, or in the logarithm of the latency


class Effects(NamedTuple):
    """What the trials bear out. The largest effects come first."""

    on_score: list[Effect]
    on_latency: list[Effect]
    cleared: list[str]  # axes that enough trials varied, with no effect that stands out
    untested: list[str]  # axes that too few trials varied to tell


def effects(results: Results) -> Effects:
    """Over all of the search's trials, allowing for how long each has trained."""
    space = results.settings.space
    trials = [trial for trial in results.found if trial.complete]
    trials = trials[:: len(trials) // _MOST + 1]
    if len(trials) < FEWEST:
        return Effects([], [], [], list(space.vary))
    points = [space.completed({"image_size": t.long_side} | t.params) for t in trials]
    changes: dict[Effect, Floats] = {}
    for name, axis in space.vary.items():
        changes |= _changes(name, axis, points)
    on_latency = _supported(changes, np.log([trial.latency_ms or 1 for trial in trials]))
    scores = np.array(list(map(results.score, trials)))
    training = _training(trials)
    on_score = _supported(changes | training, scores, list(training))
    found = {effect.axis for effect in (*on_score, *on_latency)}
    tested = {each.axis for each in changes if _lesser_side(changes[each]) >= _FEWEST_A_SIDE}
    rest = [name for name in space.vary if name not in found]
    cleared = [name for name in rest if name in tested]
    return Effects(on_score, on_latency, cleared, [name for name in rest if name not in tested])


def what_mattered(results: Results) -> str:
    """The largest effects, and what had none or was not tested, in a few sentences."""
    found = effects(results)
    metric = METRICS[results.settings.metric]
    gains = [
        f"{_words(each)} changed {metric} by {each.size:+.3f}" for each in found.on_score[:_TOLD]
    ]
    costs = [
        f"{_words(each)} took {math.exp(each.size):.2g} times as long"
        for each in found.on_latency[:_TOLD]
    ]
    sentences = [f"Taking {', and '.join(parts)}." for parts in (gains, costs) if parts]
    if found.cleared:
        sentences.append(f"These show no effect beyond the noise: {_names(found.cleared)}.")
    if found.untested:
        sentences.append(f"Not tested enough to tell: {_names(found.untested)}.")
    return " ".join(sentences)


def _names(axes: list[str]) -> str:
    names = list(dict.fromkeys(map(axis_words, axes)))
    more = len(names) - _NAMED
    return ", ".join(names if more < 2 else [*names[:_NAMED], f"and {more} more"])


def _training(trials: list[Trial]) -> dict[Effect, Floats]:
    """The epochs as a change along a learning curve, where a finished model is at the end."""
    epochs = [trial.epochs_in_all for trial in trials if not trial.from_finished]
    if len(set(epochs)) < 2:
        return {}
    least, most = max(min(epochs), 1), max(epochs)
    own = np.array([most if t.from_finished else max(t.epochs_in_all, 1) for t in trials])
    column = (least**-0.5 - own**-0.5) / (least**-0.5 - most**-0.5 + 1e-9)
    return {Effect("epochs", least, most, 0): column}


def _words(effect: Effect) -> str:
    before, after = value_words(effect.before), value_words(effect.after)
    return f"the {axis_words(effect.axis)} from {before} to {after}"


def _changes(name: str, axis: Axis, points: list[Params]) -> dict[Effect, Floats]:
    """For each change that the trials show, how far along it each trial is, from 0 to 1."""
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
    # A single trial differs from the rest in too many ways to blame one.
    return {change: column for change, column in found.items() if _lesser_side(column) > 1}


def _lesser_side(column: Floats) -> int:
    return int(min((column < 0.5).sum(), (column >= 0.5).sum()))


def _supported(
    changes: dict[Effect, Floats], outcome: Floats, first: Sequence[Effect] = ()
) -> list[Effect]:
    """Add the clearest change to a regression on the `first`, for as long as one is clear.

    One is then dropped if any other could explain it, since a search varies axes together.
    """

    def fit(chosen: list[Effect]) -> tuple[Floats, Floats]:
        """Each change's size, and that in standard errors."""
        columns = np.column_stack([np.ones(len(outcome)), *(changes[each] for each in chosen)])
        inverse = np.linalg.inv(columns.T @ columns + 1e-9 * np.eye(len(chosen) + 1))
        sizes = inverse @ columns.T @ outcome
        variance = np.square(outcome - columns @ sizes).sum() / (len(outcome) - len(sizes))
        return sizes[1:], np.abs(sizes / np.sqrt((variance + 1e-8) * inverse.diagonal()))[1:]

    chosen = list(first)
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
