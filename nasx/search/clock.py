"""A run's time, kept on disk so that the next run knows what is left of it."""

import math
import time

from nasx.study.folder import Study
from nasx.study.records import Budget

_SAVE_S = 10.0


class Clock:
    def __init__(self, study: Study, budget: Budget, started: float) -> None:
        """`started` is on the clock of time.monotonic."""
        self._study, self._budget, self._started = study, budget, started
        # Then this run only adds baselines or finalists.
        self.used_up = budget.finished and bool(budget.seconds)
        left_s = math.inf if self.used_up else (budget.seconds or math.inf) - budget.spent_s
        self.deadline = started + left_s
        self.save()

    @property
    def study_s(self) -> float:
        return self._budget.study_s + time.monotonic() - self._started

    def tick(self) -> None:
        if time.monotonic() - self._saved > _SAVE_S:
            self.save()

    def save(self, *, finished: bool = False) -> None:
        self._saved = time.monotonic()
        if finished:
            self._budget = self._budget.model_copy(update={"finished": True})
        spent_s = self._budget.spent_s + self._saved - self._started
        now = {"spent_s": spent_s, "study_s": self.study_s}
        self._study.save_budget(self._budget.model_copy(update=now))
