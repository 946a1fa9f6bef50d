"""The trials that need no training: descendants of a model that knows the data."""

import math

import numpy as np

from nasx.search.costs.estimates import CostEstimates
from nasx.search.sampling.opening import Openings
from nasx.search.sampling.pool import Pool
from nasx.search.sources.base import FreeSlot, NewTrial
from nasx.search.sources.sampled import sampled_trial
from nasx.study.settings import Budget
from nasx.study.trial import Stage
from nasx.study.view import StudyView

_SHARE = 0.15  # of the time budget


class InheritedSource:
    """Offers the openings that can be scored as they inherit, for a first answer within minutes."""

    def __init__(
        self, budget: Budget, pool: Pool, costs: CostEstimates, openings: Openings
    ) -> None:
        self._budget, self._pool, self._costs, self._openings = budget, pool, costs, openings

    def next_request(self, view: StudyView, slot: FreeSlot) -> NewTrial | None:
        settings = view.settings
        scored = [trial for trial in view.sampled if trial.stage is Stage.INHERITED]
        # One is scored in any case, even if the start-up has taken all of its share.
        later_stages_s = 0.0
        if any(trial.trained for trial in scored):
            later_stages_s = (1 - _SHARE) * (self._budget.seconds or 0)
        is_full = view.counted >= (self._budget.trials or math.inf)
        if view.awaits_baseline or is_full or slot.seconds <= later_stages_s:
            return None
        self._costs.learn(view)
        tried = [self._pool.row_of(trial) for trial in view.sampled]
        untried = np.ones(len(self._pool), bool)
        for ladder in self._openings.ladders:
            figures = self._costs.of_rows(ladder.rows)
            untried[ladder.rows] = figures.within(settings.max_parameters, settings.max_macs)
        untried[tried] = False
        rows = self._openings.to_score(view, untried)
        if not rows:
            return None
        return sampled_trial(rows[0], Stage.INHERITED, settings, self._pool, self._costs)
