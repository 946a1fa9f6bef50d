"""A full training kept in a folder: best and last weights, history, and a checkpoint to resume."""

import json
from dataclasses import asdict
from pathlib import Path

import torch

from nasx.common.files import write_json
from nasx.common.progress import Progress, duration
from nasx.data.dataset import Dataset
from nasx.spec.trained import BEST, CHECKPOINT, LAST, describe_model
from nasx.training.loop import Epoch, Trainer
from nasx.training.weights import load_tensors, save_tensors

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
                save_tensors(folder / BEST, trainer.model.state_dict())
        progress.status(f"{line}, about {duration(left * epoch.seconds)} left")
        save_last(trainer, folder)
        if left:
            _save_checkpoint(trainer, folder)
    if trainer.ranks.leads:
        (folder / CHECKPOINT).unlink(missing_ok=True)
    trainer.ranks.wait()


def describe_training(trainer: Trainer, folder: Path, dataset: Dataset, **facts: object) -> None:
    """Make `folder` a trained model's, with what every training records and these `facts`."""
    facts |= {"aspect": dataset.aspect, "seed": trainer.seed, "compute": trainer.compute.record()}
    describe_model(folder, trainer.candidate, dataset.classes, **facts)


def save_last(trainer: Trainer, folder: Path) -> None:
    save_tensors(folder / LAST, trainer.model.state_dict())
    write_json(folder / "history.json", list(map(asdict, trainer.history)))


def _save_checkpoint(trainer: Trainer, folder: Path) -> None:
    """One file, so that weights, optimiser and history can never be of different epochs."""
    history = bytearray(json.dumps(list(map(asdict, trainer.history))).encode())
    tensors = {f"model.{name}": value for name, value in trainer.model.state_dict().items()}
    tensors["history"] = torch.frombuffer(history, dtype=torch.uint8)
    save_tensors(folder / CHECKPOINT, tensors | trainer.optimizer.state())


def restore_checkpoint(trainer: Trainer, folder: Path) -> None:
    tensors = load_tensors(folder / CHECKPOINT)
    trainer.model.load_state_dict({n: tensors[f"model.{n}"] for n in trainer.model.state_dict()})
    trainer.optimizer.restore(tensors)
    trainer.history = [Epoch(**row) for row in json.loads(tensors["history"].numpy().tobytes())]
