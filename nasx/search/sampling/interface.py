"""What a sampler is given, and what it gives back. It never calls back into the search."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from optuna.trial import TrialState

from nasx.search.sampling.aim import Aim
from nasx.spec.axis import Params
from nasx.surrogate.encoding import Encoded, Floats

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Offer:
    """Every candidate that is known, tried or not. Each array has a row for each."""

    encoded: Encoded
    allowed: NDArray[np.bool_]  # It is untried and, as far as is known, within every limit.
    seconds: Floats | None = None  # to train
    log_costs: Floats | None = None  # as expected without a trial
    aim: Aim = field(default_factory=Aim)
    first: Sequence[int] = ()  # rows to open with


@dataclass(frozen=True)
class Observation:
    """What is known of a candidate that has been tried."""

    row: int
    params: Params
    state: TrialState
    score: float | None = None  # For a pruned trial it is the forecast.
    cost: float | None = None


@dataclass(frozen=True)
class Preference:
    """What a sampler wants next."""

    rows: Rows  # allowed rows of the offer, the best first
    point: Params | None = None  # a point of its own, which goes before them if it is allowed


class Sampler(Protocol):
    """Ranks candidates. It may keep fitted models between calls, but changes nothing else."""

    def prefer(self, offer: Offer, history: Sequence[Observation]) -> Preference:
        """`history` is in the order in which the candidates were tried."""
