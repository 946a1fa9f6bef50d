"""Recipe: how a model is trained. The defaults are tuned for short runs."""

from typing import Literal

from pydantic import Field

from nasx.spec.base import Settings


class Augmentation(Settings):
    flip: float = Field(default=0.5, ge=0, le=1)  # chance of a left-right flip
    vertical_flip: float = Field(default=0.0, ge=0, le=1)
    scale: float = Field(default=1.25, ge=1, le=4)  # zoom between 1 / scale and scale
    shift: float = Field(default=0.1, ge=0, le=0.5)  # as a share of each side
    colour: float = Field(default=0.1, ge=0, le=1)  # change of brightness and saturation


class Recipe(Settings):
    epochs: int | None = Field(default=None, ge=1)  # None follows from the dataset and the budget
    batch_size: int = Field(default=8, ge=2)  # attention fusion normalises over the batch
    optimizer: Literal["adamw", "muon"] = "muon"
    learning_rate: float = Field(default=0.02, gt=0)
    weight_decay: float = Field(default=0.02, ge=0)
    warmup: float = Field(default=0.1, ge=0, lt=1)  # share of the steps
    batch_norm_momentum: float = Field(default=0.1, gt=0, le=1)
    branch_scale: float = Field(default=0.1, gt=0)  # where side branches start
    fit_anchors: bool = True
    anchor_ratio: float = Field(
        default=4.0, gt=1, le=4
    )  # the head cannot stretch an anchor further
    box_gain: float = Field(default=0.05, ge=0)
    objectness_gain: float = Field(default=2.0, ge=0)  # at 640x640; scales with the input's area
    class_gain: float = Field(default=1.2, ge=0)  # at 80 classes; scales with their number
    augment: Augmentation = Augmentation()

    def steps_per_epoch(self, images: int, processes: int = 1) -> int:
        return -(-images // (self.batch_size * processes))

    def full_epochs(self, images: int) -> int:
        """For a model that is to ship: about 2,500 steps, within 50 to 300 epochs."""
        return min(max(round(2500 / self.steps_per_epoch(images)), 50), 300)
