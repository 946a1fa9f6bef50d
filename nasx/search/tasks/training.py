"""The tasks that train. torch is imported when one runs, in its worker."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from nasx.artifacts.trained import CHECKPOINT, HISTORY, LAST, TrainedModel
from nasx.data.images import BadImage
from nasx.search.executors.task import Done, EpochFigures, Event, Files, Heartbeat
from nasx.search.tasks.study_data import StudyData
from nasx.search.tasks.validation_files import validation_files
from nasx.spec.candidate import Candidate
from nasx.spec.space import Metric
from nasx.study.trial import Outcome

if TYPE_CHECKING:
    from nasx.training.driver import Driver
    from nasx.training.job import TrainingJob
    from nasx.training.trainer import Trainer

_PROBE_IMAGES = 8


@dataclass(frozen=True)
class TimeStep:
    """The task that gives the seconds of one training step."""

    candidate: Candidate
    data: StudyData

    def run(self) -> Iterator[Event]:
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
        times: list[float] = []
        while len(times) < 2 or (len(times) < 4 and times[-1] < 1):
            started = time.monotonic()
            trainer.step(batch, pixels, 0, np.random.default_rng(0)).cpu()
            times.append(time.monotonic() - started)
        # The first step also pays for setting up.
        yield Done(float(np.median(times[1:])))


@dataclass(frozen=True)
class Train:
    """The task that trains a trial, and gives its `Outcome`.

    Without `seconds`, the result depends on nothing but these fields and a CPU's thread count.
    """

    candidate: Candidate
    data: StudyData
    seed: int
    metric: Metric
    checkpoint_every_s: float
    antialias: bool = False  # The validation images are resized with antialiasing.
    parent: TrainedModel | None = None  # It holds its weights, so a worker needs no shared disk.
    untrained: bool = False  # Only score the weights that it inherits.
    seconds: float | None = None  # within which it must end, with fewer epochs if need be
    checkpoint: bytes | None = None
    # The weights of a trial keep the pace of their first training, however well they score now.
    most_start_ap50: float = 1.0

    def run(self) -> Iterator[Event | None]:
        try:
            yield from self._train()
        except BadImage as error:
            # Every image could be read when the search began.
            raise self.data.trouble(error) from error

    def _train(self) -> Iterator[Event | None]:
        from nasx.models.torch_device import training_device
        from nasx.training.driver import Driver, KeepLast, history_file
        from nasx.training.hardware.gpu_share import limit_to_share
        from nasx.training.job import TrainingJob
        from nasx.training.start import FromModel, provenance_of, usual_start

        end = time.monotonic() + (self.seconds or math.inf)
        dataset = self.data.open()
        limit_to_share(training_device())
        start = FromModel(self.parent) if self.parent else usual_start(self.candidate)
        job = TrainingJob(self.candidate, start, dataset, self.seed, self.antialias)
        for file in job.image_files():
            for status in file.filling():
                yield Heartbeat(decoding=status)
        trainer = self._trainer(job)
        driver = Driver(trainer, KeepLast(), lambda _: False, end)
        if self.untrained:
            driver.keep_start()
            trainer.end_after(0)
        else:
            yield from self._epochs(driver)
        assert driver.kept
        files = {HISTORY: history_file(trainer)}
        scores, detections, files[LAST] = driver.kept
        judged = trainer.judge(detections)
        confidence = judged.best_confidence()
        files |= validation_files(detections, scores, judged, confidence, self.metric)
        yield Files(files | job.description(trainer, data=self.data.path, confidence=confidence))
        yield Done(
            Outcome(
                ap=scores.ap,
                ap50=scores.ap50,
                voc_ap50=scores.voc_ap50,
                seconds=sum(epoch.seconds for epoch in trainer.history),
                epochs_done=len(trainer.history),
                start_ap50=trainer.schedule.start_ap50,
                weights_from=provenance_of(job.start, self.candidate),
            )
        )

    def _trainer(self, job: "TrainingJob") -> "Trainer":
        trainer = job.trainer(self.checkpoint)
        is_new_trunk = trainer.recipe.finish and not (self.checkpoint or self.untrained)
        if is_new_trunk and self.most_start_ap50 and job.start_competes():
            trainer.suit_start(min(trainer.validate()[0].ap50, self.most_start_ap50))
        return trainer

    def _epochs(self, driver: "Driver") -> Iterator[Event | None]:
        from nasx.training.checkpoint import checkpoint_bytes

        trainer, saved = driver.trainer, time.monotonic()
        yield Heartbeat(epoch=len(trainer.history) + 1)
        for end in driver.steps():
            if not end:
                yield None
                continue
            number = end.epoch.epoch
            yield EpochFigures(number, end.epoch.figures)
            if number == trainer.epochs:
                break
            if time.monotonic() - saved >= self.checkpoint_every_s:
                yield Files({CHECKPOINT: checkpoint_bytes(trainer)})
                saved = time.monotonic()
            yield Heartbeat(epoch=number + 1)
