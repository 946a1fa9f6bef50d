"""What a sampler is given, and what it gives back. It never calls back into the search."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from optuna.trial import TrialState

from nasx.search.goal import Goal
from nasx.spec.axis import Params
from nasx.surrogate.encoding import Encoded, Floats

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]


class Shortage(Enum):
    """Why there is no new candidate."""

    ALL_TRIED = auto()
    NO_TIME = auto()
    TOO_SLOW = auto()
    SAMPLER_DONE = auto()
    SAMPLER_STUCK = auto()


@dataclass(frozen=True)
class Offer:
    """Every candidate that is known, tried or not. Each array has a row for each."""

    encoded: Encoded
    allowed: Mask  # It is untried, within every limit as far as is known, and worth its time.
    seconds: Floats | None = None  # to train
    log_costs: Floats | None = None  # as expected without a trial
    goal: Goal = field(default_factory=Goal)
    first: Sequence[int] = ()  # rows to open with


@dataclass(frozen=True)
class Observation:
    """What is known of a candidate that has been tried."""

    row: int
    params: Params
    state: TrialState
    score: float | None = None  # of its first training
    cost: float | None = None
    outlook: float | None = None  # its score, if it had trained as long as the longest trunk


@dataclass(frozen=True)
class Preference:
    """What a sampler wants next."""

    rows: Rows  # allowed rows of the offer, the best first
    point: Params | None = None  # a point of its own, which goes before them if it is allowed


class Sampler(Protocol):
    """Ranks candidates. It may keep fitted models between calls, but changes nothing else."""

    def prefer(self, offer: Offer, history: Sequence[Observation]) -> Preference:
        """`history` is in the order in which the candidates were tried."""
