"""Giving each sampled trial the rungs at which it may be pruned."""

import math
from dataclasses import dataclass
from itertools import takewhile

from nasx.search.costs.estimates import CostEstimates
from nasx.search.sampling.limits import latency_doubt
from nasx.search.sampling.pool import Pool
from nasx.search.sampling.pruning import Past, Rung, plan_rungs
from nasx.spec.descent import has_lower_rate, is_cut
from nasx.study.trial import Status, Trial
from nasx.study.view import StudyView


@dataclass(frozen=True)
class FrontPruner:
    """Applies the rule of `pruning` to a study."""

    pool: Pool
    costs: CostEstimates

    def rungs(self, view: StudyView, trial: Trial) -> list[Rung]:
        """A baseline or a finalist has none, since it always trains to its end."""
        if not (trial.searched and view.settings.method.stopping):
            return []
        if has_lower_rate(trial.params) and not is_cut(trial.params):
            # It starts slowly, and its score decides the rate of the long training.
            return []
        self.costs.learn(view)
        row = self.pool.row_of(trial)
        cost = view.cost(trial)
        if not cost and view.settings.objective == "latency":
            # Until a board has timed it, it is given the benefit of the latency model's doubt.
            cost = (self.costs.predicted_ms(row) or 0) * math.exp(-2 * latency_doubt(view))

        def log_cost(cost: float | None) -> float:
            return 0.0 if view.settings.objective == "none" else math.log(cost or 1)

        past = [
            Past(
                self.pool.row_of(other), log_cost(view.cost(other)), other.curve, view.score(other)
            )
            for other in view.searched
            if other.complete and view.cost(other)
        ]
        ended = [t for t in reversed(view.searched) if t.status in (Status.TRAINED, Status.PRUNED)]
        pruned_in_a_row = len(list(takewhile(lambda other: not other.trained, ended)))
        epochs = self.pool.candidates[row].recipe.epochs or 0
        own_log_cost = log_cost(cost) if cost else None
        return plan_rungs(epochs, self.pool.encoded, row, own_log_cost, past, pruned_in_a_row)
