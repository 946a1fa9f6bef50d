"""Recipe: how a model is trained. The defaults are tuned for short runs."""

from typing import Literal

from pydantic import Field

from nasx.spec.base import Settings


class Augmentation(Settings):
    flip: float = Field(0.5, ge=0, le=1)  # chance of a left-right flip
    vertical_flip: float = Field(0.0, ge=0, le=1)
    scale: float = Field(1.25, ge=1, le=4)  # zoom between 1 / scale and scale
    shift: float = Field(0.1, ge=0, le=0.5)  # as a share of each side
    colour: float = Field(0.1, ge=0, le=1)  # change of brightness and saturation


class Recipe(Settings):
    epochs: int | None = Field(None, ge=1)  # None follows from the dataset and the budget
    batch_size: int = Field(8, ge=2)  # attention fusion normalises over the batch
    optimizer: Literal["adamw", "muon"] = "adamw"
    learning_rate: float = Field(0.005, gt=0)
    weight_decay: float = Field(0.02, ge=0)
    warmup: float = Field(0.1, ge=0, lt=1)  # share of the steps
    batch_norm_momentum: float = Field(0.1, gt=0, le=1)
    fit_anchors: bool = True
    anchor_ratio: float = Field(4.0, gt=1, le=4)  # the head cannot stretch an anchor further
    box_gain: float = Field(0.05, ge=0)
    objectness_gain: float = Field(0.25, ge=0)
    class_gain: float = Field(0.05, ge=0)
    augment: Augmentation = Augmentation()
