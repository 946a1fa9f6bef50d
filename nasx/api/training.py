"""Training one model in full."""

import time
from dataclasses import dataclass
from pathlib import Path

from nasx.common.errors import NasxError
from nasx.common.files import read_json
from nasx.common.progress import SILENT, Progress
from nasx.data.demo import DEMO
from nasx.data.loading import locate
from nasx.lookup.model import ImageSize, Model, resolve
from nasx.spec.candidate import Candidate
from nasx.spec.trained import CHECKPOINT, HISTORY, TrainedModel
from nasx.training.requests import (
    Changes,
    TrainingRequest,
    folder_to_resume,
    new_folder,
    resumed_request,
)


@dataclass(frozen=True)
class Trained:
    """A finished training."""

    folder: Path
    ap: float  # on the validation split, of the best weights
    ap50: float
    best_epoch: int
    last_ap: float
    epochs: int
    seconds: float
    rank: int = 0  # under torchrun
    near_copies: int = 0  # validation images that are nearly the same as a training image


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
    started = time.monotonic()
    found = resolve(model)
    flags = {
        "recipe.epochs": epochs,
        "image_size": image_size,
        "recipe.batch_size": batch_size,
        "recipe": recipe,
    }
    changes = {path: value for path, value in flags.items() if value is not None}
    if seed is not None and not 0 <= seed < 2**32:
        raise NasxError(f"--seed must be from 0 to 4294967295, not {seed}.")
    if resume:
        folder = out or folder_to_resume(found.slug, None if found.is_trial else found.trained)
        request = resumed_request(folder, found.need_candidate("train"), changes, data, seed)
    else:
        folder = new_folder(found.slug, out)
        candidate = _candidate(found, changes)
        request = TrainingRequest(
            folder, candidate, _data(found, data), seed or 0, str(init) if init else None
        )
    first_weights = _first_weights(request)

    from nasx.report.plots import plot_history
    from nasx.training.run import run_request

    ranks = run_request(request, first_weights, progress)
    history = read_json(folder / HISTORY)
    if ranks.leads:
        plot_history(folder / "history.png", found.name, history)
    best = max((row for row in history if row["ap"] is not None), key=lambda row: row["ap"])
    return Trained(
        folder,
        ap=best["ap"],
        ap50=best["ap50"],
        best_epoch=best["epoch"],
        last_ap=history[-1]["ap"],
        epochs=len(history),
        seconds=time.monotonic() - started,
        rank=ranks.own,
        near_copies=TrainedModel.read(folder).facts.get("near_copies", 0),
    )


def _candidate(model: Model, changes: Changes) -> Candidate:
    candidate = (
        model.trained.candidate_to_retrain() if model.trained else model.need_candidate("train")
    )
    if model.trained or model.is_trial:
        # Its earlier schedule was for an earlier purpose.
        candidate = candidate.changed({"recipe.epochs": None})
    return candidate.changed(changes, "train")


def _data(model: Model, given: str | Path | None) -> str:
    data = model.data if given is None else given
    if data is None:
        raise NasxError(f"Give the dataset with --data, or try --data {DEMO}.")
    return locate(data)


def _first_weights(request: TrainingRequest) -> TrainedModel | None:
    """The model that `--init` names, unless the training is past its start."""
    finished = request.resumed and request.resumed.finished
    if not request.init or finished or (request.folder / CHECKPOINT).exists():
        return None
    trained = resolve(request.init).trained
    if not trained:
        raise NasxError(f"--init needs trained nasx weights, and {request.init} has none.")
    return trained
