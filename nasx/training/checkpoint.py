"""A training's state as one file, so that its parts can never be of different epochs."""

import json
from dataclasses import asdict

import safetensors.torch
import torch
from safetensors import SafetensorError

from nasx.artifacts.weights import tensor_bytes
from nasx.common.errors import NasxError
from nasx.models.detector import Detector
from nasx.training.trainer import Epoch, Trainer


class DamagedCheckpoint(NasxError):
    """The file cannot be read, so the training has to start again."""


def _models(trainer: Trainer) -> dict[str, Detector]:
    return {"model": trainer.model} | ({"average": trainer.shipped} if trainer.average else {})


def checkpoint_bytes(trainer: Trainer) -> bytes:
    """All that is needed to carry on after the trainer's last finished epoch."""
    history = bytearray(json.dumps(list(map(asdict, trainer.history))).encode())
    tensors = {
        f"{part}.{name}": value
        for part, model in _models(trainer).items()
        for name, value in model.state_dict().items()
    }
    tensors["history"] = torch.frombuffer(history, dtype=torch.uint8)
    tensors["start_ap50"] = torch.tensor(trainer.schedule.start_ap50, dtype=torch.float64)
    tensors["threads"] = torch.tensor(torch.get_num_threads())
    return tensor_bytes(tensors | trainer.optimizer.state() | trainer.passes.state())


def restore_checkpoint(trainer: Trainer, data: bytes) -> None:
    """Put a new trainer of the same job where `checkpoint_bytes` left off."""
    try:
        tensors = safetensors.torch.load(data)
    except SafetensorError as error:
        raise DamagedCheckpoint(f"The checkpoint is damaged: {error}.") from error
    for part, model in _models(trainer).items():
        model.load_state_dict({name: tensors[f"{part}.{name}"] for name in model.state_dict()})
    trainer.optimizer.restore(tensors)
    trainer.passes.restore(tensors)
    trainer.suit_start(float(tensors.get("start_ap50", 0)))
    trainer.history = [Epoch(**row) for row in json.loads(tensors["history"].numpy().tobytes())]
    # Sums depend on how they are split among threads. More than there are would only crawl.
    torch.set_num_threads(min(int(tensors.get("threads", 2**16)), torch.get_num_threads()))
