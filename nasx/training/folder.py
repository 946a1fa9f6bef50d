"""A full training kept in a folder: best and last weights, history, and a checkpoint to resume."""

import logging
import math
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from nasx.artifacts.imported import ImportedModel
from nasx.artifacts.trained import BEST, CHECKPOINT, HISTORY, LAST, RECORD, TRUNK, TrainedModel
from nasx.artifacts.weights import seen_by
from nasx.common.callbacks import Callback
from nasx.common.errors import NasxError
from nasx.common.files import json_bytes, read_json, write_bytes
from nasx.common.progress import SILENT, Progress, count, duration
from nasx.data.loading import load_for_training
from nasx.data.mirroring import describe_flips
from nasx.data.seen import check_split_is_given, for_training_after
from nasx.data.summary import announce
from nasx.metrics.coco import score_without_near_copies
from nasx.metrics.detections import Detections
from nasx.models.torch_device import gpu_bytes, is_out_of_memory, training_device
from nasx.spec.batch import cpu_batch, gpu_batch
from nasx.spec.candidate import Candidate
from nasx.training.checkpoint import DamagedCheckpoint, checkpoint_bytes
from nasx.training.driver import Driver, EpochEnd, KeepBest, history_file, weights_file
from nasx.training.hardware.distributed import Ranks, joined_ranks
from nasx.training.job import TrainingJob
from nasx.training.requests import TrainingRequest, claimed_folder
from nasx.training.start import FromModel, as_child, usual_start
from nasx.training.trainer import Trainer

_log = logging.getLogger(__name__)

_VALIDATE_STEPS = 100  # at least, between two validations


def run_request(
    request: TrainingRequest,
    init: TrainedModel | None,
    progress: Progress,
    callbacks: Sequence[Callback],
) -> tuple[Path, Ranks]:
    """Train on this process, or together with the others that torchrun started.

    `init` is the model that the request names. A training with a checkpoint needs it no longer.
    Returns the folder that it trained in.
    """
    with joined_ranks(training_device()) as ranks:
        # Every rank has checked the folder before the first writes into it.
        ranks.wait()
        if not ranks.leads:
            progress = SILENT
        resumed = request.resumed
        if resumed and resumed.finished:
            progress.note(f"{request.folder} has finished already.")
            return request.folder, ranks
        if resumed and resumed.facts["processes"] != ranks.count:
            processes = count(resumed.facts["processes"], "process")
            raise NasxError(f"{request.folder} began on {processes}. Resume it on as many.")
        job = _job_for(request, init, ranks, progress)
        with claimed_folder(request) if ranks.leads else nullcontext() as claimed:
            folder = Path(ranks.from_leader(str(claimed)))
            try:
                _train_in_folder(job, request, folder, ranks, progress, callbacks)
            except (MemoryError, RuntimeError) as error:
                if not is_out_of_memory(error):
                    raise
                raise NasxError(
                    "The training ran out of memory. Close other programs, or give a smaller "
                    "--image-size or --batch-size."
                ) from error
    return folder, ranks


def _job_for(
    request: TrainingRequest, init: TrainedModel | None, ranks: Ranks, progress: Progress
) -> TrainingJob:
    dataset = load_for_training(request.data, progress)
    resumed = request.resumed
    data_is_unchanged = resumed and resumed.facts["fingerprint"] == dataset.fingerprint
    # A resumed training's own record holds all that its start had seen.
    earlier = resumed if resumed and request.init else init
    if earlier:
        seen = seen_by(earlier).vouched_for(dataset, request.unseen)
        check_split_is_given(dataset, seen, str(request.init))
        dataset = for_training_after(dataset, seen, str(request.init))
        init = ImportedModel.holding(init, seen) if init else None
    if resumed and resumed.facts["fingerprint"] != dataset.fingerprint:
        if data_is_unchanged:
            raise NasxError(
                f"{request.folder} began with validation images whose copies {request.init} may "
                "have trained on. Train anew, which leaves them out. If it has trained on none of "
                "this data, add --unseen."
            )
        raise NasxError(
            f"{request.data} is not the data that {request.folder} began on. Train anew, "
            "with --init."
        )
    candidate = request.candidate.shaped(dataset.aspect)
    is_new = not (resumed or request.continued)
    if init and is_new:
        candidate = as_child(candidate, init, dataset.classes)
    images = len(dataset.split("train"))
    if is_new:
        candidate = candidate.model_copy(update={"recipe": candidate.recipe.for_trunk()})
        candidate = _with_grown_batch(candidate, images, ranks)
    recipe = candidate.recipe
    epochs = recipe.epochs or recipe.full_epochs(images)
    candidate = candidate.changed({"recipe.epochs": epochs})
    announce(dataset, [candidate.image_size], progress)
    flips = describe_flips(dataset.classes, {recipe.augment.flip})
    if flips:
        progress.note(f"Augmentation: {flips}.")
    start = FromModel(init) if init else usual_start(candidate)
    # The epochs that a training of an earlier format has behind it were scored with antialiasing.
    antialias = bool(resumed and resumed.format < 4)
    return TrainingJob(candidate, start, dataset, request.seed, antialias)


def _with_grown_batch(candidate: Candidate, images: int, ranks: Ranks) -> Candidate:
    memory_bytes, own_images = gpu_bytes(training_device()), images // ranks.count
    if memory_bytes:
        return candidate.with_batch(gpu_batch(own_images, memory_bytes))
    # A CPU's time goes by the images and not by the steps, so a larger batch earns no more epochs.
    epochs = candidate.recipe.epochs or candidate.recipe.full_epochs(images)
    candidate = candidate.changed({"recipe.epochs": epochs})
    return candidate.with_batch(cpu_batch(own_images, math.prod(candidate.input_wh)))


