"""The distinct candidates that a search chooses from. Each has a row that never changes."""

import random
from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from nasx.common.files import digest
from nasx.search.sampling.samplers import sampler_kind
from nasx.spec.axis import Params
from nasx.spec.candidate import Candidate
from nasx.spec.descent import NO_PARENT, PARENT, cut_count
from nasx.spec.space import SEED
from nasx.study.settings import StudySettings
from nasx.study.trial import Trial
from nasx.surrogate.encoding import Encoded

DRAWS, NEIGHBOURS = 2000, 60


class Traits(NamedTuple):
    """What the scheduler needs of a row."""

    start: int  # equal for rows that descend from the same weights
    network: int  # equal for rows that differ only in their input
    cuts: int  # the axes on which its layers are not its parent's
    side: int  # the longer of its input
    pixels: int
    epochs: int  # of its first training
    steps_per_epoch: int


class Pool:
    """Points of the space, of which no two build and train alike. It only grows."""

    def __init__(self, settings: StudySettings, aspect: float, trials: int = 0) -> None:
        """`aspect` is the dataset's, and `trials` the number that the search is to run."""
        self._settings, self._aspect = settings, aspect
        self._rng, space = random.Random(settings.seed), settings.space
        self.params: list[Params] = []
        self.candidates: list[Candidate] = []
        self._by_key: dict[str, int] = {}
        self._by_trial: dict[int, int] = {}
        self._surrounded: set[int] = set()
        self._encoded = Encoded.of(space.vary, [])
        self._traits: list[Traits] = []
        self._arrays: dict[str, Any] = {}
        self._networks: dict[object, int] = {}
        self._ladders: dict[int, list[int]] = {}  # by network
        self._remembered: dict[object, bool] = {}
        self._unchanged = {label: parent.unchanged() for label, parent in space.parents.items()}
        self.start_numbers: dict[tuple[str, str, str | None], int] = {}
        self.first = [self.add(space.draw(self._rng, kept=point)) for point in space.start]
        if sampler_kind(settings.method.sampler).exhaustive:
            points = space.grid()
            if not space.models:
                self._rng.shuffle(points)
        else:
            # Small budgets afford only the low corner, where even draws would be sparse.
            points = [space.draw(self._rng, 1 + i % 3) for i in range(max(DRAWS, 2 * trials))]
        for params in {tuple(point.items()): point for point in points}.values():
            self.add(params)
        labels = [label for label in space.parents if label not in settings.missing_weights]
        own = {label: self.add(space.completed({PARENT: label})) for label in labels}
        # The parents as they are: at every input, and once each for those that know the data.
        self.plain_rows = [row for first in own.values() for row in self.ladder(first)]
        self.finished_rows = [row for label, row in own.items() if space.parents[label].knows_data]

    def __len__(self) -> int:
        return len(self.params)

    @property
    def encoded(self) -> Encoded:
        if len(self._encoded) < len(self):
            new = Encoded.of(self._settings.space.vary, self.params[len(self._encoded) :])
            self._encoded = self._encoded.joined(new)
        return self._encoded

    @property
    def sides(self) -> list[int]:
        """The longer sides of the space's inputs, rising."""
        axis = self._settings.space.vary.get("image_size")
        sizes = axis.grid() if axis else []
        return sorted({max(map(int, map(float, str(size).lower().split("x")))) for size in sizes})

    def array(self, trait: str) -> Any:
        """One of the `Traits`, by row."""
        if len(self._arrays.get(trait, ())) < len(self):
            self._arrays[trait] = np.array([getattr(each, trait) for each in self._traits])
        return self._arrays[trait]

    def add(self, params: Params) -> int:
        """The point's row, which it shares with every point that gives the same candidate."""
        candidate = self._settings.candidate(params).shaped(self._aspect)
        row = self._by_key.setdefault(
            digest(candidate.key, params.get(SEED), params.get(PARENT)), len(self)
        )
        if row == len(self):
            self.params.append(params)
            self.candidates.append(candidate)
            self._traits.append(self._traits_of(params, candidate))
        return row

    def ladder(self, row: int) -> list[int]:
        """The rows of this one's network, at each input of the space."""
        network, params = self._traits[row].network, self.params[row]
        if network not in self._ladders:
            axis = self._settings.space.vary.get("image_size")
            sizes = axis.given(params).grid() if axis and axis.applies(params) else []
            rows = [self.add(params | {"image_size": size}) for size in sizes]
            self._ladders[network] = list(dict.fromkeys([*rows, row]))
        return self._ladders[network]

    def remembered(self, relation: Callable[[Candidate, Candidate], bool], *rows: int) -> bool:
        """A relation between two rows that does not depend on their inputs."""
        key = relation, *(self._traits[row].network for row in rows)
        if key not in self._remembered:
            self._remembered[key] = relation(*(self.candidates[row] for row in rows))
        return self._remembered[key]

    def row_of(self, trial: Trial) -> int:
        """One from an earlier run may be new to the pool."""
        if trial.trial not in self._by_trial:
            params = {"image_size": trial.long_side} | trial.params
            self._by_trial[trial.trial] = self.add(self._settings.space.completed(params))
        return self._by_trial[trial.trial]

    def surround(self, row: int) -> None:
        """Add neighbours of this row, the first time that it is asked."""
        if row in self._surrounded:
            return
        self._surrounded.add(row)
        space, params = self._settings.space, self.params[row]
        for _ in range(NEIGHBOURS if len(self) < 2 * DRAWS else NEIGHBOURS // 6):
            self.add(space.neighbour(params, self._rng))
        # A mild cut can pay for the next larger input, and draws seldom hit on such a pair.
        parent, side = space.parent(params), self._traits[row].side
        larger = [each for each in self.ladder(row) if self._traits[each].side > side]
        for cut, each in product(parent.mildest_cuts() if parent else [], [row, *larger[:1]]):
            # A study from an earlier release may lack the cut's axis.
            if cut.keys() <= params.keys():
                self.add(space.completed(self.params[each] | cut))

    def _traits_of(self, params: Params, candidate: Candidate) -> Traits:
        label, recipe = str(params.get(PARENT, NO_PARENT)), candidate.recipe
        kind = "imagenet" if candidate.backbone.pretrained else "nothing"
        start = label, "detector" if candidate.coco_weights else kind, candidate.start
        network = start, candidate.architecture(), recipe, params.get(SEED)
        unchanged = self._unchanged.get(label, {})
        changes = {name: value for name, value in params.items() if unchanged.get(name) != value}
        width, height = candidate.input_wh
        return Traits(
            start=self.start_numbers.setdefault(start, len(self.start_numbers)),
            network=self._networks.setdefault(network, len(self._networks)),
            cuts=cut_count(changes),
            side=max(width, height),
            pixels=width * height,
            epochs=recipe.epochs or 1,
            steps_per_epoch=recipe.steps_per_epoch(self._settings.images["train"]),
        )
