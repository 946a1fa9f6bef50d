"""The trials that the sampler chooses."""

import logging
import math
from collections.abc import Callable

import numpy as np
from optuna.samplers import BaseSampler
from optuna.trial import TrialState

from nasx.artifacts.trained import SPEC
from nasx.common.errors import NasxError
from nasx.search.costs.estimates import CostEstimates
from nasx.search.costs.figures import Figures
from nasx.search.sampling.aim import Aim
from nasx.search.sampling.interface import Observation, Offer
from nasx.search.sampling.limits import (
    Mask,
    Screened,
    SearchState,
    Shortage,
    rejected_in_a_row,
    screen,
)
from nasx.search.sampling.opening import Openings
from nasx.search.sampling.pool import Pool
from nasx.search.sampling.samplers import sampler_kind
from nasx.search.sampling.user_sampler import UserSampler, check_suits
from nasx.search.sources.base import FreeSlot, NewTrial
from nasx.spec.axis import Params
from nasx.spec.descent import NO_PARENT, PARENT
from nasx.study.optuna_mirror import optuna_state
from nasx.study.settings import Budget, StudySettings
from nasx.study.trial import Sampled, Stage, Status, Trial
from nasx.study.view import StudyView

_log = logging.getLogger(__name__)

_RANKINGS = 5  # for one choice. Each that fails has counted candidates, and so knows more.
_TRIALS_FROM_BEST_START = 12
_MOST_REFUSED = 200  # points in a row, of a user's sampler


class SampledSource:
    """Screens the pool, has the sampler rank what is left, and takes the first that really fits.

    The pool and the cost estimates grow between these steps, and never during one.
    """

    def __init__(
        self,
        settings: StudySettings,
        budget: Budget,
        pool: Pool,
        costs: CostEstimates,
        openings: Openings,
        first_number: int = 0,
        kept_back_s: Callable[[StudyView], float] = lambda _: 0.0,
        sampler: BaseSampler | None = None,
    ) -> None:
        """`first_number` is that of this run's first trial. `kept_back_s` is for finalists.

        A `sampler` object takes the place of the one that the settings name.
        """
        self._openings, self._kept_back_s = openings, kept_back_s
        self._budget, self._pool, self._costs = budget, pool, costs
        self._first_number = first_number
        self._kind = sampler_kind(settings.method.sampler)
        axes, traded = settings.space.vary, settings.objective != "none"
        # With its first seed again, a sampler would propose the earlier runs' trials again.
        seed = (settings.seed + first_number) % 2**32
        self._sampler = self._kind.make(axes, seed, traded)
        self._user_sampler = None
        if sampler is not None:
            check_suits(sampler, axes, traded)
            self._user_sampler = UserSampler(sampler, axes, traded)
        self.shortage: Shortage | None = None  # why its last answer was None
        _check_size_limits(settings, costs)

    def next_request(self, view: StudyView, slot: FreeSlot) -> NewTrial | None:
        self.shortage = None
        if view.awaits_baseline or view.counted >= (self._budget.trials or math.inf):
            return None
        self._costs.learn(view)
        seconds_left = slot.seconds - (self._wait_s(view) if slot.waits_for_worker else 0)
        seconds_left -= self._kept_back_s(view)
        if self._user_sampler:
            choice = self._ask_user_sampler(self._user_sampler, view, seconds_left)
        else:
            choice = self._choose(view, seconds_left)
        if isinstance(choice, Shortage):
            self.shortage = choice
            return None
        return choice

    def _ask_user_sampler(
        self, sampler: UserSampler, view: StudyView, seconds_left: float
    ) -> NewTrial | Shortage:
        """Its first point that fits. A neighbour would lie outside its grid or its fixed values."""
        history = [self._observation(trial, view) for trial in view.searched]
        tried = {observation.row: observation for observation in history}
        _, screened = self._screen(view, seconds_left)
        if isinstance(screened, Shortage):
            return screened
        # In a continued study, a new object may first repeat every earlier trial.
        for _ in range(len(history) + _MOST_REFUSED):
            point = sampler.propose(history)
            if point is None:
                return Shortage.SAMPLER_DONE
            row = self._pool.add(point)
            counted = self._costs.of_rows([row])
            _, screened = self._screen(view, seconds_left)
            if isinstance(screened, Screened) and screened.admits(row, counted):
                sampler.accept()
                settings = view.settings
                return sampled_trial(row, Stage.SHORT, settings, self._pool, self._costs, point)
            sampler.refuse(tried.get(row))
        return Shortage.SAMPLER_STUCK

    def _choose(self, view: StudyView, seconds_left: float) -> NewTrial | Shortage:
        if self._kind.wants_neighbours:
            for trial in view.unlimited().front:
                self._pool.surround(self._pool.row_of(trial))
        history = [self._observation(trial, view) for trial in view.searched]
        for _ in range(_RANKINGS):
            figures, screened = self._screen(view, seconds_left)
            if isinstance(screened, Shortage):
                return screened
            first = [*self._openings.to_train(view, screened.allowed), *self._pool.first]
            allowed = self._best_starts(view, screened.allowed)
            allowed[first] = screened.allowed[first]
            offer = _offer(self._pool, figures, allowed, first, view)
            preference = self._sampler.prefer(offer, history)
            rows = preference.rows.tolist()
            _log.info("The sampler ranked %d of %d candidates", len(rows), len(self._pool))
            if preference.point is not None:
                rows.insert(0, self._pool.add(preference.point))
                _, screened = self._screen(view, seconds_left)
            for row in rows:
                if isinstance(screened, Shortage):
                    return screened
                if not screened.allowed[row]:
                    continue
                if screened.limits.admit(row, self._costs.of_rows([row])):
                    return sampled_trial(row, Stage.SHORT, view.settings, self._pool, self._costs)
                # Its counts show that its estimate was too low, and so those of similar candidates.
                _, screened = self._screen(view, seconds_left)
        return Shortage.NO_TIME

    def _screen(self, view: StudyView, seconds_left: float) -> tuple[Figures, Screened | Shortage]:
        this_run = [trial for trial in view.searched if trial.trial >= self._first_number]
        state = SearchState(
            view,
            self._budget,
            seconds_left,
            self._untried(view),
            [*self._pool.first, *(row for each in self._openings.ladders for row in each.places)],
            rejected_in_a_row(this_run),
            self._costs.knows_device,
        )
        figures = self._costs.of_pool()
        return figures, screen(figures, state)

    def _untried(self, view: StudyView) -> Mask:
        """By row. A row whose starting weights cannot be downloaded counts as tried."""
        candidates = self._pool.candidates
        lacking = [candidates[self._pool.row_of(t)] for t in view.sampled if t.awaits_weights]
        barred = {candidate.start for candidate in lacking} | {*view.settings.missing_weights}
        untried = np.array([candidate.start not in barred for candidate in candidates])
        for trial in view.sampled:
            if trial.stage is Stage.INHERITED and trial.status is not Status.REJECTED:
                continue
            # One that was too slow may be tried again if the limit has moved, or if its timing has
            # since proved to be disturbed.
            if not (trial.status is Status.REJECTED and view.likely_within_limit(trial)):
                untried[self._pool.row_of(trial)] = False
        return untried

    def _best_starts(self, view: StudyView, allowed: Mask) -> Mask:
        """In a space with parents, the first trials are of the best kind of start that is allowed.

        The start decides far more than the architecture, and a few trials could not find that out.
        """
        scored = sum(trial.ap is not None for trial in view.searched)
        if view.settings.space.parents and scored < _TRIALS_FROM_BEST_START:
            descends = np.array([point[PARENT] != NO_PARENT for point in self._pool.params])
            pretrained = np.array([bool(each.start) for each in self._pool.candidates])
            for kind in (descends, pretrained):
                if (allowed & kind).any():
                    return np.asarray(allowed & kind)
        return allowed.copy()

    def _observation(self, trial: Trial, view: StudyView) -> Observation:
        failed = trial.status is Status.FAILED
        state = TrialState.FAIL if failed else optuna_state(trial, view.settings)
        score = view.score(trial) if trial.trained else trial.projected
        cost = trial.likely_ms if view.x == "latency" else view.cost(trial)
        row = self._pool.row_of(trial)
        return Observation(row, self._pool.params[row], state, score, cost)

    def _wait_s(self, view: StudyView) -> float:
        """The longest that it may take for a worker to come free."""
        rows = [self._pool.row_of(t) for t in view.searched if t.status is Status.RUNNING]
        return float(self._costs.of_rows(rows).seconds.min()) if rows else 0.0