def _train_in_folder(
    job: TrainingJob,
    request: TrainingRequest,
    folder: Path,
    ranks: Ranks,
    progress: Progress,
    callbacks: Sequence[Callback],
) -> None:
    """Run `job` to its end, from the folder's checkpoint or the trunk that it continues."""
    shorter = request.continued
    file = shorter.folder / TRUNK if shorter else folder / CHECKPOINT
    checkpoint = file.read_bytes() if file.exists() else None
    try:
        trainer = job.trainer(checkpoint, ranks, progress)
    except DamagedCheckpoint as error:
        raise NasxError(f"{file} is damaged. Delete it, and the training starts anew.") from error
    every = -(-_VALIDATE_STEPS // trainer.steps_per_epoch)
    keep = KeepBest(_best_ap(trainer, request)) if checkpoint else KeepBest()
    driver = Driver(trainer, keep, lambda epoch: (trainer.epochs - epoch) % every == 0)
    ranks.wait()
    if ranks.leads and (shorter or not checkpoint):
        _begin(job, request, driver, folder, progress)
    if not checkpoint:
        start_ap50 = driver.kept.scores.ap50 if driver.kept else 0.0
        trainer.suit_start(float(ranks.from_leader(str(start_ap50))))
    compute = trainer.compute.record()
    progress.note(
        f"Training at {job.candidate.image_size} for {count(trainer.epochs, 'epoch')} on "
        f"{compute['device']}, in {compute['precision']} with batches of "
        f"{job.candidate.recipe.batch_size}, into {folder}"
    )
    parts = trainer.passes.parts
    for end in filter(None, driver.steps()):
        if trainer.passes.parts > parts:
            parts = trainer.passes.parts
            progress.note(f"Memory ran out, so each batch now runs in {parts} parts.")
        if ranks.leads:
            _store(driver, end, folder, progress)
            for callback in callbacks:
                callback.on_epoch(str(folder), end.epoch.epoch, end.epoch.figures)
    if ranks.leads:
        (folder / CHECKPOINT).unlink(missing_ok=True)
    ranks.wait()


def _best_ap(trainer: Trainer, request: TrainingRequest) -> float:
    """The AP of the best weights so far, which later epochs must beat."""
    if request.continued:
        return float(request.continued.best_row()["ap"])
    start = request.resumed and request.resumed.facts.get("start_scores")
    scored = [epoch.ap for epoch in trainer.history if epoch.ap is not None]
    return float(max([start["ap"] if start else -1.0, *scored]))


def _begin(
    job: TrainingJob, request: TrainingRequest, driver: Driver, folder: Path, progress: Progress
) -> None:
    trainer, shorter = driver.trainer, request.continued
    facts: dict[str, object] = {"data": request.data, "init": request.init}
    # The empty history marks the folder as unfinished from its first moment.
    files = {HISTORY: json_bytes([])}
    if shorter:
        progress.note(f"It goes on from epoch {len(trainer.history)} of {shorter.folder}.")
        # The shorter training's model is its start, which competes as any start does.
        files[BEST] = shorter.weights_bytes()
        files[CHECKPOINT] = files[TRUNK] = checkpoint_bytes(trainer)
        facts |= {key: shorter.facts[key] for key in ("confidence", "ap_without_near_copies")}
        best = shorter.best_row()
        facts["start_scores"] = {"ap": best["ap"], "ap50": best["ap50"]}
    elif job.start_competes():
        scores, detections, files[BEST] = driver.keep_start()
        progress.note(f"Before training: AP {scores.ap:.3f}, AP50 {scores.ap50:.3f}")
        facts |= _facts_of_best(trainer, detections)
        facts["start_scores"] = {"ap": scores.ap, "ap50": scores.ap50}
    files |= job.description(trainer, processes=trainer.ranks.count, **facts)
    for name, data in files.items():
        write_bytes(folder / name, data)


def _store(driver: Driver, end: EpochEnd, folder: Path, progress: Progress) -> None:
    trainer, (epoch, scored) = driver.trainer, end
    _log.info("%s", epoch)
    line, left = f"Epoch {epoch.epoch} of {trainer.epochs}", trainer.epochs - epoch.epoch
    if scored:
        progress.note(f"{line}: AP {scored.scores.ap:.3f}, AP50 {scored.scores.ap50:.3f}")
    if scored and scored is driver.kept:
        write_bytes(folder / BEST, scored.weights)
        facts = read_json(folder / RECORD) | _facts_of_best(trainer, scored.detections)
        write_bytes(folder / RECORD, json_bytes(facts))
    progress.status(f"{line}, about {duration(left * epoch.seconds)} left")
    write_bytes(folder / LAST, scored.weights if scored else weights_file(trainer))
    write_bytes(folder / HISTORY, history_file(trainer))
    if not left:
        return
    checkpoint = checkpoint_bytes(trainer)
    if epoch.epoch == trainer.trunk_epochs:
        write_bytes(folder / TRUNK, checkpoint)
    write_bytes(folder / CHECKPOINT, checkpoint)


def _facts_of_best(trainer: Trainer, detections: Detections) -> dict[str, object]:
    """What the model's record says of its best weights, given their validation detections."""
    distinct = score_without_near_copies(detections, trainer.val.split)
    return {
        "confidence": trainer.judge(detections).best_confidence(),
        "ap_without_near_copies": distinct.ap if distinct else None,
    }
