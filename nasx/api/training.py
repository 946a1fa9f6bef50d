"""Training one model in full."""

import itertools
import re
import time
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from nasx.api.datasets import announce, load_for_training
from nasx.api.models import ImageSize, Model, resolve
from nasx.common.errors import NasxError
from nasx.common.files import exclusively, read_json, write_bytes
from nasx.common.progress import SILENT, Progress, count
from nasx.data.dataset import Dataset
from nasx.data.demo import DEMO
from nasx.data.loading import locate
from nasx.data.store import ImageStore
from nasx.spec.candidate import Candidate
from nasx.spec.trained import CHECKPOINT, HISTORY, TrainedModel

if TYPE_CHECKING:
    from nasx.training.ranks import Ranks

MODELS = Path("models")


@dataclass(frozen=True)
class Trained:
    folder: Path
    ap: float  # on the validation split, of the best weights
    ap50: float
    best_epoch: int
    last_ap: float
    epochs: int
    seconds: float
    rank: int = 0  # under torchrun


@dataclass(frozen=True)
class _Run:
    candidate: Candidate
    data: str
    seed: int
    init: str | None
    resumed: TrainedModel | None = None


def train(
    model: str | Path,
    data: str | Path | None = None,
    *,
    epochs: int | None = None,
    image_size: ImageSize = None,
    batch_size: int | None = None,
    recipe: str | None = None,
    seed: int | None = None,
    out: Path | None = None,
    init: str | Path | None = None,
    resume: bool = False,
    progress: Progress = SILENT,
) -> Trained:
    """Train a model anew, or from `init`'s weights. A trial brings its study's data along."""
    started, found = time.monotonic(), resolve(model)
    given = {"recipe.epochs": epochs, "image_size": image_size, "recipe.batch_size": batch_size}
    changes = {
        key: value for key, value in (given | {"recipe": recipe}).items() if value is not None
    }
    if seed is not None and not 0 <= seed < 2**32:
        raise NasxError(f"--seed must be from 0 to 4294967295, not {seed}.")
    folder = _folder(found, out, resume)
    run = (
        _resumed(found, folder, changes, data, seed)
        if resume
        else _fresh(found, changes, data, seed, init)
    )
    source = resolve(run.init).trained if run.init and not _has_checkpoint(folder) else None
    if run.init and not source and not _has_checkpoint(folder):
        raise NasxError(f"--init needs trained nasx weights, and {run.init} has none.")

    from nasx.report.plots import plot_history
    from nasx.training.compute import best_device
    from nasx.training.ranks import joined_ranks

    with joined_ranks(best_device()) as ranks:
        ranks.wait()  # every rank has chosen its folder before any makes it
        progress = progress if ranks.leads else SILENT
        dataset = load_for_training(run.data, progress)
        if run.resumed and run.resumed.facts["fingerprint"] != dataset.fingerprint:
            raise NasxError(
                f"{run.data} is not the data that {folder} began on. Train anew, with --init."
            )
        _train(run, source, dataset, folder, ranks, progress)
    history = read_json(folder / HISTORY)
    if ranks.leads:
        plot_history(folder / "history.png", found.name, history)
    best = max((row for row in history if row["ap"] is not None), key=lambda row: row["ap"])
    seconds = time.monotonic() - started
    return Trained(
        folder,
        best["ap"],
        best["ap50"],
        best["epoch"],
        history[-1]["ap"],
        len(history),
        seconds,
        ranks.own,
    )


def _has_checkpoint(folder: Path) -> bool:
    return (folder / CHECKPOINT).exists()


def _finished(folder: Path) -> bool:
    history = folder / HISTORY
    epochs = TrainedModel.read(folder).candidate.recipe.epochs if history.exists() else None
    return bool(epochs) and len(read_json(history)) == epochs


def _interrupted(model: Model) -> Path:
    """The model's own folder if it is unfinished, or else the latest that was trained from it."""
    own = model.trained.folder if model.trained and not model.is_trial else None
    if own and not _finished(own):
        return own
    name = re.compile(re.escape(model.slug) + r"(-\d+)?")
    files = [file for file in MODELS.glob("*/model.json") if name.fullmatch(file.parent.name)]
    latest = max(files, key=lambda file: file.stat().st_mtime_ns, default=None)
    return latest.parent if latest else own or MODELS / model.slug


def _folder(model: Model, out: Path | None, resume: bool) -> Path:
    if resume:
        folder = out or _interrupted(model)
        if not (folder / "model.json").exists():
            raise NasxError(
                f"There is no training to resume in {folder}. Name its folder with --out."
            )
        return folder
    numbered = (MODELS / (model.slug + f"-{n}" * (n > 1)) for n in itertools.count(1))
    if out and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise NasxError(
            f"{out} is not empty. Choose another --out, or carry on there with --resume."
        )
    return out or next(folder for folder in numbered if not folder.exists())


