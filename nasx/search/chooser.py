"""Which candidates the budget and the limits still allow, and what the sampler is told of them."""

import math
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray
from optuna.trial import TrialState

from nasx.common.errors import NasxError
from nasx.metrics.pareto import front
from nasx.search.cost import Costs, Figures
from nasx.search.plan import MARGIN, OVERHEAD_S, longest_trial
from nasx.search.pool import Pool
from nasx.search.proposer import Proposer
from nasx.search.sampler import Offer
from nasx.search.stopping import Past, Rung, plan_rungs
from nasx.spec.axis import Params
from nasx.study.mirror import optuna_state
from nasx.study.records import Budget, StudySettings, Trial, counted
from nasx.study.results import COSTS, latency_error, own_cost

_TOO_SLOW_IN_A_ROW = 8
_LONG_SHOTS = 3  # candidates timed in a row although none is expected to be fast enough
_VOUCHED = 2  # a point that the space starts with may take so many times as long as another
_ATTEMPTS = 5
_FIRST_ERROR = 0.5  # of the latency model, until it has a record


class Chooser:
    def __init__(
        self, settings: StudySettings, pool: Pool, costs: Costs, budget: Budget, earlier: int
    ) -> None:
        """`earlier` trials move the seed on, or a sampler would propose them again."""
        self._settings, self.pool, self.costs, self._budget = settings, pool, costs, budget
        self._cost = COSTS[own_cost(settings)].of
        traded = settings.objective != "none"
        self._proposer = Proposer(
            settings.space.vary,
            self,
            settings.manner.sampler,
            (settings.seed + earlier) % 2**32,
            traded,
        )
        self._trials: dict[int, Trial] = {}  # the latest of each row
        self._rows: dict[int, int] = {}  # by trial
        self._asked: set[int] = set()  # rows that this run chose
        self._grown: set[int] = set()
        self._barred: set[str] = set()  # backbones whose weights cannot be had
        self._too_slow, self._seconds_left = 0, math.inf
        self.why_none = ""
        self._check_limits()

    @property
    def params(self) -> list[Params]:
        return self.pool.params

    def row_of(self, trial: Trial) -> int:
        if trial.trial not in self._rows:
            self._rows[trial.trial] = self.pool.add(trial.params)
        return self._rows[trial.trial]

    def learn(self, trial: Trial) -> None:
        if trial.role != "search":
            return
        known, row = trial.trial in self._rows, self.row_of(trial)
        before, self._trials[row] = self._trials.get(row), trial
        retried = before and before.state == "failed" and trial.state != "failed"
        if retried or not (known or row in self._asked):
            self._proposer.recall(row)
        if trial.latency_ms and trial.latency_ms != (before and before.latency_ms):
            self.costs.latency.observe(
                trial.graph, self.costs.work(row).inference, trial.latency_ms
            )
        if row in self._asked and trial.state != "running" and before and before.state == "running":
            self._too_slow = self._too_slow + 1 if trial.state == "over_budget" else 0
        score = trial.score(self._settings.metric) if trial.trained else trial.projected
        state = TrialState.FAIL if trial.state == "failed" else optuna_state(trial, self._settings)
        self._proposer.tell(row, score, self._cost(trial), state)

    def bar_backbone(self, name: str) -> None:
        self._barred.add(name)

    def next(self, seconds_left: float) -> int | None:
        """A row of the pool. Where there is none, `why_none` says why."""
        self.why_none, self._seconds_left = "", seconds_left
        if counted(list(self._trials.values())) >= (self._budget.trials or math.inf):
            return None
        if self._settings.manner.sampler == "nasx":
            for best in sorted(set(self._front()) - self._grown):
                self._grown.add(best)
                self.pool.add_around(best)
        self._refresh()
        for _ in range(_ATTEMPTS):  # each one that fails has built candidates, and knows more
            if self._open.any() and (row := self._proposer.ask()) is not None:
                self._asked.add(row)
                return row
        self.why_none = self.why_none or "No other candidate is within the time and the limits."
        return None

    def predicted_ms(self, row: int) -> float | None:
        known = len(self.costs.latency)
        return float(self.costs.latency.time(self.costs.work(row).inference)) if known else None

    def rungs(self, trial: Trial) -> list[Rung]:
        """Until a board has timed it, a candidate is given the benefit of the model's doubt."""
        row, metric = self.row_of(trial), self._settings.metric
        cost = self._cost(trial)
        if not cost and self._settings.objective == "latency":
            cost = (self.predicted_ms(row) or 0) * math.exp(-2 * self._latency_error())
        traded = self._settings.objective != "none"
        past = [
            Past(done, math.log(own) * traded, t.curve, t.score(metric))
            for done, t in self._trials.items()
            if t.state == "complete" and (own := self._cost(t))
        ]
        ended = [t for t in self._trials.values() if t.trained or t.projected is not None]
        stopped = len(list(takewhile(lambda t: not t.trained, reversed(ended))))
        epochs = self.pool.candidates[row].recipe.epochs or 0
        log_cost = math.log(cost) * traded if cost else None
        return plan_rungs(epochs, self.pool.encoded, row, log_cost, past, stopped)

    def offer(self) -> Offer:
        figures, settings = self._figures, self._settings
        free = np.log([figures.macs, figures.parameters, figures.depthwise])
        pretrained = np.array(
            [c.backbone.pretrained for c in self.pool.candidates[: len(self._open)]]
        )
        expected = {"params": figures.parameters, "size": figures.parameters, "flops": figures.macs}
        return Offer(
            self.pool.encoded[: len(self._open)].beside(*free, pretrained),
            self._open,
            figures.seconds,
            np.log(expected.get(settings.objective, figures.latency_ms)),
            settings.max_latency_ms if settings.objective == "latency" else None,
            self.pool.first,
            self._confirm,
        )

    def accept(self, params: Params) -> int | None:
        row = self.pool.add(params)
        if row >= len(self._open):
            self._refresh()
        return row if self._confirm(row) else None

    def _confirm(self, row: int) -> bool:
        """So far its figures were estimates. Building it gives the counts to hold it to."""
        if not self._open[row]:
            return False
        exact = self.costs.exact([row])
        in_time = exact.seconds[0] <= min(MARGIN * self._limits_s[row], self._in_time)
        fast = self._long_shot or self._may_be_fast(exact)[0]
        if in_time and fast and self._small_enough(exact)[0]:
            return True
        self._refresh()  # what it showed holds for its like
        return False

    def _refresh(self) -> None:
        figures = self._figures = self.costs.everywhere()
        self._open, self._long_shot = self._small_enough(figures), False
        limit_ms = self._settings.max_latency_ms or math.inf
        for row, trial in self._trials.items():
            # One that lost its training, or was too slow for an earlier limit, may be tried again.
            if trial.counts or row in self._asked or (trial.latency_ms or 0) > limit_ms:
                self._open[row] = False
        if self._barred:
            backbones = (candidate.backbone for candidate in self.pool.candidates)
            self._open &= [not (b.pretrained and b.name in self._barred) for b in backbones]
        if not self._open.any():
            self.why_none = "Every candidate that the space and the limits allow was tried."
            return
        longest = max((trial.seconds or 0 for trial in self._trials.values()), default=0)
        self._in_time = (self._seconds_left - OVERHEAD_S) / MARGIN
        limit_s = longest_trial(self._settings, self._budget, figures.seconds[self._open], longest)
        self._limits_s = np.full(len(self._open), limit_s)
        self._limits_s[self.pool.first] *= _VOUCHED
        self._open &= figures.seconds <= self._limits_s.clip(max=self._in_time)
        if not self._open.any():
            self.why_none = "No other candidate can finish in the time left."
            return
        hopeful = self._open & self._may_be_fast(figures)
        if not hopeful.any() and self._too_slow < _LONG_SHOTS:
            self._long_shot, hopeful = (
                True,
                self._open & (figures.latency_ms == figures.latency_ms[self._open].min()),
            )
        self._open = hopeful & (self._too_slow < _TOO_SLOW_IN_A_ROW)
        if not self._open.any():
            self.why_none = "No other candidate is expected to be within --max-latency."

    def _front(self) -> list[int]:
        rows = [row for row, trial in self._trials.items() if trial.trained and self._cost(trial)]
        trials = [self._trials[row] for row in rows]
        points = [(self._cost(t) or 0, t.score(self._settings.metric)) for t in trials]
        return [rows[i] for i in front(points)]

    def _latency_error(self) -> float:
        record = latency_error(list(self._trials.values()))
        return max(record[0], 0.05) if record else _FIRST_ERROR

    def _may_be_fast(self, figures: Figures) -> NDArray[np.bool_]:
        limit_ms = self._settings.max_latency_ms if len(self.costs.latency) else None
        return figures.latency_ms <= (limit_ms or math.inf) * (1 + self._latency_error())

    def _small_enough(self, figures: Figures) -> NDArray[np.bool_]:
        settings = self._settings
        few = figures.parameters <= (settings.max_parameters or math.inf)
        return few & (figures.macs <= (settings.max_macs or math.inf))

    def _check_limits(self) -> None:
        for name, limit, flag, scale, unit in (
            ("parameters", self._settings.max_parameters, "params", 1e-6, "million parameters"),
            ("macs", self._settings.max_macs, "flops", 2e-9, "GFLOPs"),
        ):
            if limit:
                rows = getattr(self.costs.everywhere(), name).argsort()[:8].tolist()
                if (smallest := getattr(self.costs.exact(rows), name).min()) > limit:
                    raise NasxError(
                        f"No candidate is within --max-{flag}: the smallest found has "
                        f"{smallest * scale:.3g} {unit}."
                    )
