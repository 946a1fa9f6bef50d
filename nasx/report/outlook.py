"""What to do next for a better model."""

import shlex
from pathlib import Path
from typing import NamedTuple

from nasx.common.progress import count
from nasx.search.recommendation import Adviser
from nasx.study.results import Results
from nasx.study.trial import Promoted, Trial
from nasx.study.view import goal_latency_ms

_LEAST_MINUTES = 20
_LEAST_GROWTH = 1.5  # of a training's epochs, for its gain to stand out from the noise
_WORTH_WAITING = 0.005  # of the score


class Outlook(NamedTuple):
    """A piece of advice, with the command that follows it."""

    text: str
    command: str | None = None


def outlook(adviser: Adviser) -> Outlook:
    """What more time would buy, by the learning curve of the best trunk within the limit."""
    results, yours = adviser.results, adviser.yours
    settings, study = results.settings, shlex.quote(results.study)
    if settings.space.models:
        return Outlook("Set the models beside the papers'.", f"nasx reproduce --study {study}")
    seconds = sum(trial.seconds or 0 for trial in results.trials)
    longer = f"--time {max(round(2 * seconds / 60), _LEAST_MINUTES)}m"
    command = f"nasx search --study {study} {longer}"
    limit_ms = results.max_latency_ms
    if limit_ms and limit_ms != goal_latency_ms(settings, results.trials):
        command += f" --max-latency {limit_ms:.4g}"
    found = results.choices_of(results.found)
    if not found and adviser.fastest and not results.within_limit(adviser.fastest):
        return Outlook("More time trains models, and makes none faster. Relax the budget.")
    if not found:
        return Outlook("No trial of the search is finished yet.", command)
    best = found[-1]
    from_yours = any(parent.content for parent in settings.space.parents.values())
    if yours and adviser.is_large_loss(best) and not from_yours:
        gap = results.score(yours) - results.score(best)
        return Outlook(
            f"The best model found is {gap:.3f} {adviser.metric} behind yours. Start from yours.",
            f"nasx search --from {shlex.quote(Path(yours.name or '').name)} --data DATA {longer}",
        )
    stretch = _last_stretch(best, results)
    if not stretch:
        return Outlook(
            f"Trial {best.trial} has not been carried on far, so more time should pay.", command
        )
    shorter, trunk = stretch
    gain = results.score(trunk) - results.score(shorter)
    epochs = f"{shorter.epochs_in_all} to {count(trunk.epochs_in_all, 'epoch')}"
    so_far = f"Going from {epochs} changed {adviser.metric} by {gain:+.3f}."
    # What is still to learn falls with the square root of the epochs, as in the search's forecasts.
    growth = trunk.epochs_in_all / shorter.epochs_in_all
    further = gain * (1 - 3**-0.5) / (growth**0.5 - 1)
    if further < _WORTH_WAITING:
        return Outlook(f"{so_far} So a longer training would buy next to nothing.")
    return Outlook(f"{so_far} By that curve, three times as many add about {further:.3f}.", command)


def _last_stretch(trial: Trial, results: Results) -> tuple[Trial, Trial] | None:
    """The latest training that was carried on among those that it comes from: before and after."""
    trials = {each.trial: each for each in results.trials}
    while trial.parent in trials:
        parent = trials[trial.parent]
        has_grown = trial.epochs_in_all >= _LEAST_GROWTH * parent.epochs_in_all > 0
        if isinstance(trial.origin, Promoted) and has_grown:
            return parent, trial
        trial = parent
    return None
