"""From the arguments of `nasx train` to what is trained, and where. No torch here."""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path

from nasx.common.errors import NasxError
from nasx.data.source import locate
from nasx.spec.base import FLAGS
from nasx.spec.candidate import Candidate
from nasx.spec.trained import RECORD, TrainedModel

MODELS = Path("models")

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


def new_folder(slug: str, out: Path | None) -> Path:
    """`out`, which must be empty, or else the first free one of models/SLUG, SLUG-2 and so on."""
    if out is None:
        names = itertools.chain([slug], (f"{slug}-{number}" for number in itertools.count(2)))
        return next(MODELS / name for name in names if not (MODELS / name).exists())
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise NasxError(
            f"{out} is not empty. Choose another --out, or carry on there with --resume."
        )
    return out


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
        raise NasxError(f"There is no training to resume in {folder}. Name its folder with --out.")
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
        "recipe.augment.flip": begun.recipe.augment.flip,
    }
    if repeated.changed(settled) != begun or seed not in (None, facts["seed"]):
        raise NasxError(
            f"{folder} began with other epochs, image size, recipe or seed. Leave them out to "
            f"resume it, or start a new training from its weights with --init {folder}."
        )
    place = locate(facts["data"] if data is None else data)
    return TrainingRequest(folder, begun, place, facts["seed"], facts["init"], stored)
