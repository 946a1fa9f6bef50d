"""The one way to set up a training, for a search's trials and for `nasx train` alike."""

from dataclasses import dataclass

from nasx.common.progress import SILENT, Progress
from nasx.data.dataset import Dataset
from nasx.data.mirroring import changed_by_mirror
from nasx.data.seen import SeenImages
from nasx.data.store import ImageStore
from nasx.spec.candidate import Candidate
from nasx.spec.trained import SEEN, model_files
from nasx.training.checkpoint import restore_checkpoint
from nasx.training.loop import Trainer
from nasx.training.ranks import ALONE, Ranks
from nasx.training.start import FromModel, Start, load_start, seen_before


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
        share = load_start(self.start, trainer.model, self.dataset.classes)
        trainer.shipped.load_state_dict(trainer.model.state_dict())
        if isinstance(self.start, FromModel):
            progress.note(f"{share:.0%} of the weights come from {self.start.model.folder}.")
        return trainer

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
            "compute": trainer.compute.record(),
        }
        return {SEEN: seen.as_file()} | model_files(trainer.candidate, dataset.classes, **facts)
