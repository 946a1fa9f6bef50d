"""The tasks that train. torch is imported when one runs, in its worker."""

import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from nasx.data.images import BadImage
from nasx.metrics.coco import Scores
from nasx.metrics.detections import Detections
from nasx.search.executors.task import Done, Event, Files, Heartbeat
from nasx.search.sampling.pruning import Rung
from nasx.search.tasks.study_data import StudyData
from nasx.search.tasks.validation_files import validation_files
from nasx.spec.candidate import Candidate
from nasx.spec.space import Metric
from nasx.spec.trained import CHECKPOINT, HISTORY, LAST
from nasx.study.trial import Outcome

if TYPE_CHECKING:
    from nasx.training.loop import Trainer

_PROBE_IMAGES = 8


@dataclass(frozen=True)
class TimeStep:
    """The task that gives the seconds of one training step."""

    candidate: Candidate
    data: StudyData

    def run(self) -> Iterator[Event]:
        from nasx.training.augment import Objects
        from nasx.training.job import TrainingJob
        from nasx.training.start import FromScratch

        dataset = self.data.open()
        train = dataset.split("train")
        few = train.subset(np.arange(len(train)) < _PROBE_IMAGES)
        small_set = replace(dataset, splits={"train": few, "val": few})
        candidate = self.candidate.changed({"recipe.epochs": 1, "recipe.frozen_phase": 0})
        trainer = TrainingJob(candidate, FromScratch(), small_set, seed=0).trainer()
        batch = np.arange(candidate.recipe.batch_size) % len(few)
        (pixels,) = trainer.train.images([batch])
        objects = Objects(*trainer.train.objects(batch))
        times: list[float] = []
        while len(times) < 2 or (len(times) < 4 and times[-1] < 1):
            started = time.monotonic()
            trainer.step(pixels, objects, 0, np.random.default_rng(0)).cpu()
            times.append(time.monotonic() - started)
        # The first step also pays for setting up.
        yield Done(float(np.median(times[1:])))


@dataclass(frozen=True)
class Train:
    """The task that trains a trial, and gives its `Outcome`.

    The result depends on nothing but these fields and, on a CPU, the thread count.
    """

    candidate: Candidate
    data: StudyData
    seed: int
    metric: Metric
    rungs: list[Rung]
    checkpoint_every_s: float
    checkpoint: bytes | None = None

    def run(self) -> Iterator[Event | None]:
        try:
            yield from self._train()
        except BadImage as error:
            # Every image could be read when the search began.
            raise self.data.trouble(error) from error

    def _train(self) -> Iterator[Event | None]:
        from nasx.training.job import TrainingJob
        from nasx.training.run import history_file, weights_file
        from nasx.training.start import provenance_of, usual_start

        dataset = self.data.open()
        job = TrainingJob(self.candidate, usual_start(self.candidate), dataset, self.seed)
        trainer = job.trainer(self.checkpoint)
        scores, detections, projected = yield from self._epochs(trainer)
        files = {HISTORY: history_file(trainer)}
        if projected is None:
            files[LAST] = weights_file(trainer)
            if job.start_competes():
                untrained = job.trainer()
                start_scores, start_detections = untrained.validate()
                if getattr(start_scores, self.metric) > getattr(scores, self.metric):
                    scores, detections = start_scores, start_detections
                    files[LAST] = weights_file(untrained)
            files |= validation_files(detections, scores, dataset.split("val"), self.metric)
            files |= job.description(trainer, data=self.data.path)
        yield Files(files)
        outcome = self._outcome(trainer, scores, projected)
        weights_from = provenance_of(job.start, self.candidate)
        yield Done(outcome.model_copy(update={"weights_from": weights_from}))

    def _epochs(
        self, trainer: "Trainer"
    ) -> Generator[Event | None, None, tuple[Scores, Detections, float | None]]:
        """Train to the end, or until a rung prunes it. Then the last value is its forecast."""
        from nasx.training.checkpoint import checkpoint_bytes

        rungs = {rung.epoch: rung for rung in self.rungs}
        saved = time.monotonic()
        while True:
            yield Heartbeat(epoch=len(trainer.history) + 1)
            yield from trainer.epoch_steps()
            last = trainer.history[-1]
            rung = rungs.get(last.epoch)
            is_last = last.epoch == trainer.epochs
            if rung or is_last:
                started = time.monotonic()
                scores, detections = trainer.validate()
                last.seconds += time.monotonic() - started
                projected = rung.verdict(getattr(scores, self.metric)) if rung else None
                if is_last or projected is not None:
                    return scores, detections, projected
            if time.monotonic() - saved >= self.checkpoint_every_s:
                yield Files({CHECKPOINT: checkpoint_bytes(trainer)})
                saved = time.monotonic()

    def _outcome(self, trainer: "Trainer", scores: Scores, projected: float | None) -> Outcome:
        at_rungs = {rung.epoch for rung in self.rungs}
        curve = [getattr(each, self.metric) for each in trainer.history if each.epoch in at_rungs]
        return Outcome(
            ap=scores.ap,
            ap50=scores.ap50,
            voc_ap50=scores.voc_ap50,
            # A training that began without pruning was not scored at the earlier rungs.
            curve=[] if None in curve else curve,
            seconds=sum(epoch.seconds for epoch in trainer.history),
            epochs_done=len(trainer.history),
            projected=projected,
        )
