"""All the jobs that could come next, and the best of each kind."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from nasx.search.costs.estimates import CostEstimates
from nasx.search.costs.figures import Figures
from nasx.search.goal import Goal, Marks
from nasx.search.sampling.interface import Mask, Rows
from nasx.search.sampling.pool import Pool
from nasx.search.scheduling.forecast import Models
from nasx.search.scheduling.jobs import Jobs
from nasx.search.scheduling.lineage import Lineage
from nasx.search.scheduling.worth import BRANCH_SHARE, GROWTH, Prospects, Trainings, Worth
from nasx.search.sources.base import FreeSlot, NewTrial
from nasx.study.trial import Stage, Status, Trial
from nasx.study.view import StudyView
from nasx.surrogate.encoding import Floats

_LEAST_GROWTH = 1.25  # A trunk that cannot grow by its finish's length is not worth another finish.
_CUT_SHORT = 0.1  # the chance that a run ends before its trunks do, so that an early branch counts
_TAILS = 3  # Student's degrees of freedom, since a runtime can be oddly quick or slow on a layer
_COSTS_OF_PIXELS = ("latency", "flops", "energy")


class Option(NamedTuple):
    """The best job of a kind."""

    rate: float
    request: Callable[[], NewTrial]


class Newcomers(NamedTuple):
    """A first training of each row of the pool."""

    worth: Worth
    seconds: Floats
    hope: Floats  # the chance that it is within the latency limit
    epochs: Rows
    parents: list[Trial | None]


@dataclass(frozen=True)
class Options:
    """A study at one moment, with `left_s` for the trunks and their branches."""

    view: StudyView
    slot: FreeSlot
    left_s: float
    pool: Pool
    costs: CostEstimates
    jobs: Jobs
    lineage: Lineage
    figures: Figures  # of the pool

    def best_trunk(self) -> Option | None:
        """More of a trunk."""
        worth, epochs = self._of_trunks
        if not worth.matters.any():
            return None
        best = int(np.argmax(worth.rates * worth.matters))
        trunk, trunks = self.lineage.trunks[best], self._prospects.trunks

        def request() -> NewTrial:
            more = epochs[best] - trunk.epochs_shown * (self.jobs.epochs_kept(trunk) is None)
            seconds = float(trunks.seconds(trunks.most_steps)[best])
            return replace(self.jobs.carried_on(trunk, int(more)), seconds=seconds)

        return Option(worth.rates[best], request)

    def best_point(self, *, resizes_only: bool = False) -> Option | None:
        """A leader's resize or branch, at another input."""
        points = self._points(resizes_only)
        if not points:
            return None
        rows, parents, epochs = (np.array(column, int) for column in zip(*points, strict=True))
        jobs, prospects = self._trainings(rows, parents, epochs), self._prospects
        doubts = self._doubts[rows] if self.view.x == "latency" else np.full(len(rows), 1e-9)
        going_on = np.array([trunk.in_progress for trunk in self.lineage.trunks], bool)
        if not resizes_only:
            going_on |= self._of_trunks[0].matters
        rates, _, matters = prospects.of_points(jobs, doubts, prospects.promised(going_on))
        if self.slot.seconds < math.inf:
            early = prospects.of_points(jobs, doubts, prospects.measured)
            rates, matters = rates + _CUT_SHORT * early.rates, matters | early.matters
        # Only a resize may be over the limit: it shows what the goal costs, and takes no training.
        matters &= (epochs == 0) | (self._hope[rows] > 0.5)
        matters &= self._can_start(rows) & (jobs.seconds(jobs.models.own_steps) <= self.left_s)
        if not matters.any():
            return None
        best = int(np.argmax(rates * matters))
        stage = Stage.BRANCH if epochs[best] else Stage.INHERITED
        parent = self._trial_at(parents[best])
        job = partial(self.jobs.new, int(rows[best]), stage, int(epochs[best]), parent)
        return Option(rates[best], job)

    def newcomers(self, may_inherit: bool, most_growth: float) -> Newcomers:
        """`most_growth` is how many times its first length a trunk can hope to reach."""
        rows = np.arange(len(self.pool))
        parents = self.lineage.parents_of_pool() if may_inherit else np.full(len(rows), -1)
        epochs = self._first_epochs(rows, parents)
        jobs = self._trainings(rows, parents, epochs)
        seconds, hope = jobs.seconds(jobs.models.own_steps), self._hope
        steps = jobs.models.own_steps
        jobs = replace(jobs, most_steps=np.clip(jobs.most_steps, steps, steps * most_growth))
        if Goal.of(self.view).most_cost:
            # If it trains at all, it is within the limit.
            within = jobs.log_costs.clip(max=math.log(self.view.max_latency_ms or 0))
            jobs = replace(jobs, log_costs=within)
        rates, gains, matters = self._prospects.of_newcomers(jobs)
        # One that proves too slow takes only its timing.
        rates = rates * hope * seconds / (hope * seconds + (1 - hope) * self._timing_s(rows) + 1e-9)
        worth = Worth(rates, gains, matters & self._can_start(rows))
        return Newcomers(worth, seconds, hope, epochs, list(map(self._trial_at, parents)))

    def outlooks(self) -> dict[int, float]:
        """By row: the score of its latest trunk, if that had trained as long as the longest."""
        lineage, forecast = self.lineage, self._prospects.forecast
        trunks = [trunk for trunk in lineage.trials if trunk.trained and trunk.epochs_shown]
        places = lineage.places(trunks)
        models = lineage.models[places]
        longest = models.trained_for(models.steps.max(initial=0) - models.earlier_steps)
        scores = list(map(self.view.score, trunks)) + forecast.mean(longest) - forecast.mean(models)
        return dict(zip(lineage.rows[places].tolist(), scores.clip(0, 1).tolist(), strict=True))

    @cached_property
    def log_costs(self) -> Floats:
        """By row: of the study's objective, as measured or else as expected."""
        view, figures = self.view, self.figures
        if view.settings.objective == "none":
            return np.zeros(len(self.pool))
        if view.x == "latency":
            return np.log(self._latencies_ms)
        by_cost = {"params": figures.parameters, "size": figures.parameters, "flops": figures.macs}
        guesses = np.log(by_cost.get(view.x, self._latencies_ms))
        known = {self.pool.row_of(t): c for t in self.lineage.trials if (c := view.cost(t))}
        rows, measured = list(known), np.log(list(known.values()))
        # The guesses are in other units than the cost.
        guesses += np.median(measured - guesses[rows]) if known else 0
        guesses[rows] = measured
        return np.asarray(guesses)

    @cached_property
    def _timed(self) -> dict[int, float]:
        """The latencies that are known, by row."""
        trials = [trial for trial in self.view.trials if trial.role != "baseline"]
        return {self.pool.row_of(trial): trial.likely_ms for trial in trials if trial.likely_ms}

    @cached_property
    def _latencies_ms(self) -> Floats:
        latencies = self.figures.latency_ms.copy()
        latencies[list(self._timed)] = list(self._timed.values())
        return latencies

    @cached_property
    def _doubts(self) -> Floats:
        """By row: the deviation of its log latency."""
        doubts = self.figures.latency_doubt.copy()
        doubts[list(self._timed)] = 1e-12
        return doubts

    @cached_property
    def _hope(self) -> Floats:
        room = np.log((self.view.max_latency_ms or math.inf) / self._latencies_ms) + 1e-10
        return np.asarray(stdtr(_TAILS, room / self._doubts))

    @cached_property
    def _marks(self) -> Marks:
        view, lineage = self.view, self.lineage
        costs = self.log_costs[lineage.rows].tolist()
        points = list(zip(costs, map(view.score, lineage.trials), strict=True))
        extent = float(self.log_costs.min()), float(self.log_costs.max()) + 0.1
        return Goal.of(view).marks(points, extent)

    @cached_property
    def _sides(self) -> Floats:
        if self.view.settings.objective not in _COSTS_OF_PIXELS:
            return np.zeros(0)
        return np.array(self.pool.sides, float)

    @cached_property
    def _prospects(self) -> Prospects:
        view, lineage, marks = self.view, self.lineage, self._marks
        forecast = lineage.forecast()
        trained = [trial.trained for trial in lineage.trials]
        scores = np.where(trained, list(map(view.score, lineage.trials)), 0.0)
        scores = np.where(trained, scores, forecast.mean(lineage.models))
        counts = self.log_costs[lineage.rows, None] <= marks.log_costs
        if view.x != "latency":
            counts &= (self._hope[lineage.rows] > 0.5)[:, None]
        measured = (scores[:, None] * counts).max(0, initial=0)

        places = lineage.places(lineage.trunks)
        rows, models = lineage.rows[places], lineage.models[places]
        kept = [self.jobs.epochs_kept(trunk) for trunk in lineage.trunks]
        kept_steps = np.array(kept, float) * models.steps_per_epoch
        kept_steps = np.where(np.isnan(kept_steps), models.own_steps, kept_steps)
        trunks = self._with_times(rows, models, kept_steps, refits=np.zeros(len(rows), bool))
        can_grow = trunks.most_steps >= _LEAST_GROWTH * models.own_steps
        can_grow &= self._hope[rows] > 0.5
        is_sure = np.array([view.within_limit(trunk) for trunk in lineage.trunks], bool)
        if is_sure.any():
            # A long training is not staked on a disturbed timing that is only likely to fit.
            can_grow &= is_sure
        trunks = replace(trunks, most_steps=np.where(can_grow, trunks.most_steps, models.own_steps))
        return Prospects(forecast, marks, self._sides, measured, trunks)

    @cached_property
    def _of_trunks(self) -> tuple[Worth, Rows]:
        """The worth of each trunk's next stretch, and its epochs after that."""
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
        return worth._replace(matters=matters), epochs.round().astype(int)

    def _points(self, resizes_only: bool) -> list[tuple[int, int, int]]:
        """The row, the parent's place and the epochs of each that has not been tried."""
        view, lineage, pool = self.view, self.lineage, self.pool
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
            parent = self._trial_at(place)
            epochs = int(self._first_epochs(np.array([own]), np.array([place]))[0])
            for row, length in product(pool.ladder(own), (0, epochs) if parent else (0,)):
                is_new = (row, parent and parent.trial, not length) not in tried
                if is_new and not (parent and row == own):
                    points.append((row, place, length))
        return points

    def _first_epochs(self, rows: Rows, parents: Rows) -> Rows:
        steps = np.append(self.lineage.models.steps, 0)[parents]
        epochs = np.round(BRANCH_SHARE * steps / self.pool.array("steps_per_epoch")[rows])
        return np.asarray(np.maximum(epochs, self.pool.array("epochs")[rows]).astype(int))

    def _trainings(self, rows: Rows, parents: Rows, epochs: Rows) -> Trainings:
        models = self.lineage.untrained(rows, self.figures.macs[rows], parents)
        networks = np.append(self.lineage.models.network, -1)[parents]
        refits = np.where(parents < 0, self.pool.array("is_cut")[rows], networks != models.network)
        models = models.trained_for(epochs * models.steps_per_epoch)
        return self._with_times(rows, models, np.zeros(len(rows)), refits)

    def _with_times(
        self, rows: Rows, models: Models, kept_steps: Floats, refits: Mask
    ) -> Trainings:
        """A trunk leaves time to fill the front below it: a branch an octave, and the resizes."""
        step_s, log_costs = self.figures.step_s[rows], self.log_costs[rows]
        fixed_s = self.costs.overhead_s(step_s, refits) + self._timing_s(rows)
        reach = np.exp((self._marks.log_costs[0] - log_costs).clip(max=0) / 2) * models.side
        below = (self._sides < models.side[:, None]) & (self._sides >= reach[:, None])
        smallest = np.where(below, self._sides, np.inf).min(1, initial=np.inf).clip(max=models.side)
        branches_s = BRANCH_SHARE * (1 - np.square(smallest / models.side)) * step_s
        resize_s = self.costs.overhead_s(step_s / 2, False) + self.slot.timing_s
        resizes_s = np.minimum(below.sum(1) * resize_s, self.left_s / GROWTH)
        fixed_s = fixed_s - kept_steps * step_s
        spare_s = self.left_s - fixed_s - resizes_s - branches_s * models.earlier_steps
        most_steps = np.minimum(spare_s / (step_s + branches_s), models.most_own_steps)
        return Trainings(models, log_costs, step_s, fixed_s, most_steps)

    def _timing_s(self, rows: Rows) -> Floats:
        return np.asarray(self.slot.timing_s * ~np.isin(rows, list(self._timed)))

    def _can_start(self, rows: Rows) -> Mask:
        settings = self.view.settings
        is_small = self.figures.within(settings.max_parameters, settings.max_macs)[rows]
        return np.asarray(is_small & (self.slot.can_time | np.isin(rows, list(self._timed))))

    def _trial_at(self, place: int) -> Trial | None:
        return self.lineage.trials[place] if place >= 0 else None
