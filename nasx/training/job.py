"""The one way to set up a training, for a search's trials and for `nasx train` alike."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from nasx.common.progress import SILENT, Progress, count
from nasx.data.dataset import Dataset
from nasx.data.mirroring import changed_by_mirror
from nasx.data.seen import SeenImages
from nasx.data.store import ImageStore
from nasx.spec.candidate import Candidate
from nasx.spec.provenance import provenance_as_json
from nasx.spec.trained import SEEN, model_files
from nasx.training.checkpoint import restore_checkpoint
from nasx.training.class_pairs import ClassPairs
from nasx.training.frames import as_input
from nasx.training.inheritance import copy_weights, restore_norms
from nasx.training.loop import Trainer
from nasx.training.ranks import ALONE, Ranks
from nasx.training.start import Start, needs_imagenet, parent_of, provenance_of, seen_before

_NORM_IMAGES, _NORM_BATCH = 64, 8


@dataclass(frozen=True)
class TrainingJob:
    """All that decides a training's result, besides the thread count of a CPU."""

    candidate: Candidate  # with its input size and epochs settled
    start: Start
    dataset: Dataset
    seed: int

    def trainer(
        self, checkpoint: bytes | None = None, ranks: Ranks = ALONE, progress: Progress = SILENT
    ) -> Trainer:
        """A trainer at the start of this job, or where `checkpoint` left it."""
        long_side = max(self.candidate.input_wh)
        train = ImageStore(self.dataset.split("train"), long_side, progress)
        val = ImageStore(self.dataset.split("val"), long_side, progress)
        trainer = Trainer(
            self.candidate,
            train,
            val,
            self.seed,
            ranks,
            mirror_changes_class=bool(changed_by_mirror(self.dataset.classes)),
        )
        if checkpoint is not None:
            restore_checkpoint(trainer, checkpoint)
            return trainer
        if needs_imagenet(self.start, self.candidate):
            trainer.model.load_imagenet()
        parent = parent_of(self.start, progress)
        if parent:
            share = copy_weights(trainer.model, self.dataset.classes, parent)
            restore_norms(trainer.model, _sample_batches(trainer))
            kept = ClassPairs.shared(self.dataset.classes, parent.classes).in_dataset
            progress.note(
                f"{share:.0%} of the weights come from {parent.folder}, which knows {len(kept)} of "
                f"the {count(len(self.dataset.classes), 'class')}."
            )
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


def _sample_batches(trainer: Trainer) -> Iterator[Tensor]:
    """Some of the training images, from all over the split, as the network takes them."""
    images = len(trainer.train)
    chosen = np.unique(np.linspace(0, images - 1, _NORM_IMAGES).astype(np.int64))
    batches = np.array_split(chosen, -(-len(chosen) // _NORM_BATCH))
    for pixels in trainer.train.images(batches):
        yield as_input(pixels.to(trainer.compute.device))
