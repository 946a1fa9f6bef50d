"""The distinct candidates that a search chooses from. It grows around the front."""

import random

from nasx.common.files import digest
from nasx.search.encoding import Encoded
from nasx.spec.axis import Params
from nasx.spec.candidate import Candidate
from nasx.spec.space import SEED
from nasx.study.records import StudySettings

DRAWS, NEIGHBOURS = 2000, 60


class Pool:
    def __init__(self, settings: StudySettings, aspect: float, trials: int = 0) -> None:
        self._settings, self._aspect = settings, aspect
        self._rng, space = random.Random(settings.seed), settings.space
        self.params: list[Params] = []
        self.candidates: list[Candidate] = []
        self._rows: dict[str, int] = {}  # by key
        self._encoded = Encoded.of(space.vary, [])
        self.first = [self.add(space.draw(self._rng, kept=point)) for point in space.start]
        if settings.manner.sampler == "grid":
            points = space.grid()
            if not space.models:
                self._rng.shuffle(points)
        else:
            # Small budgets afford only the low corner, where even draws would be sparse.
            points = [space.draw(self._rng, 1 + i % 3) for i in range(max(DRAWS, 2 * trials))]
        for params in {tuple(point.items()): point for point in points}.values():
            self.add(params)

    def __len__(self) -> int:
        return len(self.params)

    @property
    def encoded(self) -> Encoded:
        if len(self._encoded) < len(self):
            new = Encoded.of(self._settings.space.vary, self.params[len(self._encoded) :])
            self._encoded = self._encoded.joined(new)
        return self._encoded

    def add(self, params: Params) -> int:
        """Its row, which it shares with every point that builds the same candidate."""
        settings = self._settings
        schedule = {"recipe.epochs": settings.epochs} if settings.epochs else {}
        candidate = settings.space.candidate(params | schedule, settings.space_name)
        candidate = candidate.shaped(self._aspect)
        row = self._rows.setdefault(digest(candidate.key, params.get(SEED)), len(self))
        if row == len(self):
            self.params.append(params)
            self.candidates.append(candidate)
        return row

    def add_around(self, row: int) -> None:
        for _ in range(NEIGHBOURS if len(self) < 2 * DRAWS else NEIGHBOURS // 6):
            self.add(self._settings.space.neighbour(self.params[row], self._rng))
