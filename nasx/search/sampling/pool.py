"""The distinct candidates that a search chooses from. Each has a row that never changes."""

import random

from nasx.common.files import digest
from nasx.search.sampling.samplers import sampler_kind
from nasx.spec.axis import Params
from nasx.spec.candidate import Candidate
from nasx.spec.descent import PARENT
from nasx.spec.space import SEED
from nasx.study.settings import StudySettings
from nasx.study.trial import Trial
from nasx.surrogate.encoding import Encoded

DRAWS, NEIGHBOURS = 2000, 60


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

    def __len__(self) -> int:
        return len(self.params)

    @property
    def encoded(self) -> Encoded:
        if len(self._encoded) < len(self):
            new = Encoded.of(self._settings.space.vary, self.params[len(self._encoded) :])
            self._encoded = self._encoded.joined(new)
        return self._encoded

    def add(self, params: Params) -> int:
        """The point's row, which it shares with every point that gives the same candidate."""
        candidate = self._settings.candidate(params).shaped(self._aspect)
        row = self._by_key.setdefault(
            digest(candidate.key, params.get(SEED), params.get(PARENT)), len(self)
        )
        if row == len(self):
            self.params.append(params)
            self.candidates.append(candidate)
        return row

    def row_of(self, trial: Trial) -> int:
        """A sampled trial's row. One from an earlier run may be new to the pool."""
        if trial.trial not in self._by_trial:
            self._by_trial[trial.trial] = self.add(self._settings.space.completed(trial.params))
        return self._by_trial[trial.trial]

    def surround(self, row: int) -> None:
        """Add neighbours of this row, the first time that it is asked."""
        if row in self._surrounded:
            return
        self._surrounded.add(row)
        for _ in range(NEIGHBOURS if len(self) < 2 * DRAWS else NEIGHBOURS // 6):
            self.add(self._settings.space.neighbour(self.params[row], self._rng))
