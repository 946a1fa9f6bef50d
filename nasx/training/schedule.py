"""The learning rate over a run."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from nasx.spec.recipe import Recipe

_TRUNK_WARMUP = 50  # updates at most, so that a trunk does not depend on how long it will be
_LEAST_ERROR = 0.05  # Even a start that seems perfect goes on learning.


def trunk_share(start_ap50: float) -> float:
    """The share of a recipe's learning rate at which its trunk runs.

    A rate that falls to 0 is half of its peak on average. And the less a start gets wrong, the
    smaller are the steps that can improve it.
    """
    return max(1 - start_ap50, _LEAST_ERROR) / 2


class Pace(NamedTuple):
    """How fast one update goes."""

    share: float  # of the recipe's learning rate
    warm: float = 1.0  # how far the warm-up has come


@dataclass(frozen=True)
class Schedule:
    """The `Pace` of each of a run's updates."""

    recipe: Recipe
    updates: int
    frozen_updates: int = 0  # a first phase, which decays on its own
    trunk_updates: int = 0  # at a constant rate, if the recipe has a finish
    start_ap50: float = 0.0  # of the weights that it starts from, on this data

    def at(self, update: int) -> Pace:
        recipe, first = self.recipe, self.frozen_updates
        if recipe.finish:
            return self._on_trunk_or_finish(update)
        if 0 < first <= update:
            done = (update - first + 0.5) / (self.updates - first)
            return Pace(recipe.second_phase_rate * self._decayed(done))
        length = first or self.updates
        done = (update + 0.5) / length
        warmup = max(recipe.warmup, min(recipe.warmup_steps / length, 1 / 3))
        if done < warmup:
            return Pace(done / warmup, done / warmup)
        return Pace(self._decayed((done - warmup) / (1 - warmup)))

    def _on_trunk_or_finish(self, update: int) -> Pace:
        recipe = self.recipe
        warmup = max(min(recipe.warmup * self.updates, _TRUNK_WARMUP), recipe.warmup_steps, 0.5)
        warm = min((update + 0.5) / warmup, 1)
        done = max(update + 0.5 - self.trunk_updates, 0) / (self.updates - self.trunk_updates)
        share = trunk_share(self.start_ap50) if recipe.adapt else 1
        return Pace(share * warm * self._decayed(done), warm)

    def _decayed(self, done: float) -> float:
        if self.recipe.schedule == "steps":
            return 0.1 ** ((done >= 0.8) + (done >= 0.9))
        left = 1 - done if self.recipe.schedule == "linear" else (1 + math.cos(math.pi * done)) / 2
        return self.recipe.final_rate + (1 - self.recipe.final_rate) * left
