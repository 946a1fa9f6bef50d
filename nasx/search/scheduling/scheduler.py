"""The scheduler: whenever there is room, it takes the job that is worth most for its time.

docs/scheduling.md explains the whole policy.
"""

import math
from itertools import takewhile

import numpy as np

from nasx.search.budget import OVERHEAD_S
from nasx.search.costs.estimates import CostEstimates
from nasx.search.sampling.chooser import Chooser
from nasx.search.sampling.interface import Mask, Shortage
from nasx.search.sampling.pool import Pool
from nasx.search.scheduling.finalists import next_finalist
from nasx.search.scheduling.jobs import Jobs
from nasx.search.scheduling.lineage import Lineage
from nasx.search.scheduling.options import Newcomers, Options
from nasx.search.scheduling.prices import Prices
from nasx.search.scheduling.worth import GROWTH
from nasx.search.sources.base import FreeSlot, NewTrial
from nasx.study.settings import Budget, StudySettings
from nasx.study.trial import Stage, Status
from nasx.study.view import StudyView

_LONG_SHOTS = 3  # trials in a row that may measure too slow, before the search plays safer
_WASTE = 0.01  # of the time left, which timings that prove too slow may take for one that does not
_SAMPLERS_LEEWAY = 0.5  # It knows the axes, so it may choose what has this share of the best gain.


