"""The long trainings that a user asks for by number, with --finalists or --finalist-epochs."""

import math

from nasx.metrics.pareto import spread_over
from nasx.search.goal import Goal
from nasx.search.scheduling.jobs import Jobs
from nasx.search.scheduling.worth import GROWTH
from nasx.search.sources.base import FreeSlot, NewTrial
from nasx.study.trial import Status, Trial
from nasx.study.view import StudyView


def next_finalist(view: StudyView, slot: FreeSlot, jobs: Jobs) -> NewTrial | None:
    """Once the first trainings have ended, the next of the leaders that has not gone on."""
    settings, pool = view.settings, jobs.pool
    asked = settings.method.finalist_epochs
    # Only those since the last new candidate count, so that a longer search gets its own.
    newest = max((trial.trial for trial in view.searched if trial.trained), default=-1)
    current = [t for t in view.promoted if t.trial > newest and asked in (None, t.epochs)]
    taken = {pool.row_of(trial) for trial in current if trial.status is not Status.REJECTED}
    missing = (settings.finalists_wanted or 0) - len(taken)
    if missing <= 0 or any(trial.in_progress for trial in view.sampled):
        return None
    leaders = [trial for trial in _leaders(view) if pool.row_of(trial) not in taken][:missing]
    waiting = list(filter(None, (_to_carry_on(leader, view, jobs) for leader in leaders)))
    if not waiting:
        return None
    parent, epochs = waiting[0]
    seconds = slot.seconds / math.ceil(len(waiting) / slot.workers)
    return jobs.carried_on(parent, epochs, seconds)


def _to_carry_on(leader: Trial, view: StudyView, jobs: Jobs) -> tuple[Trial, int] | None:
    """Its longest training so far, and the epochs for the next. None if it has had them."""
    settings, row = view.settings, jobs.pool.row_of(leader)
    earlier = [t for t in view.promoted if t.trained and jobs.pool.row_of(t) == row]
    parent = max([leader, *earlier], key=lambda trial: trial.epochs_in_all)
    if asked := settings.method.finalist_epochs:
        return None if any(trial.epochs == asked for trial in earlier) else (parent, asked)
    usual = jobs.pool.candidates[row].recipe.full_epochs(settings.images["train"])
    if earlier and parent.epochs_in_all >= usual:
        return None
    return parent, max(usual - parent.epochs_in_all, (GROWTH - 1) * parent.epochs_shown)


def _leaders(view: StudyView) -> list[Trial]:
    """The best for the goal, and then those that spread best along the front."""
    front = view.choices_of(view.sampled)
    if not front:
        return []
    best = Goal.of(view).answer(view, front) or front[-1]
    points = [(math.log(view.cost(trial) or 1), view.score(trial)) for trial in front]
    spread = spread_over(points, len(front), (points[-1][0] + 0.5, 0.0))
    return [best, *(front[place] for place in spread if front[place] is not best)]
