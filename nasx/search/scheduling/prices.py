"""What each row of the pool costs, as far as a study knows at one moment."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtr

from nasx.search.costs.estimates import CostEstimates
from nasx.search.costs.figures import Figures
from nasx.search.sampling.interface import Mask
from nasx.search.sampling.pool import Pool
from nasx.search.sources.base import FreeSlot
from nasx.study.view import StudyView
from nasx.surrogate.encoding import Floats

_TAILS = 3  # Student's degrees of freedom, since a runtime can be oddly quick or slow on a layer


@dataclass(frozen=True)
class Prices:
    """Measured costs where there are any, and else expected ones. Each array is by row."""

    view: StudyView
    slot: FreeSlot
    pool: Pool
    costs: CostEstimates
    figures: Figures

    @cached_property
    def log_costs(self) -> Floats:
        """Of the study's objective."""
        view, figures = self.view, self.figures
        if view.settings.objective == "none":
            return np.zeros(len(self.pool))
        if view.x == "latency":
            return np.log(self._latencies_ms)
        by_cost = {"params": figures.parameters, "size": figures.parameters, "flops": figures.macs}
        guesses = np.log(by_cost.get(view.x, self._latencies_ms))
        known = {self.pool.row_of(trial): c for trial in view.found if (c := view.cost(trial))}
        rows, measured = list(known), np.log(list(known.values()))
        # The guesses are in other units than the cost.
        guesses += np.median(measured - guesses[rows]) if known else 0
        guesses[rows] = measured
        return np.asarray(guesses)

    @cached_property
    def doubts(self) -> Floats:
        """The deviation of the log latency."""
        doubts = self.figures.latency_doubt.copy()
        doubts[list(self._timed)] = 1e-12
        return doubts

    @cached_property
    def hope(self) -> Floats:
        """The chance of being within the latency limit."""
        room = np.log((self.view.max_latency_ms or math.inf) / self._latencies_ms) + 1e-10
        hope = np.asarray(stdtr(_TAILS, room / self.doubts))
        if self.pool.plain_rows and not self.costs.knows_device:
            # A guess at the device's speed must not rule the parents out. The fastest will tell it.
            hope[min(self.pool.plain_rows, key=self._latencies_ms.__getitem__)] = 1
        return hope

    @cached_property
    def timing_s(self) -> Floats:
        """What its timing or its engine's build would add to a job."""
        return np.asarray(self.slot.timing_s * ~self._is_timed)

    @cached_property
    def can_start(self) -> Mask:
        """It is within the limits on size, and needs no device that is busy."""
        settings = self.view.settings
        is_small = self.figures.within(settings.max_parameters, settings.max_macs)
        return np.asarray(is_small & (self.slot.can_time | self._is_timed))

    @cached_property
    def _timed(self) -> dict[int, float]:
        return {self.pool.row_of(t): t.likely_ms for t in self.view.found if t.likely_ms}

    @cached_property
    def _is_timed(self) -> Mask:
        return np.isin(np.arange(len(self.pool)), list(self._timed))

    @cached_property
    def _latencies_ms(self) -> Floats:
        latencies = self.figures.latency_ms.copy()
        latencies[list(self._timed)] = list(self._timed.values())
        return latencies
