"""A full training kept in a folder: best and last weights, history, and a checkpoint to resume."""

import logging
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path

from nasx.artifacts.imported import ImportedModel
from nasx.artifacts.trained import BEST, CHECKPOINT, HISTORY, LAST, RECORD, TrainedModel
from nasx.artifacts.weights import seen_by, tensor_bytes
from nasx.common.errors import NasxError
from nasx.common.files import json_bytes, read_json, write_bytes
from nasx.common.gpus import gpu_batch
from nasx.common.progress import SILENT, Progress, count, duration
from nasx.data.loading import load_for_training
from nasx.data.mirroring import describe_flips
from nasx.data.seen import check_split_is_given, for_training_after
from nasx.data.summary import announce
from nasx.metrics.coco import score_without_near_copies
from nasx.metrics.detections import Detections
from nasx.models.torch_device import gpu_bytes, is_out_of_memory, training_device
from nasx.training.checkpoint import DamagedCheckpoint, checkpoint_bytes
from nasx.training.hardware.distributed import Ranks, joined_ranks
from nasx.training.job import TrainingJob
from nasx.training.requests import TrainingRequest, claimed_folder
from nasx.training.start import FromModel, as_child, usual_start
from nasx.training.trainer import Trainer

_log = logging.getLogger(__name__)

_VALIDATE_STEPS = 100  # at least, between two validations


def run_request(
    request: TrainingRequest, init: TrainedModel | None, progress: Progress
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
        facts = {"data": request.data, "init": request.init}
        with claimed_folder(request) if ranks.leads else nullcontext() as claimed:
            folder = Path(ranks.from_leader(str(claimed)))
            try:
                _train_in_folder(job, folder, ranks, progress, **facts)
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
    if init and not resumed:
        candidate = as_child(candidate, init, dataset.classes)
    images = len(dataset.split("train"))
    if not resumed:
        candidate = candidate.with_batch(
            gpu_batch(images // ranks.count, gpu_bytes(training_device()))
        )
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


def _train_in_folder(
    job: TrainingJob, folder: Path, ranks: Ranks, progress: Progress, **facts: object
) -> None:
    """Run `job` to its end, from the folder's checkpoint if it has one.

    `facts` go into the model's record.
    """
    file = folder / CHECKPOINT
    checkpoint = file.read_bytes() if file.exists() else None
    try:
        trainer = job.trainer(checkpoint, ranks, progress)
    except DamagedCheckpoint as error:
        raise NasxError(f"{file} is damaged. Delete it, and --resume starts anew.") from error
    ranks.wait()
    if ranks.leads and checkpoint is None:
        # The empty history marks the folder as unfinished from its first moment.
        files = {HISTORY: history_file(trainer)}
        if job.start_competes():
            scores, detections = trainer.validate()
            facts |= _facts_of_best(trainer, detections)
            progress.note(f"Before training: AP {scores.ap:.3f}, AP50 {scores.ap50:.3f}")
            files[BEST] = weights_file(trainer)
            facts["start_scores"] = {"ap": scores.ap, "ap50": scores.ap50}
        files |= job.description(trainer, processes=ranks.count, **facts)
        for name, data in files.items():
            write_bytes(folder / name, data)
    compute = trainer.compute.record()
    progress.note(
        f"Training at {job.candidate.image_size} for {count(trainer.epochs, 'epoch')} on "
        f"{compute['device']}, in {compute['precision']} with batches of "
        f"{job.candidate.recipe.batch_size}, into {folder}"
    )
    _run_epochs(trainer, folder, progress)


def _facts_of_best(trainer: Trainer, detections: Detections) -> dict[str, object]:
    """What the model's record says of its best weights, given their validation detections."""
    distinct = score_without_near_copies(detections, trainer.val.split)
    return {
        "confidence": trainer.judge(detections).best_confidence(),
        "ap_without_near_copies": distinct.ap if distinct else None,
    }


def history_file(trainer: Trainer) -> bytes:
    """The content of history.json."""
    return json_bytes([asdict(epoch) for epoch in trainer.history])


def weights_file(trainer: Trainer) -> bytes:
    """The weights as they would ship now, as a safetensors file."""
    return tensor_bytes(trainer.shipped.state_dict())


def _run_epochs(trainer: Trainer, folder: Path, progress: Progress) -> None:
    every = -(-_VALIDATE_STEPS // trainer.steps_per_epoch)
    start_scores = (
        TrainedModel.read(folder).facts.get("start_scores") if trainer.ranks.leads else None
    )
    start_ap = start_scores["ap"] if start_scores else -1.0
    while len(trainer.history) < trainer.epochs:
        best = max([start_ap, *(epoch.ap for epoch in trainer.history if epoch.ap is not None)])
        parts = trainer.passes.parts
        epoch = trainer.run_epoch()
        if trainer.passes.parts > parts:
            progress.note(
                f"Memory ran out, so each batch now runs in {trainer.passes.parts} parts."
            )
        if not trainer.ranks.leads:
            continue
        _log.info("%s", epoch)
        left = trainer.epochs - epoch.epoch
        line = f"Epoch {epoch.epoch} of {trainer.epochs}"
        if left % every == 0:
            scores, detections = trainer.validate()
            progress.note(f"{line}: AP {scores.ap:.3f}, AP50 {scores.ap50:.3f}")
            if scores.ap > best:
                write_bytes(folder / BEST, weights_file(trainer))
                facts = read_json(folder / RECORD) | _facts_of_best(trainer, detections)
                write_bytes(folder / RECORD, json_bytes(facts))
        progress.status(f"{line}, about {duration(left * epoch.seconds)} left")
        write_bytes(folder / LAST, weights_file(trainer))
        write_bytes(folder / HISTORY, history_file(trainer))
        if left:
            write_bytes(folder / CHECKPOINT, checkpoint_bytes(trainer))
    if trainer.ranks.leads:
        (folder / CHECKPOINT).unlink(missing_ok=True)
    trainer.ranks.wait()
