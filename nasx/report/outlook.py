"""What to do next for a better model."""

import math
import shlex
from pathlib import Path
from typing import NamedTuple

from nasx.metrics.pareto import hypervolume_curve
from nasx.report.answer import is_large_loss
from nasx.report.effects import FEWEST
from nasx.search.recommendation import Adviser
from nasx.study.results import Results

_SETTLED = 0.98  # of the front's hypervolume, reached before the last third of the search
_LEAST_MINUTES = 20


class Outlook(NamedTuple):
    """A piece of advice, with the command that follows it."""

    text: str
    command: str | None = None


def outlook(adviser: Adviser) -> Outlook:
    """A large gap to the user's model comes first, since more short trials will not close it."""
    results, yours = adviser.results, adviser.yours
    settings, study = results.settings, shlex.quote(results.study)
    if settings.space.models:
        return Outlook("Set the models beside the papers'.", f"nasx reproduce --study {study}")
    minutes, settled = _progress(results.unlimited())
    longer = f"--time {max(round(2 * minutes), _LEAST_MINUTES)}m"
    found = [trial for trial in results.front + results.finalists if adviser.has_learnt(trial)]
    best = max(found, key=results.score, default=None)
    if yours and best and is_large_loss(best, adviser):
        gap = results.score(yours) - results.score(best)
        behind = f"The best model found is {gap:.3f} {adviser.metric} behind yours"
        if not any(parent.content for parent in settings.space.parents.values()):
            name = shlex.quote(Path(yours.name or "").name)
            return Outlook(
                f"{behind}. More of this search will not close that; start from your model.",
                f"nasx search --from {name} --data DATA {longer}",
            )
        return Outlook(
            f"{behind}. A longer training can close some of that.",
            f"nasx search --study {study} {longer}",
        )
    if settled:
        return Outlook("The last third of the search found little, so more of it would not pay.")
    few = len(results.searched) < FEWEST
    text = (
        "It has had only a few trials." if few else "It was still finding better models at its end."
    )
    return Outlook(f"Search longer. {text}", f"nasx search --study {study} {longer}")


def _progress(results: Results) -> tuple[float, bool]:
    """The minutes of searching, and whether the front had stopped growing by the last third."""
    clock_s, steps = 0.0, []
    for trial in results.trials:
        clock_s += trial.seconds or 0
        cost = results.cost(trial)
        if trial.sampled and trial.complete and cost:
            steps.append((trial.ended_s or clock_s, math.log(cost), results.score(trial)))
    minutes = max([clock_s, *(trial.ended_s or 0 for trial in results.trials)]) / 60
    # Descendants that were only scored say nothing of what more trainings would find.
    if min(len(steps), len(results.searched)) < FEWEST:
        return minutes, False
    steps.sort()
    reference = max(step[1] for step in steps) + math.log(2), 0.0
    areas = hypervolume_curve([step[1:] for step in steps], reference)
    early = [
        area for step, area in zip(steps, areas, strict=True) if step[0] <= steps[-1][0] * 2 / 3
    ]
    return minutes, max(early, default=0) > _SETTLED * areas[-1]
