"""The two halves of a trial: its graph, and its training."""

import math
import time
from pathlib import Path

import numpy as np

from nasx.common.files import replacing
from nasx.common.progress import Progress, duration
from nasx.data.dataset import Dataset
from nasx.data.store import ImageStore
from nasx.devices.graph import Graph
from nasx.export.to_onnx import to_onnx
from nasx.metrics.coco import Scores
from nasx.models.detector import untrained
from nasx.spec.candidate import Candidate
from nasx.study.folder import Study
from nasx.study.records import StudySettings, Trial
from nasx.training.loop import Trainer
from nasx.training.run import describe_training, save_last


def graph_of(study: Study, trial: Trial, classes: list[str]) -> Graph:
    """Latency does not depend on the weights, so a trial's spec is enough."""
    candidate = Candidate.read(study.trial_folder(trial.trial) / "spec.yaml")
    return Graph.of(to_onnx(untrained(candidate, len(classes)), classes))


def train_candidate(
    candidate: Candidate,
    dataset: Dataset,
    settings: StudySettings,
    folder: Path,
    deadline: float,
    label: str,
    progress: Progress,
) -> tuple[Scores, float]:
    """Its validation scores, and the seconds taken once the images were decoded."""
    side = max(candidate.input_wh)
    train, val = (ImageStore(dataset.split(name), side, progress) for name in ("train", "val"))
    started = time.monotonic()
    trainer = Trainer(candidate, train, val, settings.seed)
    for epoch in range(trainer.epochs):
        left_s = deadline - time.monotonic()
        left = f"; the search has {duration(left_s)} left" if 0 < left_s < math.inf else ""
        progress.status(f"{label}: epoch {epoch + 1} of {trainer.epochs}{left}")
        trainer.run_epoch(deadline)
    scores, detections = trainer.validate()
    save_last(trainer, folder)
    with replacing(folder / "detections.npz") as scratch:
        np.savez_compressed(scratch, detections=detections)
    describe_training(trainer, folder, dataset, data=settings.data)
    return scores, time.monotonic() - started
