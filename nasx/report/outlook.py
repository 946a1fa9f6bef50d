"""What to do next for a better model."""

import shlex
from pathlib import Path
from typing import NamedTuple

from nasx.report.effects import FEWEST
from nasx.search.recommendation import Adviser, search_progress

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
    minutes, settled = search_progress(results.unlimited(), FEWEST)
    longer = f"--time {max(round(2 * minutes), _LEAST_MINUTES)}m"
    found = [trial for trial in results.front + results.finalists if adviser.has_learnt(trial)]
    best = max(found, key=results.score, default=None)
    if yours and best and adviser.is_large_loss(best):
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
