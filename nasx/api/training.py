"""Training one model in full."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nasx.artifacts.input_size import with_input_size
from nasx.artifacts.lookup import ImageSize, Model, resolve
from nasx.artifacts.trained import CHECKPOINT, TRUNK, TrainedModel
from nasx.common.callbacks import Callback
from nasx.common.errors import NasxError
from nasx.common.gpus import process_count
from nasx.common.progress import SILENT, Progress
from nasx.data.demo import DEMO
from nasx.data.loading import load_for_training
from nasx.data.seen import for_training_after
from nasx.data.source import locate
from nasx.spec.base import FLAGS
from nasx.spec.candidate import Candidate
from nasx.spec.model import PRESETS
from nasx.spec.recipes import FINETUNE, SHORT
from nasx.training.requests import (
    MODELS,
    Changes,
    TrainingRequest,
    check_free,
    folder_to_resume,
    resumed_request,
)


@dataclass(frozen=True)
class Trained:
    """A finished training."""

    folder: Path
    ap: float  # on the validation split, of the best weights
    ap50: float
    best_epoch: int  # 0 if the weights that it started from stayed the best
    last_ap: float
    epochs: int
    seconds: float
    rank: int = 0  # under torchrun
    near_copies: int = 0  # validation images that are nearly the same as a training image
    ap_without_near_copies: float | None = None  # None unless there are more than a few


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
    unseen: bool = False,
    callbacks: Sequence[Callback] = (),
    progress: Progress = SILENT,
) -> Trained:
    """Train a model from its own start, or from `init`'s weights.

    Another tool's file is its own start. A trial brings its study's data along. With `unseen`, the
    caller says that weights from another trainer have trained on none of these images.
    """
    started = time.monotonic()
    found = resolve(model).as_network("train")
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
        own = None if found.is_trial or found.is_imported else found.trained
        folder = out or folder_to_resume(found.slug, own)
        request = resumed_request(folder, found.need_candidate(), changes, data, seed)
    else:
        if out:
            check_free(out)
        place = _data(found, data)
        if found.size_is_guess and image_size is None:
            found = with_input_size(found, load_for_training(place, progress), progress)
        parent = _parent_name(found, init)
        candidate = _candidate(found, changes, fine_tuning=parent is not None)
        if parent and init is None and not unseen:
            unseen = _start_was_vouched_for(found, place, progress)
        folder = out or MODELS / found.slug
        request = TrainingRequest(folder, candidate, place, seed or 0, parent, numbered=not out)
        if init is None and changes.keys() == {"recipe.epochs"}:
            request = _continuing(request, found, seed, progress)
    request = replace(request, unseen=unseen)
    first_weights = _first_weights(request, progress)

    from nasx.report.plots import plot_history
    from nasx.training.folder import run_request

    folder, ranks = run_request(request, first_weights, progress, callbacks)
    trained = TrainedModel.read(folder)
    history, best, facts = trained.history(), trained.best_row(), trained.facts
    if ranks.leads:
        plot_history(folder / "history.png", found.name, history)
    return Trained(
        folder,
        ap=best["ap"],
        ap50=best["ap50"],
        best_epoch=best["epoch"],
        last_ap=history[-1]["ap"],
        epochs=history[-1]["epoch"],
        seconds=time.monotonic() - started,
        rank=ranks.own,
        near_copies=facts.get("near_copies", 0),
        ap_without_near_copies=facts.get("ap_without_near_copies"),
    )


def _continuing(
    request: TrainingRequest, model: Model, seed: int | None, progress: Progress
) -> TrainingRequest:
    """The request, made to go on from the model's trunk if it only asks for more epochs.

    Any other request is returned as it is, and its training starts again.
    """
    from nasx.artifacts.weights import seen_by

    shorter, epochs = model.trained, request.candidate.recipe.epochs or 0
    if model.is_trial or not (shorter and (shorter.folder / TRUNK).is_file() and shorter.finished):
        return request
    facts = shorter.facts
    is_alike = seed in (None, facts["seed"]) and facts["processes"] == process_count()
    if model.weights_named or not is_alike or epochs <= shorter.epochs_done:
        return request
    dataset = for_training_after(
        load_for_training(request.data, progress), seen_by(shorter), model.name
    )
    if dataset.fingerprint != facts["fingerprint"]:
        progress.note(f"{model.name} trained on other data, so the training starts again.")
        return request
    longer = shorter.candidate.changed({"recipe.epochs": epochs})
    return replace(request, candidate=longer, seed=facts["seed"], continued=shorter)


def _parent_name(model: Model, init: str | Path | None) -> str | None:
    """The MODEL whose weights the training starts from, named so that any folder can find it."""
    if init is None and model.parent:
        init = model.parent
    elif init is None and model.is_imported:
        init = model.name
    elif init is None and model.trained and model.trained.format >= 3:
        # A fine-tuned model's recipe would not suit random weights, so it starts as it did before.
        init = model.trained.facts.get("init")
    if init is None:
        return None
    path = Path(init).expanduser()
    return os.path.abspath(path) if path.exists() and str(init) not in PRESETS else str(init)


def _start_was_vouched_for(model: Model, data: str, progress: Progress) -> bool:
    """Whether a model that starts again where it once did was given this data with --unseen."""
    from nasx.artifacts.weights import seen_by

    vouched = seen_by(model.trained).apart_from if model.trained else None
    return vouched is not None and vouched == load_for_training(data, progress).fingerprint


def _candidate(model: Model, changes: Changes, *, fine_tuning: bool) -> Candidate:
    candidate = model.trained.candidate_to_retrain() if model.trained else model.need_candidate()
    if model.is_trial:
        candidate = candidate.for_full_training()
    if fine_tuning and model.spec_file:
        candidate = Candidate.read(model.spec_file, fine_tuning=True)
    elif fine_tuning and candidate.recipe == SHORT:
        candidate = candidate.model_copy(update={"recipe": FINETUNE})
    return candidate.changed(changes, FLAGS)


def _data(model: Model, given: str | Path | None) -> str:
    data = model.data if given is None else given
    if data is None:
        raise NasxError(f"Give the dataset with --data, or try --data {DEMO}.")
    return locate(data)


def _first_weights(request: TrainingRequest, progress: Progress) -> TrainedModel | None:
    """The model that `--init` names, unless the training is past its start."""
    if request.continued:
        return request.continued
    resumed = request.resumed
    is_past_start = resumed and (resumed.finished or (resumed.folder / CHECKPOINT).exists())
    if not request.init or is_past_start:
        return None
    trained = resolve(request.init).as_network("start from").with_coco_weights(progress).trained
    if not trained:
        raise NasxError(f"--init needs trained weights, and {request.init} has none.")
    return trained
