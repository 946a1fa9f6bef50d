"""Which candidates the limits and the time left still allow. These are pure functions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from nasx.search.budget import MARGIN, OVERHEAD_S, longest_trial_s
from nasx.search.costs.figures import Figures
from nasx.study.settings import Budget
from nasx.study.trial import Status, Trial
from nasx.study.view import StudyView
from nasx.surrogate.encoding import Floats

_MOST_REJECTED = 8  # trials in a row that may measure too slow
_LONG_SHOTS = 3  # candidates in a row that are timed although none is expected to be fast enough
_VOUCHED = 2  # A point that the space starts with may take so many times as long as another.
# A candidate over this many times as fast as the most accurate trial is unlikely to beat it.
_NEAR = 3
_FIRST_ERROR = 0.5  # of the latency model, until it has a record

Mask = NDArray[np.bool_]


class Shortage(Enum):
    """Why no candidate is allowed."""

    ALL_TRIED = auto()
    NO_TIME = auto()
    TOO_SLOW = auto()
    SAMPLER_DONE = auto()
    SAMPLER_STUCK = auto()


@dataclass(frozen=True)
class SearchState:
    """All that the limits depend on, apart from the candidates' own figures."""

    view: StudyView
    budget: Budget
    seconds_left: float
    untried: Mask  # by row
    vouched: Sequence[int] = ()  # the rows that the search opens with
    rejected_in_a_row: int = 0
    knows_device: bool = False


@dataclass(frozen=True)
class Limits:
    """The most that a candidate may cost, and the least that makes it worth a trial."""

    parameters: float
    macs: float
    latency_ms: float
    least_latency_ms: float
    fair_seconds: Floats  # by row: its share of the budget
    seconds_left: float

    def admit(self, row: int, counted: Figures) -> bool:
        """Whether a chosen candidate is within them by its own counts, which `counted` holds."""
        # Its fair share is only a guide, so it is not dropped for being a little over.
        in_time = counted.seconds[0] <= min(MARGIN * self.fair_seconds[row], self.seconds_left)
        small = counted.parameters[0] <= self.parameters and counted.macs[0] <= self.macs
        in_range = self.least_latency_ms <= counted.latency_ms[0] <= self.latency_ms
        return bool(in_time and small and in_range)


@dataclass(frozen=True)
class Screened:
    """The candidates that may be chosen, which are at least one, and the limits that held."""

    allowed: Mask
    limits: Limits

    def admits(self, row: int, counted: Figures) -> bool:
        return bool(self.allowed[row]) and self.limits.admit(row, counted)


def screen(figures: Figures, state: SearchState) -> Screened | Shortage:
    """Hold each untried candidate's estimated figures against the limits."""
    settings = state.view.settings
    most_parameters, most_macs = settings.max_parameters or math.inf, settings.max_macs or math.inf
    allowed = state.untried & figures.within(settings.max_parameters, settings.max_macs)
    if not allowed.any():
        return Shortage.ALL_TRIED

    longest_so_far = max((trial.seconds or 0 for trial in state.view.sampled), default=0)
    fair_s = longest_trial_s(settings, state.budget, figures.seconds[allowed], longest_so_far)
    fair_seconds = np.full(len(allowed), fair_s)
    fair_seconds[list(state.vouched)] *= _VOUCHED
    seconds_left = (state.seconds_left - OVERHEAD_S) / MARGIN
    allowed &= figures.seconds <= fair_seconds.clip(max=seconds_left)
    if not allowed.any():
        return Shortage.NO_TIME

    latency_ms = math.inf
    if state.view.max_latency_ms and state.knows_device:
        latency_ms = state.view.max_latency_ms * (1 + latency_doubt(state.view))
    least_ms = _least_latency_ms(state)
    allowed &= figures.latency_ms >= least_ms
    if not allowed.any():
        return Shortage.NO_TIME
    limits = Limits(most_parameters, most_macs, latency_ms, least_ms, fair_seconds, seconds_left)
    hopeful = allowed & (figures.latency_ms <= latency_ms)
    if hopeful.any() and state.rejected_in_a_row < _MOST_REJECTED:
        return Screened(hopeful, limits)
    if state.rejected_in_a_row >= _LONG_SHOTS:
        return Shortage.TOO_SLOW
    fastest = allowed & (figures.latency_ms == figures.latency_ms[allowed].min())
    return Screened(fastest, replace(limits, latency_ms=math.inf))


def _least_latency_ms(state: SearchState) -> float:
    """The latency below which candidates are skipped, which leaves their time to the finalist."""
    view = state.view
    if not (view.max_latency_ms and state.budget.seconds and view.front and view.x == "latency"):
        return 0.0
    most_accurate = view.front[-1]
    return (most_accurate.likely_ms or 0) / _NEAR


def latency_doubt(view: StudyView) -> float:
    """By what share the latency model may be off."""
    record = view.latency_error()
    return max(record[0], 0.05) if record else _FIRST_ERROR


def rejected_in_a_row(trials: list[Trial]) -> int:
    """How many of the latest trials to end measured too slow."""
    ended = [trial for trial in reversed(trials) if not trial.in_progress]
    return len(list(takewhile(lambda trial: trial.status is Status.REJECTED, ended)))