class Scheduler:
    """The source of all of a search's own trials."""

    def __init__(
        self,
        settings: StudySettings,
        budget: Budget,
        pool: Pool,
        costs: CostEstimates,
        chooser: Chooser,
    ) -> None:
        self._settings, self._budget, self._pool, self._costs = settings, budget, pool, costs
        self._chooser, self._jobs = chooser, Jobs(settings, pool, costs)
        self.shortage: Shortage | None = None  # why there was no new candidate, the last time

    def first_answer(self, view: StudyView, slot: FreeSlot) -> NewTrial | None:
        """The resize of a model of the user's that serves the goal best, until there is one."""
        has_answer = any(
            view.within_limit(t) for t in view.sampled if t.status is not Status.FAILED
        )
        if view.awaits_baseline or has_answer or self._budget.finished:
            return None
        option = self._options(view, slot, slot.seconds).best_point(resizes_only=True)
        return option.request() if option else None

    def next_request(self, view: StudyView, slot: FreeSlot) -> NewTrial | None:
        if view.awaits_baseline:
            return None
        finalists, budget = self._settings.finalists_wanted, self._budget
        if budget.finished:
            return next_finalist(view, slot, self._jobs) if finalists else None
        # Whoever names a number of trials or of finalists gets the trials first.
        if finalists is None and budget.seconds and not budget.trials:
            return self._most_worthwhile(self._options(view, slot, slot.seconds), sample=True)
        tried_s, carried_s = self._spent(view)
        is_due = view.counted < (budget.trials or math.inf)
        # Trying and carrying on get equal shares, as the rounds of successive halving do.
        if is_due and (finalists == 0 or slot.seconds > tried_s):
            options = self._options(view, slot, slot.seconds)
            request = self._sampled(options, least_rate=None)
            if request:
                return request
            if finalists and not slot.can_time:
                return None
        if finalists is not None:
            return next_finalist(view, slot, self._jobs)
        options = self._options(view, slot, min(slot.seconds, tried_s - carried_s))
        return self._most_worthwhile(options, sample=False)

    def _options(self, view: StudyView, slot: FreeSlot, left_s: float) -> Options:
        pool, costs = self._pool, self._costs
        costs.learn(view)
        lineage = Lineage(view, pool, costs)
        # The pool grows here, and never while the options are weighed.
        for row in [*pool.finished_rows, *lineage.rows.tolist()]:
            costs.of_rows(pool.ladder(row))
        self._chooser.surround(view.front_of(lineage.trials))
        return Options(
            Prices(view, slot, pool, costs, costs.of_pool()), lineage, self._jobs, left_s
        )

    def _most_worthwhile(self, options: Options, *, sample: bool) -> NewTrial | None:
        known = filter(None, [options.best_trunk(), options.best_point()])
        best = max(known, key=lambda option: option.rate, default=None)
        # With nothing else to do, even an unpromising candidate is tried: forecasts can be wrong.
        request = self._sampled(options, best.rate if best else None) if sample else None
        return request or (best.request() if best else None)

    def _sampled(self, options: Options, least_rate: float | None) -> NewTrial | None:
        """The sampler's choice among the candidates that beat `least_rate`, if there is one."""
        view, slot, chooser = options.prices.view, options.prices.slot, self._chooser
        if not slot.can_time:
            return None
        may_inherit = self._settings.method.stopping and not chooser.takes_any
        newcomers = options.newcomers(may_inherit, self._most_growth())
        possible = self._possible(options, newcomers)
        if isinstance(possible, Shortage):
            self.shortage = possible
            return None
        rates, gains, matters = newcomers.worth
        due = possible & self._worth_opening(options)
        has_answer = any(map(view.likely_within_limit, options.lineage.trials))
        if least_rate is not None and has_answer:
            due &= matters & (rates > least_rate)
            if not due.any():
                return None
        # The rate says when a newcomer is due. Which one goes by where it could end, since the
        # quickest to show some gain is seldom the best.
        best = int(np.argmax(np.where(possible, gains * due, -1)))
        enough = gains * due >= _SAMPLERS_LEEWAY * gains[best] * due[best]
        # An uncut parent goes first if it is nearly as promising, since cuts start from its trunk.
        plain = [row for row in self._pool.plain_rows if enough[row] & due[row] & matters[row]]
        best = max(plain, key=gains.__getitem__, default=best)
        # Before any score, or where only the input is to be chosen, the sampler can add nothing.
        networks, parent = self._pool.array("network"), newcomers.parents[best]
        is_known = parent and networks[best] == networks[self._pool.row_of(parent)]
        is_first = not options.lineage.trunks
        first = [best] if is_known or is_first or best in self._pool.plain_rows else []
        counted = self._costs.counted
        outlooks = options.lineage.outlooks()
        choice = chooser.choose(options.prices, outlooks, possible, possible & enough, first)
        if choice is Shortage.NO_TIME and self._costs.counted > counted:
            # Their own counts show that the estimates were too low, and have improved them.
            return self._sampled(self._options(view, slot, options.left_s), least_rate)
        if isinstance(choice, Shortage):
            self.shortage = choice
            return None
        row, point = choice
        if row >= len(newcomers.epochs):
            newcomers = self._options(view, slot, options.left_s).newcomers(may_inherit, 1)
        self.shortage = None
        epochs = int(newcomers.epochs[row])
        return self._jobs.new(row, Stage.SHORT, epochs, newcomers.parents[row], point)

    def _most_growth(self) -> float:
        """Without a time, the trunks get as long as all the first trainings together."""
        if self._settings.finalists_wanted == 0:
            return 1
        return math.inf if self._budget.seconds else self._budget.trials or GROWTH

    def _possible(self, options: Options, newcomers: Newcomers) -> Mask | Shortage:
        """By row: it is untried, and within the limits and the time."""
        prices, settings = options.prices, self._settings
        view, slot = prices.view, prices.slot
        possible = self._chooser.untried(view)
        possible &= prices.figures.within(settings.max_parameters, settings.max_macs)
        if not possible.any():
            return Shortage.ALL_TRIED
        possible &= newcomers.seconds <= slot.seconds
        if not possible.any():
            return Shortage.NO_TIME
        ended = [trial for trial in reversed(self._chooser.this_run(view)) if not trial.in_progress]
        rejected = len(list(takewhile(lambda trial: trial.status is Status.REJECTED, ended)))
        # Each further one that is too slow halves the risk that the next may have.
        least_hope = 1 - 0.5 ** max(rejected + 1 - _LONG_SHOTS, 1)
        if rejected < _LONG_SHOTS and self._budget.seconds and options.lineage.trunks:
            timing_s = slot.timing_s + OVERHEAD_S
            least_hope = min(timing_s / (timing_s + _WASTE * slot.seconds), least_hope)
        hopeful = possible & (prices.hope >= least_hope)
        if hopeful.any():
            return hopeful
        if rejected >= _LONG_SHOTS or any(map(view.within_limit, options.lineage.trials)):
            return Shortage.TOO_SLOW
        latencies = prices.figures.latency_ms
        return np.asarray(possible & (latencies == latencies[possible].min()))

    def _worth_opening(self, options: Options) -> Mask:
        """By row. A parent is first tried as it is, so that its cuts can start from that trunk."""
        pool, lineage = self._pool, options.lineage
        starts = pool.array("start")
        begun = starts[lineage.rows[lineage.places(lineage.trunks)]]
        plain = [row for row in pool.plain_rows if options.prices.hope[row] > 0.5]
        waits = np.isin(starts, np.setdiff1d(starts[plain], begun))
        waits[pool.plain_rows] = False
        return ~waits

    def _spent(self, view: StudyView) -> tuple[float, float]:
        """The seconds of the first trainings with their timings, and those of all other jobs."""
        spent = [0.0, 0.0]
        for trial in view.trials:
            if trial.role == "baseline" or (
                trial.stage is Stage.INHERITED and not trial.epochs_before
            ):
                continue
            spent[not trial.searched] += self._costs.trial_seconds(trial, view)
        return spent[0], spent[1]
