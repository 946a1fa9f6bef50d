"""Asking the study's sampler for the next candidate."""

import numpy as np
from optuna.samplers import BaseSampler
from optuna.trial import TrialState

from nasx.search.costs.estimates import CostEstimates
from nasx.search.goal import Goal
from nasx.search.sampling.interface import Mask, Observation, Offer, Shortage
from nasx.search.sampling.pool import Pool
from nasx.search.sampling.samplers import sampler_kind
from nasx.search.sampling.user_sampler import UserSampler, check_suits
from nasx.search.scheduling.prices import Prices
from nasx.spec.axis import Params
from nasx.study.optuna_mirror import optuna_state
from nasx.study.settings import StudySettings
from nasx.study.trial import Status, Trial
from nasx.study.view import StudyView

_MOST_REFUSED = 200  # points in a row, of a user's sampler

Choice = tuple[int, Params | None]  # a row, and the sampler's own point if it has one


class Chooser:
    """Has the sampler rank the candidates, and takes the first that really fits."""

    def __init__(
        self,
        settings: StudySettings,
        pool: Pool,
        costs: CostEstimates,
        first_number: int = 0,
        sampler: BaseSampler | None = None,
    ) -> None:
        """`first_number` is that of this run's first trial. A `sampler` replaces the settings'."""
        self._settings, self._pool, self._costs = settings, pool, costs
        self._first_number = first_number
        self._kind = sampler_kind(settings.method.sampler)
        axes, traded = settings.space.vary, settings.objective != "none"
        # With its first seed again, a sampler would propose the earlier runs' trials again.
        self._sampler = self._kind.make(axes, (settings.seed + first_number) % 2**32, traded)
        self._user_sampler = None
        if sampler is not None:
            check_suits(sampler, axes, traded)
            self._user_sampler = UserSampler(sampler, axes, traded)

    @property
    def takes_any(self) -> bool:
        """The sampler wants its own points, each trained alike, whatever they seem worth."""
        return self._kind.exhaustive or self._user_sampler is not None

    def this_run(self, view: StudyView) -> list[Trial]:
        return [trial for trial in view.trials if trial.trial >= self._first_number]

    def surround(self, front: list[Trial]) -> None:
        """Add neighbours of these trials to the pool, if the sampler has a use for them."""
        if self._kind.wants_neighbours and not self._user_sampler:
            for trial in front:
                self._pool.surround(self._pool.row_of(trial))

    def untried(self, view: StudyView) -> Mask:
        """By row. A row whose starting weights cannot be downloaded counts as tried."""
        pool = self._pool
        lacking = [pool.candidates[pool.row_of(t)] for t in view.sampled if t.awaits_weights]
        barred = {candidate.start for candidate in lacking} | {*view.settings.missing_weights}
        untried = np.array([candidate.start not in barred for candidate in pool.candidates])
        for trial in view.sampled:
            # One that was too slow may be tried again if the limit has moved, or if its timing has
            # since proved to be disturbed.
            is_cleared = trial.status is Status.REJECTED and view.likely_within_limit(trial)
            if trial.epochs != 0 and not is_cleared:
                untried[pool.row_of(trial)] = False
        return untried

    def choose(
        self,
        prices: Prices,
        outlooks: dict[int, float],
        possible: Mask,
        worthwhile: Mask,
        first: list[int],
    ) -> Choice | Shortage:
        """`possible` rows are within the limits, as far as their estimates show."""
        history = [self._observation(t, prices.view, outlooks) for t in prices.view.searched]
        if self._user_sampler:
            return self._ask_user(self._user_sampler, history, prices, possible)
        first = [*self._pool.first, *first]
        allowed = possible.copy() if self.takes_any else worthwhile.copy()
        allowed[first] = possible[first]
        preference = self._sampler.prefer(self._offer(prices, allowed, first), history)
        rows = preference.rows.tolist()
        if preference.point is not None:
            own = self._pool.add(preference.point)
            if own >= len(allowed) or allowed[own]:
                rows.insert(0, own)
        row = next((row for row in rows if self._fits(row, prices, possible)), None)
        return Shortage.NO_TIME if row is None else (row, None)

    def _ask_user(
        self, sampler: UserSampler, history: list[Observation], prices: Prices, possible: Mask
    ) -> Choice | Shortage:
        """Its first point that fits. A neighbour would lie outside its grid or its fixed values."""
        tried = {observation.row: observation for observation in history}
        # In a continued study, a new object may first repeat every earlier trial.
        for _ in range(len(history) + _MOST_REFUSED):
            point = sampler.propose(history)
            if point is None:
                return Shortage.SAMPLER_DONE
            row = self._pool.add(point)
            if self._fits(row, prices, possible):
                sampler.accept()
                return row, point
            sampler.refuse(tried.get(row))
        return Shortage.SAMPLER_STUCK

    def _fits(self, row: int, prices: Prices, possible: Mask) -> bool:
        """By its own counts, since the pool's are only estimates."""
        view, settings = prices.view, self._settings
        if not (possible[row] if row < len(possible) else self.untried(view)[row]):
            return False
        counted = self._costs.of_rows([row])
        if limit_ms := view.max_latency_ms:
            # One that was offered as a long shot may stay one. A sampler's own point may be one.
            offered = prices.figures.overshoot(limit_ms)[row] if row < len(possible) else 1
            if counted.overshoot(limit_ms)[0] > max(offered, 0) + 1e-9:
                return False
        is_small = counted.within(settings.max_parameters, settings.max_macs)[0]
        return bool(is_small and counted.seconds[0] <= prices.slot.seconds)

    def _observation(
        self, trial: Trial, view: StudyView, outlooks: dict[int, float]
    ) -> Observation:
        failed = trial.status is Status.FAILED
        state = TrialState.FAIL if failed else optuna_state(trial, view.settings)
        score = view.score(trial) if trial.trained else trial.projected
        cost = trial.likely_ms if view.x == "latency" else view.cost(trial)
        row = self._pool.row_of(trial)
        return Observation(row, self._pool.params[row], state, score, cost, outlooks.get(row))

    def _offer(self, prices: Prices, allowed: Mask, first: list[int]) -> Offer:
        """The models also see what is known of a candidate without training it."""
        figures, pool = prices.figures, self._pool
        log_counts = np.log([figures.macs, figures.parameters, figures.depthwise])
        pretrained = np.array([bool(candidate.start) for candidate in pool.candidates])
        return Offer(
            encoded=pool.encoded.beside(*log_counts, pretrained),
            allowed=allowed,
            # A board builds the next engine while this trial trains, so the longer counts.
            seconds=figures.seconds.clip(min=prices.slot.timing_s),
            log_costs=prices.log_costs,
            goal=Goal.of(prices.view),
            first=first,
        )
