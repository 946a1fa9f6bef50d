"""The samplers by name. The rest of the search goes by these traits, and never by a name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from nasx.common.errors import NasxError, suggest
from nasx.spec.axis import Axis

if TYPE_CHECKING:
    from nasx.search.sampling.interface import Sampler

Axes = Mapping[str, Axis]


@dataclass(frozen=True)
class SamplerKind:
    """How to make a sampler, and what it needs of the pool."""

    # From the axes, a seed, and whether the score is traded against a cost.
    make: Callable[[Axes, int, bool], "Sampler"]
    exhaustive: bool = False  # The pool is the space's whole grid, and no candidate is too long.
    wants_neighbours: bool = False  # The pool grows around each trial that reaches the front.


def _by_hypervolume(axes: Axes, seed: int, traded: bool) -> "Sampler":
    from nasx.search.sampling.acquisition import HypervolumeSampler

    return HypervolumeSampler(seed, traded)


def _in_order(axes: Axes, seed: int, traded: bool) -> "Sampler":
    from nasx.search.sampling.acquisition import InOrderSampler

    return InOrderSampler()


def _from_optuna(class_name: str, axes: Axes, seed: int, traded: bool) -> "Sampler":
    from nasx.search.sampling.optuna_adapter import OptunaSampler

    return OptunaSampler(class_name, axes, seed, traded)


GRID = "grid"
SAMPLERS = {
    "nasx": SamplerKind(_by_hypervolume, wants_neighbours=True),
    "random": SamplerKind(partial(_from_optuna, "RandomSampler")),
    "tpe": SamplerKind(partial(_from_optuna, "TPESampler")),
    "nsga2": SamplerKind(partial(_from_optuna, "NSGAIISampler")),
    "gp": SamplerKind(partial(_from_optuna, "GPSampler")),
    GRID: SamplerKind(_in_order, exhaustive=True),
}


def sampler_kind(name: str) -> SamplerKind:
    """The sampler of this name."""
    if name not in SAMPLERS:
        raise NasxError(f"There is no sampler '{name}'. {suggest(name, SAMPLERS)}")
    return SAMPLERS[name]
