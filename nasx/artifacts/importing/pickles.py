"""Opening a PyTorch checkpoint without importing or running anything that it names."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from nasx.common.errors import NasxError
from nasx.common.files import MB

MAX_BYTES = 2000 * MB
# A pickle goes on to call what these return. dill writes even an empty set through the first.
_CLASS_GETTERS = ("dill._dill._load_type", "dill._dill._create_type", "builtins.getattr")


class StandIn:
    """Takes the place of an object or a call in a checkpoint. It only keeps what it is given."""

    kind = ""  # the last part of the name that it stands for, such as "Conv2d"
    given: tuple[object, ...] = ()  # the arguments of the call

    def __new__(cls, *arguments: object, **options: object) -> "StandIn":
        return super().__new__(cls)

    def __init__(self, *arguments: object, **options: object) -> None:
        self.given = arguments

    def __setstate__(self, state: object) -> None:
        if isinstance(state, dict):
            vars(self).update(state)


class _UnnamedClass(StandIn):
    """Takes the place of a class that a checkpoint gets from a call."""

    kind = "class of its own"


def load_checkpoint(path: Path) -> dict[str, Any]:
    """Its dictionary, read by torch's restricted loader, with a `StandIn` for each object."""
    _check_archive(path)
    try:
        names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        stand_ins: list[Any] = [(_stand_in(name), name) for name in names]
        stand_ins.append(_UnnamedClass)
        with torch.serialization.safe_globals(stand_ins):
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        # A damaged pickle can raise almost anything. torch's own advice is to load it unsafely.
        raise NasxError(
            f"{path} cannot be read safely as a checkpoint ({type(error).__name__}). It is "
            "damaged, or it holds more than weights and settings. Export it to ONNX."
        ) from error
    if isinstance(checkpoint, StandIn):
        return {"model": checkpoint}
    if not isinstance(checkpoint, dict):
        raise NasxError(f"{path} is not a detector's checkpoint: it holds no model.")
    return checkpoint


def _stand_in(name: str) -> Callable[..., object]:
    if name in _CLASS_GETTERS:
        return lambda *arguments: _UnnamedClass
    return type("StandIn", (StandIn,), {"kind": name.rpartition(".")[2]})


def _check_archive(path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
    except zipfile.BadZipFile:
        raise NasxError(
            f"{path} is not a checkpoint of PyTorch 1.6 or newer. It may be cut short, or be a Git "
            "LFS pointer, which `git lfs pull` replaces with the file."
        ) from None
    if sum(entry.file_size for entry in entries) > MAX_BYTES:
        raise NasxError(f"{path} is past the limit of {MAX_BYTES // MB:,} MB for a checkpoint.")
    if any(entry.filename.endswith("/constants.pkl") for entry in entries):
        raise NasxError(
            f"{path} is TorchScript. Give the checkpoint that it was made from, or ONNX."
        )
