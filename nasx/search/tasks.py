"""What a search asks of its workers. torch is imported there, when a task runs."""

import socket
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from nasx.common.errors import NasxError
from nasx.data.dataset import Dataset
from nasx.data.loading import load_dataset
from nasx.data.store import ImageStore
from nasx.search.evidence import evidence_files
from nasx.search.executors.task import Done, Event, Files, Status, Unfit
from nasx.search.stopping import Rung
from nasx.spec.candidate import Candidate
from nasx.spec.space import Metric
from nasx.spec.trained import CHECKPOINT, HISTORY
from nasx.study.results import METRICS


@dataclass(frozen=True)
class Data:
    """As a task, it checks that a worker sees the study's data."""

    path: str
    fingerprint: str

    def run(self) -> Iterator[Event]:
        _open(self)
        yield Done(None)


@lru_cache(maxsize=1)
def _open(data: Data) -> Dataset:
    remedy = "Every machine that trains needs the same data at that path."
    try:
        dataset = load_dataset(data.path)
    except NasxError as error:
        raise Unfit(f"{socket.gethostname()} cannot see the data. {error} {remedy}") from error
    if dataset.fingerprint != data.fingerprint:
        raise Unfit(f"{socket.gethostname()} has other images or labels in {data.path}. {remedy}")
    return dataset


@dataclass(frozen=True)
class TimeStep:
    """Gives the seconds of one training step."""

    candidate: Candidate
    data: Data

    def run(self) -> Iterator[Event]:
        from nasx.training.augment import Objects
        from nasx.training.loop import Trainer

        train = _open(self.data).split("train")
        few = ImageStore(train.subset(np.arange(len(train)) < 8))
        changes = {"recipe.epochs": 1, "recipe.frozen_phase": 0}
        trainer = Trainer(self.candidate.changed(changes), few, few, seed=0, imagenet=False)
        batch = np.arange(self.candidate.recipe.batch_size) % len(trainer.train)
        (pixels,), objects = trainer.train.images([batch]), Objects(*trainer.train.objects(batch))
        times: list[float] = []
        while len(times) < 2 or (len(times) < 4 and times[-1] < 1):
            started = time.monotonic()
            trainer.step(pixels, objects, 0, np.random.default_rng(0)).cpu()
            times.append(time.monotonic() - started)
        yield Done(float(np.median(times[1:])))


@dataclass(frozen=True)
class Outcome:
    scores: dict[str, float]  # by metric
    curve: list[float]
    seconds: float
    epochs: int  # that it was given
    projected: float | None = None  # if it was stopped early


@dataclass(frozen=True)
class Train:
    """Its result depends on nothing but these fields and, on a CPU, the thread count."""

    candidate: Candidate
    data: Data
    seed: int
    metric: Metric
    rungs: list[Rung]
    checkpoint_every_s: float
    checkpoint: bytes | None = None

    def run(self) -> Iterator[Event | None]:
        from nasx.training.checkpoint import checkpoint_bytes, restore_checkpoint
        from nasx.training.loop import Trainer
        from nasx.training.run import description_files, last_files

        dataset, side = _open(self.data), max(self.candidate.input_wh)
        train, val = (ImageStore(dataset.split(name), side) for name in ("train", "val"))
        trainer = Trainer(self.candidate, train, val, self.seed, imagenet=not self.checkpoint)
        if self.checkpoint:
            restore_checkpoint(trainer, self.checkpoint)
        saved, rungs, projected = time.monotonic(), {rung.epoch: rung for rung in self.rungs}, None
        while True:
            yield Status(f"epoch {len(trainer.history) + 1} of {trainer.epochs}")
            yield from trainer.epoch_steps()
            last, started = trainer.history[-1], time.monotonic()
            rung, ended = rungs.get(last.epoch), last.epoch == trainer.epochs
            if rung or ended:
                scores, detections = trainer.validate()
                projected = rung.verdict(getattr(scores, self.metric)) if rung else None
                last.seconds += time.monotonic() - started
            if ended or projected is not None:
                break
            if time.monotonic() - saved >= self.checkpoint_every_s:
                yield Files({CHECKPOINT: checkpoint_bytes(trainer)})
                saved = time.monotonic()
        files = last_files(trainer)
        if ended:
            files |= evidence_files(detections, scores, val.split, self.metric)
            files |= description_files(trainer, dataset, data=self.data.path)
        yield Files(files if ended else {HISTORY: files[HISTORY]})
        curve = [getattr(e, self.metric) for e in trainer.history if e.epoch in rungs]
        figures = {name: getattr(scores, name) for name in METRICS}
        seconds = sum(epoch.seconds for epoch in trainer.history)
        curve = curve if None not in curve else []
        yield Done(Outcome(figures, curve, seconds, last.epoch, projected))
