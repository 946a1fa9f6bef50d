"""The one way to set up a training, for a search's trials and for `nasx train` alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from torch import Tensor

from nasx.artifacts.trained import SEEN, model_files
from nasx.artifacts.weights import tensors_of
from nasx.common.progress import SILENT, Progress, count
from nasx.data.class_pairs import ClassPairs
from nasx.data.dataset import Dataset
from nasx.data.mirroring import changed_by_mirror
from nasx.data.seen import SeenImages
from nasx.data.store import DecodedFile, ImageStore
from nasx.inference.frames import as_input
from nasx.models.heads.base import Head
from nasx.models.inheriting.activations import Batch
from nasx.models.inheriting.inherit import Source, inherit
from nasx.spec.candidate import Candidate
from nasx.spec.provenance import provenance_as_json
from nasx.spec.recipes import FINETUNE
from nasx.training.checkpoint import restore_checkpoint
from nasx.training.hardware.compute import return_free_memory
from nasx.training.hardware.distributed import ALONE, Ranks
from nasx.training.losses.aligned import aligned_loss
from nasx.training.objects import Objects
from nasx.training.start import Start, needs_imagenet, parent_of, provenance_of, seen_before
from nasx.training.trainer import Trainer

_SAMPLE_IMAGES, _SAMPLE_BATCH = 64, 8
_SAMPLE_PIXELS = 64 * 256 * 256  # Larger inputs get fewer images, which bounds the memory.


@dataclass(frozen=True)
class TrainingJob:
    """All that decides a training's result, besides the thread count of a CPU."""

    candidate: Candidate  # with its input size and epochs settled
    start: Start
    dataset: Dataset
    seed: int
    antialias: bool = False  # The validation images are resized with antialiasing.

    def image_files(self) -> tuple[DecodedFile, DecodedFile]:
        """Those of the training split and of the validation split."""
        input_wh, augment = self.candidate.input_wh, self.candidate.recipe.augment
        return (
            DecodedFile.up_to(self.dataset.split("train"), max(input_wh), augment.antialias),
            DecodedFile.for_scoring(self.dataset.split("val"), input_wh, antialias=self.antialias),
        )

    def trainer(
        self, checkpoint: bytes | None = None, ranks: Ranks = ALONE, progress: Progress = SILENT
    ) -> Trainer:
        """A trainer at the start of this job, or where `checkpoint` left it."""
        train, val = self.image_files()
        trainer = Trainer(
            self.candidate,
            ImageStore(train, progress),
            ImageStore(val, progress),
            self.seed,
            ranks,
            mirror_changes_class=bool(changed_by_mirror(self.dataset.classes)),
        )
        if checkpoint is not None:
            restore_checkpoint(trainer, checkpoint)
            return trainer
        if needs_imagenet(self.start, self.candidate):
            trainer.model.backbone.load_imagenet()
        parent = parent_of(self.start, progress)
        if parent:
            classes = self.dataset.classes
            source = Source(
                str(parent.folder), parent.candidate, parent.classes, tensors_of(parent)
            )
            how = inherit(trainer.model, classes, source, list(_sample_batches(trainer)))
            return_free_memory()
            kept = ClassPairs.shared(classes, parent.classes).in_dataset
            progress.note(f"{how}, which knows {len(kept)} of the {count(len(classes), 'class')}.")
        trainer.shipped.load_state_dict(trainer.model.state_dict())
        return trainer

    def start_competes(self) -> bool:
        """Whether the start knows some of the classes, so that it may beat its own training."""
        parent = parent_of(self.start, SILENT)
        return bool(parent and ClassPairs.shared(self.dataset.classes, parent.classes).in_dataset)

    def description(self, trainer: Trainer, **facts: object) -> dict[str, bytes]:
        """The files that make a folder a trained model's, with these further `facts`."""
        dataset = self.dataset
        seen = SeenImages.of(dataset.split("train")).joined(seen_before(self.start))
        facts |= {
            "fingerprint": dataset.fingerprint,
            "aspect": dataset.aspect,
            "pixel_range": dataset.pixel_range,
            "near_copies": dataset.split("val").near_copies,
            "flip": trainer.augmentation.flip,
            "seed": self.seed,
            "weights_from": provenance_as_json(provenance_of(self.start, self.candidate)),
            "compute": trainer.compute.record(),
        }
        return {SEEN: seen.as_file()} | model_files(trainer.candidate, dataset.classes, **facts)


def _sample_batches(trainer: Trainer) -> Iterator[Batch]:
    """Some of the training images, from all over the split, as the network takes them."""
    frames = trainer.train
    width, height = trainer.candidate.input_wh
    wanted = min(max(_SAMPLE_PIXELS // (width * height), _SAMPLE_BATCH), _SAMPLE_IMAGES)
    chosen = np.unique(np.linspace(0, len(frames) - 1, wanted).astype(np.int64))
    batches = np.array_split(chosen, -(-len(chosen) // _SAMPLE_BATCH))
    for batch, pixels in zip(batches, frames.images(batches), strict=True):
        objects = Objects(*frames.objects(batch))
        yield as_input(pixels.to(trainer.compute.device)), partial(sample_loss, objects)


def sample_loss(objects: Objects, logits: list[Tensor], head: Head) -> Tensor:
    """The loss that tells which of a parent's channels matter. It suits every head."""
    return aligned_loss(logits, objects, head, FINETUNE).sum()
