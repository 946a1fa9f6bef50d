"""What each candidate of a pool will cost: to train here, and to run on the device."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nasx.common.errors import NasxError
from nasx.data.dataset import Dataset
from nasx.search.encoding import Floats
from nasx.search.gp import Process
from nasx.search.pool import Pool
from nasx.search.rates import INFERENCE_MS, TRAINING_S, Rates
from nasx.search.work import Work
from nasx.spec.candidate import Candidate

_SAMPLES, _BASIS = 24, 150  # candidates counted at the start, and those that estimates rest on
_PROBE_LIMIT_S = 0.12  # no larger candidate is timed once a step takes this long
_PROBE_WEIGHT = 0.3  # a few steps say less than a whole training


class Figures(NamedTuple):
    """Each is an array, with an entry for each row that was asked about."""

    seconds: Floats
    latency_ms: Floats
    parameters: Floats
    macs: Floats
    depthwise: Floats  # 1 plus its share of the MACs


class Costs:
    """Exact work for the candidates that were built, and estimates for the rest of the pool."""

    def __init__(
        self, pool: Pool, dataset: Dataset, time_step: Callable[[Candidate], float]
    ) -> None:
        self._pool, self._dataset = pool, dataset
        self.training, self.latency = Rates(TRAINING_S), Rates(INFERENCE_MS)
        self._work: dict[int, Work] = {}
        self._estimator = Process(0.01, 0.1)
        _check_backbones(pool.candidates)
        smallest = int(pool.encoded.lines.sum(1).argmin())
        for row in (smallest, *range(min(_SAMPLES, len(pool)))):
            self.work(row)
        last = 0.0
        for row in sorted(self._work, key=lambda row: self._work[row].training @ TRAINING_S):
            work = self._work[row].training
            if work @ TRAINING_S > 2 * last and (not last or self.training.time(work) < 1):
                try:
                    seconds = time_step(pool.candidates[row])
                except NasxError:  # its trial, if it gets one, will say why
                    break
                self.training.observe(("probe", row), work, seconds, _PROBE_WEIGHT)
                last = float(work @ TRAINING_S)
                if seconds > _PROBE_LIMIT_S:
                    break

    def work(self, row: int) -> Work:
        if row not in self._work:
            self._work[row] = self.work_of(self._pool.candidates[row])
        return self._work[row]

    def work_of(self, candidate: Candidate) -> Work:
        return Work.of(candidate, len(self._dataset.classes))

    def seconds_of(self, candidate: Candidate) -> float:
        return float(self.training.time(self.work_of(candidate).training) * self._steps(candidate))

    def observe_training(self, row: int, seconds: float, epochs: int) -> None:
        steps = self._steps(self._pool.candidates[row], epochs)
        self.training.observe(row, self.work(row).training, seconds / steps)

    def exact(self, rows: list[int]) -> Figures:
        works = [self.work(row) for row in rows]
        steps = [self._steps(self._pool.candidates[row]) for row in rows]
        return Figures(
            self.training.time(np.array([work.training for work in works])) * steps,
            self.latency.time(np.array([work.inference for work in works])),
            *np.array([(w.parameters, w.macs, 1 + w.depthwise_share) for w in works]).T,
        )

    def everywhere(self) -> Figures:
        rows, encoded = list(self._work), self._pool.encoded
        known = np.array(self.exact(rows)).T
        basis = np.unique(np.linspace(0, len(rows) - 1, _BASIS).astype(int))
        self._estimator.fit(encoded[rows][basis], np.log(known[basis]))
        estimates = np.exp(self._estimator.mean(encoded))
        estimates[rows] = known
        return Figures(*estimates.T)

    def _steps(self, candidate: Candidate, epochs: int | None = None) -> int:
        """A batch of a validation costs about a step, with NMS and AP."""
        recipe = candidate.recipe
        train, val = (recipe.steps_per_epoch(len(self._dataset.split(n))) for n in ("train", "val"))
        return (epochs or recipe.epochs or 1) * train + val


def _check_backbones(candidates: list[Candidate]) -> None:
    """So that a space's mistake is named now, and not when its turn comes."""
    if from_timm := [candidate for candidate in candidates if candidate.backbone.from_timm]:
        from nasx.models.timm_backbone import check_backbone

        for candidate in from_timm:
            check_backbone(candidate)