def _fresh(
    model: Model,
    changes: dict[str, int | str],
    data: str | Path | None,
    seed: int | None,
    init: str | Path | None,
) -> _Run:
    candidate = model.need_candidate("train")
    if data is None and model.data is None:
        raise NasxError(f"Give the dataset with --data, or try --data {DEMO}.")
    place = locate(data if data is not None else model.data or "")
    # An earlier schedule was for an earlier purpose, and the demo's recipe is for digits only.
    earlier = (model.trained or model.is_trial) and "recipe" not in changes
    schedule: dict[str, object] = {"recipe.epochs": None} if earlier else {}
    if place == DEMO or (model.data == DEMO and "recipe" not in changes):
        schedule["recipe.augment.flip"] = 0.0 if place == DEMO else Candidate().recipe.augment.flip
    candidate = candidate.changed(schedule | changes, "train")
    return _Run(candidate, place, seed or 0, None if init is None else str(init))


def _resumed(
    model: Model,
    folder: Path,
    changes: dict[str, int | str],
    data: str | Path | None,
    seed: int | None,
) -> _Run:
    stored = TrainedModel.read(folder)
    facts = stored.facts
    if "fingerprint" not in facts:
        raise NasxError(
            f"{folder} is a search's trial, which has ended. Train it anew, with --init."
        )
    own = {"image_size": stored.candidate.image_size, "head.anchors": stored.candidate.head.anchors}
    if model.need_candidate("train").changed(own).network() != stored.candidate.network():
        raise NasxError(f"{folder} holds another network than {model.name}. Check --out.")
    asked = stored.candidate.changed(changes, "train").shaped(facts["aspect"])
    # A named recipe leaves these two to be settled, as they were when the training began.
    settled: dict[str, object] = {
        "recipe.epochs": asked.recipe.epochs or stored.candidate.recipe.epochs
    }
    if facts["data"] == DEMO:
        settled["recipe.augment.flip"] = stored.candidate.recipe.augment.flip
    asked = asked.changed(settled)
    if asked != stored.candidate or seed not in (None, facts["seed"]):
        raise NasxError(
            f"{folder} began with other epochs, image size, recipe or seed. Leave them out to "
            f"resume it, or start a new training from its weights with --init {folder}."
        )
    place = locate(facts["data"] if data is None else data)
    return _Run(stored.candidate, place, facts["seed"], facts["init"], stored)


def _train(
    run: _Run,
    source: TrainedModel | None,
    dataset: Dataset,
    folder: Path,
    ranks: "Ranks",
    progress: Progress,
) -> None:
    from nasx.training.checkpoint import restore_checkpoint
    from nasx.training.loop import Trainer
    from nasx.training.run import description_files, run_training
    from nasx.training.weights import start_from

    candidate = run.candidate.shaped(dataset.aspect)
    recipe = candidate.recipe
    epochs = recipe.epochs or recipe.full_epochs(len(dataset.split("train")))
    candidate = candidate.changed({"recipe.epochs": epochs})
    if _finished(folder):
        progress.note(f"{folder} has finished already.")
        return
    announce(dataset, [candidate.image_size], progress)
    stores = (
        ImageStore(dataset.split(n), max(candidate.input_wh), progress) for n in ("train", "val")
    )
    # Blocks that the source lacks still start from ImageNet.
    covered = source and source.candidate.backbone == candidate.backbone
    fresh = not (covered or _has_checkpoint(folder))
    trainer = Trainer(candidate, next(stores), next(stores), run.seed, ranks, imagenet=fresh)
    if run.resumed and run.resumed.facts["processes"] != ranks.count:
        raise NasxError(
            f"{folder} began on {count(run.resumed.facts['processes'], 'process')}. "
            "Resume it on as many."
        )
    if source:
        share = start_from(trainer.model, dataset.classes, source)
        trainer.shipped.load_state_dict(trainer.model.state_dict())
        progress.note(f"{share:.0%} of the weights come from {run.init}.")
    if _has_checkpoint(folder):
        restore_checkpoint(trainer, (folder / CHECKPOINT).read_bytes())
    ranks.wait()
    busy = f"Another training is running in {folder}."
    with exclusively(folder / ".lock", busy) if ranks.leads else nullcontext():
        if ranks.leads:
            files = description_files(
                trainer,
                dataset,
                data=run.data,
                fingerprint=dataset.fingerprint,
                init=run.init,
                processes=ranks.count,
            )
            for name, data in files.items():
                write_bytes(folder / name, data)
            compute = trainer.compute.record()
            progress.note(
                f"Training at {candidate.image_size} for {count(epochs, 'epoch')} on "
                f"{compute['device']}, in {compute['precision']}, into {folder}"
            )
        run_training(trainer, folder, progress)
