"""How long a candidate will take to train on this machine."""

import time
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.optimize import nnls
from torch import Tensor, nn

from nasx.data.dataset import Dataset
from nasx.data.store import ImageStore
from nasx.models.detector import Detector
from nasx.search.pool import Pool
from nasx.search.surrogate import Floats, predict
from nasx.spec.candidate import Candidate
from nasx.training.augment import Objects
from nasx.training.loop import Trainer

# Seconds of a CPU step per convolution, activation, MAC and weight. Timings rescale each.
_PRIOR = np.array([5e-4, 8e-9, 3e-11, 4e-9])
_SAMPLES = 20
_PROBE_LIMIT_S = 0.12  # no larger candidate is timed once a step takes this long
_PROBE_SIDE = 64


@dataclass(frozen=True)
class Work:
    per_step: Floats  # as _PRIOR counts it
    steps: int  # with the validation's
    validation_steps: int  # a batch of it costs about a step, with NMS and AP
    parameters: int

    @classmethod
    def of(cls, candidate: Candidate, dataset: Dataset) -> Self:
        model = Detector(candidate, len(dataset.classes)).eval()
        totals = np.zeros(3)

        def note(conv: nn.Conv2d, _: object, output: Tensor) -> None:
            totals[:] += 1, output.numel(), output.numel() * conv.weight[0].numel()

        for module in model.modules():
            if isinstance(module, nn.Conv2d):
                module.register_forward_hook(note)
        with torch.no_grad():
            model(torch.zeros(1, 3, _PROBE_SIDE, _PROBE_SIDE))
        recipe, (width, height) = candidate.recipe, candidate.input_wh
        totals[1:] *= recipe.batch_size * width * height / _PROBE_SIDE**2
        parameters = sum(weight.numel() for weight in model.parameters())
        train, val = (recipe.steps_per_epoch(len(dataset.split(n))) for n in ("train", "val"))
        return cls(
            np.append(totals, parameters), (recipe.epochs or 1) * train + val, val, parameters
        )


class Costs:
    """Exact work for a few candidates, timings for fewer, and estimates for the whole pool."""

    def __init__(self, pool: Pool, dataset: Dataset) -> None:
        self._pool, self._dataset = pool, dataset
        self._work: dict[int, Work] = {}
        self._timed: list[Floats] = []  # each: a step's prior seconds by kind, over its real ones
        for index in (int(pool.encoded.sum(1).argmin()), *range(min(_SAMPLES, len(pool.keys)))):
            self.work(index)
        last = 0.0
        for index in sorted(self._work, key=lambda i: self._work[i].per_step @ _PRIOR):
            prior = self._work[index].per_step @ _PRIOR
            if prior > 2 * last and (not last or self._step_seconds(index) < 8 * _PROBE_LIMIT_S):
                try:
                    seconds = _time_step(pool.candidates[index], dataset)
                except torch.OutOfMemoryError:
                    break
                self._timed.append(self._work[index].per_step * _PRIOR / seconds)
                last = prior
                if seconds > _PROBE_LIMIT_S:
                    break

    def work(self, index: int) -> Work:
        if index not in self._work:
            self._work[index] = Work.of(self._pool.candidates[index], self._dataset)
        return self._work[index]

    def observe(self, index: int, seconds: float) -> None:
        work = self.work(index)
        # A whole training says more than a probe of a few steps.
        self._timed += [work.per_step * _PRIOR / (seconds / work.steps)] * 3

    def seconds(self) -> Floats:
        rates = _PRIOR * self._scales()
        return self._everywhere([w.per_step @ rates * w.steps for w in self._work.values()])

    def validation_seconds(self, index: int) -> float:
        return self.work(index).validation_steps * self._step_seconds(index)

    def parameters(self) -> Floats:
        return self._everywhere([work.parameters for work in self._work.values()])

    def _step_seconds(self, index: int) -> float:
        return float(self._work[index].per_step * _PRIOR @ self._scales())

    def _scales(self) -> Floats:
        """Scales that fit the timings in relative terms, drawn towards one common scale."""
        timed = np.array(self._timed or [np.full(4, 0.25)])
        common = np.median(1 / timed.sum(1))
        pull = 0.1 * np.eye(4)
        target = np.append(np.ones(len(timed)), pull.diagonal())
        return np.asarray(nnls(np.vstack([timed * common, pull]), target)[0] * common)

    def _everywhere(self, exact: list[float]) -> Floats:
        known, encoded = list(self._work), self._pool.encoded
        estimates = np.exp(predict(encoded[known], np.log(exact), encoded, noise=0.01)[0])
        estimates[known] = exact
        return estimates


def _time_step(candidate: Candidate, dataset: Dataset) -> float:
    train = dataset.split("train")
    few = ImageStore(train.subset(np.arange(len(train)) < 8))
    trainer = Trainer(candidate.changed({"recipe.epochs": 1}), few, few, seed=0)
    batch = np.arange(candidate.recipe.batch_size) % len(trainer.train)
    (pixels,), objects = trainer.train.images([batch]), Objects(*trainer.train.objects(batch))
    times: list[float] = []
    while len(times) < 2 or (len(times) < 4 and times[-1] < 1):
        started = time.monotonic()
        trainer.step(pixels, objects, 0.0, np.random.default_rng(0)).cpu()
        times.append(time.monotonic() - started)
    return float(np.median(times[1:]))