def sampled_trial(
    row: int,
    stage: Stage,
    settings: StudySettings,
    pool: Pool,
    costs: CostEstimates,
    point: Params | None = None,
) -> NewTrial:
    """The request for a trial of the pool's candidate in this row, or at an equal `point`."""
    candidate, params = pool.candidates[row], point or pool.params[row]
    parent = settings.space.parent(params)
    trial = Trial(
        origin=Sampled(),
        stage=stage,
        params=settings.space.essentials(params),
        input_size=str(candidate.image_size),
        epochs=0 if stage is Stage.INHERITED else candidate.recipe.epochs,
        from_finished=bool(parent and parent.knows_data),
        predicted_ms=costs.predicted_ms(row),
    )
    return NewTrial(trial, {SPEC: candidate.as_file()})


def _offer(pool: Pool, figures: Figures, allowed: Mask, first: list[int], view: StudyView) -> Offer:
    """The models also see what is known of a candidate without training it."""
    settings = view.settings
    log_counts = np.log([figures.macs, figures.parameters, figures.depthwise])
    pretrained = np.array([bool(candidate.start) for candidate in pool.candidates])
    by_objective = {"params": figures.parameters, "size": figures.parameters, "flops": figures.macs}
    return Offer(
        encoded=pool.encoded.beside(*log_counts, pretrained),
        allowed=allowed,
        # A board builds the next engine while this trial trains, so the longer of the two counts.
        seconds=figures.seconds.clip(min=settings.device.engine_build_s),
        log_costs=np.log(by_objective.get(settings.objective, figures.latency_ms)),
        aim=_aim(view),
        first=first,
    )


def _aim(view: StudyView) -> Aim:
    if view.settings.objective == "none":
        return Aim()
    cost = view.cost(view.yours) if view.yours else None
    return Aim(
        most_cost=view.max_latency_ms if view.x == "latency" else None,
        least_score=view.settings.min_ap,
        yours=(cost, view.score(view.yours)) if view.yours and cost else None,
    )


def _check_size_limits(settings: StudySettings, costs: CostEstimates) -> None:
    """Refuse a limit that not even the smallest candidates meet."""
    for name, limit, flag, scale, unit in (
        ("parameters", settings.max_parameters, "--max-params", 1e-6, "million parameters"),
        ("macs", settings.max_macs, "--max-flops", 2e-9, "GFLOPs"),
    ):
        if not limit:
            continue
        rows = getattr(costs.of_pool(), name).argsort()[:8].tolist()
        smallest = getattr(costs.of_rows(rows), name).min()
        if smallest > limit:
            raise NasxError(
                f"No candidate is within {flag}: the smallest found has "
                f"{smallest * scale:.3g} {unit}."
            )
