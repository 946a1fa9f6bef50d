"""The learning rate over a run."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from nasx.spec.recipe import Recipe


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

    def at(self, update: int) -> Pace:
        recipe, first = self.recipe, self.frozen_updates
        if 0 < first <= update:
            done = (update - first + 0.5) / (self.updates - first)
            return Pace(recipe.second_phase_rate * self._decayed(done))
        length = first or self.updates
        done = (update + 0.5) / length
        warmup = max(recipe.warmup, min(recipe.warmup_steps / length, 1 / 3))
        if done < warmup:
            return Pace(done / warmup, done / warmup)
        return Pace(self._decayed((done - warmup) / (1 - warmup)))

    def _decayed(self, done: float) -> float:
        if self.recipe.schedule == "steps":
            return 0.1 ** ((done >= 0.8) + (done >= 0.9))
        left = 1 - done if self.recipe.schedule == "linear" else (1 + math.cos(math.pi * done)) / 2
        return self.recipe.final_rate + (1 - self.recipe.final_rate) * left
