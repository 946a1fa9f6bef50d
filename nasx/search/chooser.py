"""Which candidates the budget and the constraints still allow."""

import math

import numpy as np
from numpy.typing import NDArray

from nasx.common.errors import NasxError
from nasx.data.dataset import Dataset
from nasx.search.cost import Costs
from nasx.search.plan import MARGIN, OVERHEAD_S, Budget
from nasx.search.pool import Pool
from nasx.search.sampler import choose
from nasx.study.records import StudySettings, Trial, counted

_TOO_SLOW_IN_A_ROW = 8


class Chooser:
    def __init__(self, settings: StudySettings, dataset: Dataset, budget: Budget) -> None:
        self._settings, self._budget = settings, budget
        self.pool = Pool.draw(settings, dataset.aspect, budget.trials or 0)
        self.costs = Costs(self.pool, dataset)
        self._offered: set[str] = set()
        self.why_none = ""
        if settings.max_parameters:
            smallest = min(
                self.costs.work(i).parameters for i in self.costs.parameters().argsort()[:8]
            )
            if smallest > settings.max_parameters:
                raise NasxError(
                    f"No candidate is within --max-params: the smallest found has "
                    f"{smallest / 1e6:.3g} million parameters."
                )

    def next(self, trials: list[Trial], seconds_left: float) -> int | None:
        """An index into the pool. Where there is none, `why_none` says why."""
        settings = self._settings
        limit_ms = settings.max_latency_ms or math.inf
        if counted(trials) >= (self._budget.trials or math.inf):
            return self._none("")
        recent = [t for t in trials if t.key in self._offered][-_TOO_SLOW_IN_A_ROW:]
        if sum(t.state == "over_budget" for t in recent) == _TOO_SLOW_IN_A_ROW:
            return self._none(f"{_TOO_SLOW_IN_A_ROW} candidates in a row were over --max-latency.")
        # One that was cut short, or too slow for an earlier limit, may be tried again.
        tried = self._offered | {
            t.key
            for t in trials
            if t.state != "stopped" and (t.state != "over_budget" or (t.latency_ms or 0) > limit_ms)
        }
        untried = np.array([key not in tried for key in self.pool.keys])
        longest = max((trial.seconds or 0 for trial in trials), default=0)
        rng = np.random.default_rng([settings.seed, len(trials)])
        while True:
            seconds, allowed = self.costs.seconds(), untried & self._small_enough()
            if not allowed.any():
                return self._none("Every candidate that the space and the limits allow was tried.")
            in_time = (seconds_left - OVERHEAD_S) / MARGIN
            limit_s = min(self._budget.longest_trial(seconds[allowed], longest), in_time)
            options = np.flatnonzero(allowed & (seconds <= limit_s))
            if not len(options):
                return self._none("No other candidate can finish in the time left.")
            encoded, max_ms = self.pool.encoded[options], settings.max_latency_ms
            index = int(
                options[choose(settings.space, encoded, seconds[options], trials, max_ms, rng)]
            )
            # So far its cost was an estimate. Building it gives the counts to hold it to.
            self.costs.work(index)
            if (
                self.costs.seconds()[index] <= min(MARGIN * limit_s, in_time)
                and self._small_enough()[index]
            ):
                self._offered.add(self.pool.keys[index])
                return index

    def _small_enough(self) -> NDArray[np.bool_]:
        limit = self._settings.max_parameters
        return self.costs.parameters() <= limit if limit else np.ones(len(self.pool.keys), bool)

    def _none(self, why: str) -> int | None:
        self.why_none = why
        return None
