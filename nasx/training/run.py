"""A full training kept in a folder: best and last weights, history, and a checkpoint to resume."""

from dataclasses import asdict
from pathlib import Path

from nasx.common.files import json_bytes, write_bytes
from nasx.common.progress import Progress, duration
from nasx.data.dataset import Dataset
from nasx.spec.trained import BEST, CHECKPOINT, HISTORY, LAST, model_files
from nasx.training.checkpoint import checkpoint_bytes
from nasx.training.loop import Trainer
from nasx.training.weights import tensor_bytes

_VALIDATE_STEPS = 100  # at least, between two validations


def run_training(trainer: Trainer, folder: Path, progress: Progress) -> None:
    every = -(-_VALIDATE_STEPS // trainer.steps_per_epoch)
    while len(trainer.history) < trainer.epochs:
        best = max((e.ap for e in trainer.history if e.ap is not None), default=-1.0)
        epoch = trainer.run_epoch()
        if not trainer.ranks.leads:
            continue
        left = trainer.epochs - epoch.epoch
        line = f"Epoch {epoch.epoch} of {trainer.epochs}"
        if left % every == 0:
            scores, _ = trainer.validate()
            progress.note(f"{line}: AP {scores.ap:.3f}, AP50 {scores.ap50:.3f}")
            if scores.ap > best:
                write_bytes(folder / BEST, tensor_bytes(trainer.shipped.state_dict()))
        progress.status(f"{line}, about {duration(left * epoch.seconds)} left")
        for name, data in last_files(trainer).items():
            write_bytes(folder / name, data)
        if left:
            write_bytes(folder / CHECKPOINT, checkpoint_bytes(trainer))
    if trainer.ranks.leads:
        (folder / CHECKPOINT).unlink(missing_ok=True)
    trainer.ranks.wait()


def description_files(trainer: Trainer, dataset: Dataset, **facts: object) -> dict[str, bytes]:
    """What makes a folder a trained model's: what every training records, and these `facts`."""
    facts |= {"aspect": dataset.aspect, "seed": trainer.seed, "compute": trainer.compute.record()}
    return model_files(trainer.candidate, dataset.classes, **facts)


def last_files(trainer: Trainer) -> dict[str, bytes]:
    history = json_bytes(list(map(asdict, trainer.history)))
    return {LAST: tensor_bytes(trainer.shipped.state_dict()), HISTORY: history}
