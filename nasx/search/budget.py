"""A run's budget of trials and time, and the clock that keeps track of it."""

import math
import time

from nasx.common.files import digest
from nasx.devices.records import Setup
from nasx.search.defaults import DEFAULT_BUILDS, defaults_for
from nasx.search.options import SearchOptions
from nasx.spec.space import Space
from nasx.study.folder import Study
from nasx.study.settings import Budget

OVERHEAD_S = 4.0  # a trial's export, its files and the scheduler's own time
_SAVE_S = 10.0


def request_of(options: SearchOptions) -> str | None:
    """What a study file's job knows its own study by."""
    # `unseen` changes nothing of what is asked for, and may be added when a job is run again.
    # Without a `board`, a job keeps the request that an earlier release stored for it.
    ignored = {"unseen"} if options.board else {"unseen", "board"}
    return digest(options.model_dump(mode="json", exclude=ignored)) if options.config else None


def choose_budget(
    options: SearchOptions, stored: Budget | None, space: Space, data: str, device: Setup
) -> Budget:
    """Without a new budget, a study carries on with what is left of its last.

    One that has used up a time gets the default time again; a number of trials stands.
    """
    request = request_of(options)
    given = bool(options.trials or options.time)
    if stored:
        requeued = request and request == stored.request and not stored.finished
        only_adds = options.baseline or options.finalists
        spent = stored.finished and stored.seconds and not (only_adds or stored.adding)
        if requeued or not (given or spent):
            return stored
    standing_trials = stored.trials if stored else None
    if given:
        trials, seconds = options.trials, options.time
    elif space.models:
        trials, seconds = standing_trials, None
    elif device.engine_build_s:
        trials, seconds = standing_trials or DEFAULT_BUILDS, None
    else:
        trials, seconds = standing_trials, defaults_for(data).seconds
    study_s = stored.study_s if stored else 0.0
    return Budget(trials=trials, seconds=seconds, study_s=study_s, request=request)


class Clock:
    """A run's time. It is kept on disk, so that the next run knows what is left of it."""

    def __init__(self, study: Study, budget: Budget, started: float) -> None:
        """`started` is on the clock of time.monotonic."""
        self._study, self._started = study, started
        # A run whose time was used up before only adds baselines or finalists, and has no limit.
        self.used_up = budget.finished and bool(budget.seconds)
        left_s = math.inf if self.used_up else (budget.seconds or math.inf) - budget.spent_s
        self.deadline = started + left_s
        self._budget = budget.model_copy(update={"adding": self.used_up})
        self.save()

    @property
    def study_s(self) -> float:
        """The time of all the study's runs together."""
        return self._budget.study_s + time.monotonic() - self._started

    def tick(self) -> None:
        """Save the time spent, unless that was done a moment ago."""
        if time.monotonic() - self._saved > _SAVE_S:
            self.save()

    def save(self, *, finished: bool = False) -> None:
        self._saved = time.monotonic()
        if finished:
            self._budget = self._budget.model_copy(update={"finished": True, "adding": False})
        spent_s = self._budget.spent_s + self._saved - self._started
        now = {"spent_s": spent_s, "study_s": self.study_s}
        self._study.save_budget(self._budget.model_copy(update=now))
