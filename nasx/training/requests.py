"""From the arguments of `nasx train` to what is trained, and where. No torch here."""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from nasx.artifacts.trained import (
    BEST,
    CHECKPOINT,
    HISTORY,
    RECORD,
    SEEN,
    SPEC,
    TRUNK,
    TrainedModel,
)
from nasx.common.errors import NasxError
from nasx.common.files import SCRATCH, exclusively, json_bytes
from nasx.data.source import locate
from nasx.spec.base import FLAGS
from nasx.spec.candidate import Candidate

MODELS = Path("models")
_LOCK = ".lock"
_BEFORE_RECORD = (
    _LOCK,
    HISTORY,
    BEST,
    CHECKPOINT,
    TRUNK,
    SEEN,
    SPEC,
)  # what a training writes as it begins

Changes = dict[str, int | str]  # to a candidate, by dotted path


@dataclass(frozen=True)
class TrainingRequest:
    """A full training, before its data has been read."""

    folder: Path
    candidate: Candidate
    data: str
    seed: int
    init: str | None  # the MODEL whose weights it starts from
    resumed: TrainedModel | None = None
    continued: TrainedModel | None = None  # a shorter training, whose trunk it takes further
    numbered: bool = False  # If `folder` is taken, it is FOLDER-2 or the next that is free.
    unseen: bool = False  # The weights that it starts from have trained on none of the data.


def check_free(folder: Path) -> None:
    """Refuse a folder for a new training, unless it is empty or holds one that never began."""
    if not folder.exists():
        return
    files = set(folder.iterdir()) if folder.is_dir() else {folder}
    if folder / _LOCK in files:
        files -= {folder / _LOCK, *folder.glob(SCRATCH)}
        # A finished training leaves its lock too, but only one that begins has an empty history.
        if folder / HISTORY in files and (folder / HISTORY).read_bytes() == json_bytes([]):
            files -= {folder / name for name in _BEFORE_RECORD}
    if files:
        resume = ", or carry on there with --resume" if (folder / RECORD).exists() else ""
        raise NasxError(f"{folder} is not empty. Choose another --out{resume}.")


@contextmanager
def claimed_folder(request: TrainingRequest) -> Iterator[Path]:
    """The training's folder, which no other training can take while the block lasts."""
    missing = [path for path in (request.folder, *request.folder.parents) if not path.exists()]
    folder = _make_numbered(request.folder) if request.numbered else request.folder
    made_here = [folder, *missing[1:]] if request.numbered else missing
    if not request.resumed:
        # The lock's file must not come to lie among the user's.
        check_free(folder)
    with exclusively(folder / _LOCK, f"Another training is running in {folder}."):
        if not request.resumed:
            # Another training may have come and gone before this one had the lock.
            check_free(folder)
            (folder / BEST).unlink(missing_ok=True)
        try:
            yield folder
        finally:
            if not (folder / RECORD).exists():
                _remove_unbegun(folder, made_here)


def _make_numbered(first: Path) -> Path:
    """Making a folder fails for all but one of the trainings that try it at once."""
    first.parent.mkdir(parents=True, exist_ok=True)
    later = (first.with_name(f"{first.name}-{number}") for number in itertools.count(2))
    for folder in itertools.chain([first], later):
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def _remove_unbegun(folder: Path, made_here: list[Path]) -> None:
    with suppress(OSError):
        for name in reversed(_BEFORE_RECORD):
            (folder / name).unlink(missing_ok=True)
        for each in made_here:
            each.rmdir()


def folder_to_resume(slug: str, own: TrainedModel | None) -> Path:
    """The model's `own` folder if that is unfinished, or else the latest trained from it."""
    if own and not own.finished:
        return own.folder
    name = re.compile(re.escape(slug) + r"(-\d+)?")
    records = [file for file in MODELS.glob(f"*/{RECORD}") if name.fullmatch(file.parent.name)]
    if records:
        return max(records, key=lambda file: file.stat().st_mtime_ns).parent
    return own.folder if own else MODELS / slug


def resumed_request(
    folder: Path, asked: Candidate, changes: Changes, data: str | Path | None, seed: int | None
) -> TrainingRequest:
    """The training in `folder`. The arguments may repeat what it began with, but not differ."""
    if not (folder / RECORD).exists():
        raise NasxError(
            f"There is no training to resume in {folder}. Name its folder with --out. If it was "
            "stopped before it began, run it again without --resume."
        )
    stored = TrainedModel.read(folder)
    begun, facts = stored.candidate, stored.facts
    if "processes" not in facts:
        raise NasxError(
            f"{folder} is a search's trial, which has ended. Train it anew, with --init."
        )
    if asked.inheriting(begun).architecture() != begun.architecture():
        raise NasxError(f"{folder} holds another network than the one named. Check --out.")
    repeated = begun.changed(changes, FLAGS).shaped(facts["aspect"])
    repeated = repeated.with_batch(begun.recipe.batch_size)
    # A named recipe leaves these to be settled, as they were when the training began.
    settled = {
        "recipe.epochs": repeated.recipe.epochs or begun.recipe.epochs,
        "recipe.grow_batch": begun.recipe.grow_batch,
        "recipe.optimizer": begun.recipe.optimizer,
        "recipe.finish": begun.recipe.finish,
        "recipe.augment.flip": begun.recipe.augment.flip,
        # The spec of a format before 4 lacks these.
        "recipe.adapt": begun.recipe.adapt,
        "recipe.augment.black_padding": begun.recipe.augment.black_padding,
        "recipe.augment.antialias": begun.recipe.augment.antialias,
    }
    if repeated.changed(settled) != begun or seed not in (None, facts["seed"]):
        raise NasxError(
            f"{folder} began with other epochs, image size, recipe or seed. Leave them out to "
            f"resume it. Once it has finished, `nasx train {folder} --epochs N` trains it longer."
        )
    place = locate(facts["data"] if data is None else data)
    return TrainingRequest(folder, begun, place, facts["seed"], facts["init"], stored)
