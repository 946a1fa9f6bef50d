"""The distinct candidates that a search chooses from."""

import random
from dataclasses import dataclass
from typing import Self

from nasx.search.surrogate import Floats, encode
from nasx.spec.candidate import Candidate
from nasx.spec.space import Params
from nasx.study.records import StudySettings

DRAWS = 2000


def candidate_at(settings: StudySettings, params: Params, aspect: float) -> Candidate:
    schedule = {"recipe.epochs": settings.epochs} if settings.epochs else {}
    return settings.space.candidate(params | schedule, settings.space_name).shaped(aspect)


@dataclass(frozen=True)
class Pool:
    params: list[Params]
    candidates: list[Candidate]
    keys: list[str]
    encoded: Floats

    @classmethod
    def draw(cls, settings: StudySettings, aspect: float, trials: int) -> Self:
        rng = random.Random(settings.seed)
        found: dict[str, tuple[Params, Candidate]] = {}
        for i in range(max(DRAWS, 10 * trials)):
            # Small budgets afford only the low corner, where even draws would be sparse.
            params = settings.space.draw(rng, bias=1 + i % 3)
            candidate = candidate_at(settings, params, aspect)
            found.setdefault(candidate.key, (params, candidate))
        points = [params for params, _ in found.values()]
        candidates = [candidate for _, candidate in found.values()]
        return cls(points, candidates, list(found), encode(settings.space, points))
