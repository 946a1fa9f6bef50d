"""All the jobs that could come next, and the best of each kind."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from nasx.search.goal import Goal, Marks
from nasx.search.sampling.interface import Mask, Rows
from nasx.search.scheduling.forecast import Models
from nasx.search.scheduling.jobs import Jobs
from nasx.search.scheduling.lineage import Lineage
from nasx.search.scheduling.prices import Prices
from nasx.search.scheduling.worth import BRANCH_SHARE, GROWTH, Prospects, Trainings, Worth
from nasx.search.sources.base import NewTrial
from nasx.study.trial import Stage, Status, Trial
from nasx.surrogate.encoding import Floats

_LEAST_GROWTH = 1 / (1 - BRANCH_SHARE)  # With less, a trunk's next stretch would be all finish.
_CUT_SHORT = 0.1  # the chance that a run ends before its trunks do, so that an early branch counts
_COSTS_OF_PIXELS = ("latency", "flops", "energy")


class Option(NamedTuple):
    """The best job of a kind."""

    rate: float
    request: Callable[[], NewTrial]


class Newcomers(NamedTuple):
    """A first training of each row of the pool."""

    worth: Worth
    seconds: Floats
    epochs: Rows
    parents: list[Trial | None]


@dataclass(frozen=True)
class Options:
    """A study at one moment, with `left_s` for the trunks and their branches."""

    prices: Prices
    lineage: Lineage
    jobs: Jobs
    left_s: float

    def best_trunk(self) -> Option | None:
        """More of a trunk."""
        worth, more_epochs = self._of_trunks
        if not worth.matters.any():
            return None
        best = int(np.argmax(worth.rates * worth.matters))
        trunk, trunks = self.lineage.trunks[best], self._prospects.trunks
        seconds = float(trunks.seconds(trunks.most_steps)[best])
        job = partial(self.jobs.carried_on, trunk, int(more_epochs[best]), seconds)
        return Option(worth.rates[best], job)

    def best_point(self, *, resizes_only: bool = False) -> Option | None:
        """A leader's resize or branch, at another input."""
        prices, points = self.prices, self._points(resizes_only)
        if not points:
            return None
        rows, parents, epochs = (np.array(column, int) for column in zip(*points, strict=True))
        jobs, prospects = self._trainings(rows, parents, epochs), self._prospects
        doubts = prices.doubts[rows] if prices.view.x == "latency" else np.full(len(rows), 1e-9)
        going_on = np.array([trunk.in_progress for trunk in self.lineage.trunks], bool)
        if not resizes_only:
            going_on |= self._of_trunks[0].matters
        rates, _, matters = prospects.of_points(jobs, doubts, prospects.promised(going_on))
        if prices.slot.seconds < math.inf:
            early = prospects.of_points(jobs, doubts, prospects.measured)
            rates, matters = rates + _CUT_SHORT * early.rates, matters | early.matters
        # Only a resize may be over the limit: it shows what the goal costs, and takes no training.
        matters &= (epochs == 0) | (prices.hope[rows] > 0.5)
        matters &= prices.can_start[rows] & (jobs.seconds(jobs.models.own_steps) <= self.left_s)
        if not matters.any():
            return None
        best = int(np.argmax(rates * matters))
        stage = Stage.BRANCH if epochs[best] else Stage.INHERITED
        parent = self.lineage.trial_at(parents[best])
        job = partial(self.jobs.new, int(rows[best]), stage, int(epochs[best]), parent)
        return Option(rates[best], job)

    def newcomers(self, may_inherit: bool, most_growth: float) -> Newcomers:
        """`most_growth` is how many times its first length a trunk can hope to reach."""
        prices, lineage = self.prices, self.lineage
        rows, hope = np.arange(len(prices.pool)), prices.hope
        parents = lineage.parents_of_pool() if may_inherit else np.full(len(rows), -1)
        epochs = self._first_epochs(rows, parents)
        jobs = self._trainings(rows, parents, epochs)
        steps = jobs.models.own_steps
        seconds = jobs.seconds(steps)
        # Like any trunk, it must leave the time that the front below it needs.
        leaves_time = jobs.most_steps >= steps
        jobs = replace(jobs, most_steps=np.clip(jobs.most_steps, steps, steps * most_growth))
        if most_cost := Goal.of(prices.view).most_cost:
            # If it trains at all, it is within the limit.
            jobs = replace(jobs, log_costs=jobs.log_costs.clip(max=math.log(most_cost)))
        rates, gains, matters = self._prospects.of_newcomers(jobs)
        # One that proves too slow takes only its timing.
        rates = rates * hope * seconds / (hope * seconds + (1 - hope) * prices.timing_s + 1e-9)
        worth = Worth(rates, gains, matters & leaves_time & prices.can_start)
        return Newcomers(worth, seconds, epochs, list(map(lineage.trial_at, parents)))

    @cached_property
    def _marks(self) -> Marks:
        view, log_costs, lineage = self.prices.view, self.prices.log_costs, self.lineage
        scores = map(view.score, lineage.trials)
        points = list(zip(log_costs[lineage.rows].tolist(), scores, strict=True))
        return Goal.of(view).marks(points, (float(log_costs.min()), float(log_costs.max()) + 0.1))

    @cached_property
    def _sides(self) -> Floats:
        """Those that a trunk can branch to."""
        has_branches = self.prices.view.settings.objective in _COSTS_OF_PIXELS
        return np.array(self.prices.pool.sides if has_branches else [], float)

    @cached_property
    def _prospects(self) -> Prospects:
        prices, lineage, marks = self.prices, self.lineage, self._marks
        counts = prices.log_costs[lineage.rows, None] <= marks.log_costs
        if prices.view.x != "latency":
            counts &= (prices.hope[lineage.rows] > 0.5)[:, None]
        measured = (lineage.expected_scores[:, None] * counts).max(0, initial=0)
        return Prospects(lineage.forecast, marks, self._sides, measured, self._trunks())

    def _trunks(self) -> Trainings:
        """As they are now. One that cannot go on has its own steps as its most."""
        prices, lineage = self.prices, self.lineage
        places = lineage.places(lineage.trunks)
        rows, models = lineage.rows[places], lineage.models[places]
        trunks = self._with_times(rows, models, models.own_steps, refits=np.zeros(len(rows), bool))
        can_grow = trunks.most_steps >= _LEAST_GROWTH * models.own_steps
        can_grow &= prices.hope[rows] > 0.5
        is_sure = np.array([prices.view.within_limit(trunk) for trunk in lineage.trunks], bool)
        if is_sure.any():
            # A long training is not staked on a disturbed timing that is only likely to fit.
            can_grow &= is_sure
        return replace(trunks, most_steps=np.where(can_grow, trunks.most_steps, models.own_steps))

    @cached_property
    def _of_trunks(self) -> tuple[Worth, Rows]:
        """The worth of each trunk's next stretch, and its epochs."""
        lineage, trunks = self.lineage, self._prospects.trunks
        if not lineage.trunks:
            return Worth(np.zeros(0), np.zeros(0), np.zeros(0, bool)), np.zeros(0, int)
        per_epoch = trunks.models.steps_per_epoch
        done, most = trunks.models.own_steps / per_epoch, np.floor(trunks.most_steps / per_epoch)
        # The last stretch takes all that would be too little for another.
        epochs = np.where(most < _LEAST_GROWTH**2 * GROWTH * done, most, GROWTH * done)
        worth = self._prospects.of_trunks(epochs * per_epoch)
        is_open = np.array([trunk.trial in lineage.open for trunk in lineage.trunks])
        matters = worth.matters & is_open & (epochs > done)
        return worth._replace(matters=matters), (epochs - done).round().astype(int)

    def _points(self, resizes_only: bool) -> list[tuple[int, int, int]]:
        """The row, the parent's place and the epochs of each that has not been tried."""
        view, pool, lineage = self.prices.view, self.prices.pool, self.lineage
        starts = [(row, -1) for row in pool.finished_rows]
        if not resizes_only and lineage.trunks:
            leaders = [lineage.trunks[place] for place in self._prospects.present.argmax(0)]
            front = view.front_of(lineage.trials)
            owners = {t.trial: t for t in map(lineage.owner, leaders + front) if t and t.trained}
            starts += [(lineage.rows[at], at) for at in lineage.places(list(owners.values()))]
        # One that was too slow is only ruled out by its timing, which may change.
        tried = {
            (pool.row_of(trial), trial.parent, trial.stage is Stage.INHERITED)
            for trial in view.sampled
            if trial.status is not Status.REJECTED
        }
        points = []
        for own, place in starts:
            parent = lineage.trial_at(place)
            epochs = int(self._first_epochs(np.array([own]), np.array([place]))[0])
            for row, length in product(pool.ladder(own), (0, epochs) if parent else (0,)):
                is_new = (row, parent and parent.trial, not length) not in tried
                if is_new and not (parent and row == own):
                    points.append((row, place, length))
        return points

    def _first_epochs(self, rows: Rows, parents: Rows) -> Rows:
        pool = self.prices.pool
        steps = np.append(self.lineage.models.steps, 0)[parents]
        epochs = np.round(BRANCH_SHARE * steps / pool.array("steps_per_epoch")[rows])
        return np.asarray(np.maximum(epochs, pool.array("epochs")[rows]).astype(int))

    def _trainings(self, rows: Rows, parents: Rows, epochs: Rows) -> Trainings:
        models = self.lineage.untrained(rows, self.prices.figures.macs[rows], parents)
        networks = np.append(self.lineage.models.network, -1)[parents]
        is_cut = self.prices.pool.array("cuts")[rows] > 0
        refits = np.where(parents < 0, is_cut, networks != models.network)
        models = models.trained_for(epochs * models.steps_per_epoch)
        return self._with_times(rows, models, np.zeros(len(rows)), refits)

    def _with_times(
        self, rows: Rows, models: Models, done_steps: Floats, refits: Mask
    ) -> Trainings:
        """A trunk leaves time to fill the front below it: a branch an octave, and the resizes."""
        prices = self.prices
        step_s, log_costs = prices.figures.step_s[rows], prices.log_costs[rows]
        fixed_s = prices.costs.overhead_s(step_s, refits) + prices.timing_s[rows]
        fixed_s -= done_steps * step_s
        reach = np.exp((self._marks.log_costs[0] - log_costs).clip(max=0) / 2) * models.side
        below = (self._sides < models.side[:, None]) & (self._sides >= reach[:, None])
        smallest = np.where(below, self._sides, np.inf).min(1, initial=np.inf).clip(max=models.side)
        branches_s = BRANCH_SHARE * (1 - np.square(smallest / models.side)) * step_s
        resize_s = prices.costs.overhead_s(step_s / 2, False) + prices.slot.timing_s
        resizes_s = np.minimum(below.sum(1) * resize_s, self.left_s / GROWTH)
        spare_s = self.left_s - fixed_s - resizes_s - branches_s * models.earlier_steps
        most_steps = np.minimum(spare_s / (step_s + branches_s), models.most_own_steps)
        return Trainings(models, log_costs, step_s, fixed_s, most_steps)
