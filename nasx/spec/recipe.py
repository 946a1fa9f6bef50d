"""Recipe: how a model is trained. The defaults are tuned for short runs."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator

from nasx.spec.base import Settings
from nasx.spec.custom import check_name

Share = Annotated[float, Field(ge=0, le=1)]
LOSSES = ["yolov5", "darknet", "aligned"]  # A head without anchors takes the last for any of them.
USUAL_FLIP = 0.5
SEARCH_FROZEN_STRIDE = 16
USUAL_FINISH = 0.2
FIRST_STEPS = 100  # Trained weights need about so many to find new classes, or to heal a change.
BRANCH_FINISH = 0.99  # A search's branch is all finish.


class Augmentation(Settings):
    """How training images are varied. docs/training.md explains each field."""

    # The chance of a left-right flip. None is USUAL_FLIP, or 0 where a mirror changes a class.
    flip: Share | None = None
    vertical_flip: Share = 0.0
    scale: float = Field(default=1.25, ge=1, le=4)  # the largest zoom
    # The smallest zoom. None is 1 / scale, and then the zoom is drawn on a log scale.
    shrink: float | None = Field(default=None, gt=0, le=1)
    shift: float = Field(default=0.1, ge=0, le=0.5)  # as a share of each side
    aspect: float = Field(default=0.0, ge=0, le=0.5)  # change of each side on its own
    rotation: float = Field(default=0.0, ge=0, le=180)  # degrees
    shear: float = Field(default=0.0, ge=0, le=30)  # degrees
    colour: Share = 0.1  # change of brightness
    saturation: Share | None = None  # None follows `colour`
    hue: float = Field(default=0.0, ge=0, le=0.5)  # as a share of the colour wheel
    contrast: Share = 0.0
    gamma: tuple[Annotated[float, Field(gt=0)], Annotated[float, Field(gt=0)]] = (1.0, 1.0)
    jpeg_quality: int = Field(default=100, ge=1, le=100)  # the lowest; 100 leaves images alone
    mosaic: Share = 0.0
    mosaic_until: Share = 1.0  # share of the run
    mixup: Share = 0.0
    cutmix: Share = 0.0
    # Pipelines differ in how they fit an image into the input, so a model learns both ways.
    black_padding: Share = 0.5  # the chance that it is black, and not grey
    antialias: Share = 0.5  # the share of the images that are shrunk with it

    def flip_chance(self, *, mirror_changes_class: bool = False) -> float:
        if self.flip is not None:
            return self.flip
        return 0.0 if mirror_changes_class else USUAL_FLIP


class Recipe(Settings):
    """How a model is trained. docs/training.md explains each field."""

    epochs: int | None = Field(default=None, ge=1)  # None follows from the dataset and the budget
    full_steps: int = Field(default=2500, ge=100)  # about, of a full training without `epochs`
    batch_size: int = Field(default=8, ge=2)  # attention fusion normalises over the batch
    # The batch grows where the memory allows. Setting `batch_size` turns that off.
    grow_batch: bool = True
    accumulate_to: int = Field(default=1, ge=1)  # images, about, for each update

    optimizer: Literal["adam", "adamw", "muon", "sgd"] = "muon"
    learning_rate: float = Field(default=0.02, gt=0)
    # A trunk takes Muon, and suits its start. Setting the optimiser or its rate turns that off.
    adapt: bool = True
    momentum: float = Field(default=0.9, gt=0, lt=1)
    weight_decay: float = Field(default=0.02, ge=0)
    schedule: Literal["linear", "cosine", "steps"] = "linear"
    # The share of the epochs in which the rate falls, after a trunk at a constant rate. With 0 it
    # falls throughout. None is USUAL_FINISH, or 0 for a study file's listed models.
    finish: float | None = Field(default=None, ge=0, lt=1)
    final_rate: Share = 0.0  # of the learning rate
    warmup: float = Field(default=0.1, ge=0, lt=1)  # share of the steps
    warmup_steps: int = Field(default=0, ge=0)  # updates, at least; but at most a third of all
    warmup_momentum: Share | None = None  # where SGD's momentum starts
    warmup_bias_rate: float = Field(default=0.0, ge=0)  # where the rate of biases starts
    ema: float = Field(default=0.0, ge=0, lt=1)  # decay of the averaged weights; 0 for the usual
    batch_norm_momentum: float = Field(default=0.1, gt=0, le=1)
    branch_scale: float = Field(default=0.1, gt=0)  # where side branches start

    # These four concern only weights that start from ImageNet.
    # Blocks down to this stride never train. None is SEARCH_FROZEN_STRIDE in a search, and else 0.
    frozen_stride: Literal[0, 2, 4, 8, 16, 32] | None = None
    pretrained_rate: Share = 0.05  # of the learning rate
    frozen_phase: float = Field(default=0.0, ge=0, lt=1)  # share of the epochs that none trains
    second_phase_rate: Share = 1.0  # of the learning rate, after a frozen phase

    loss: str = "yolov5"  # one of LOSSES, or a user's
    box_loss: Literal["ciou", "giou"] = "ciou"
    fit_anchors: bool = True
    anchor_ratio: float = Field(default=4.0, gt=1, le=4)  # YOLOv5's head stretches no further
    ignore_iou: Share = 0.5  # in Darknet's loss, a box this near to an object is no negative
    box_gain: float = Field(default=0.05, ge=0)
    objectness_gain: float = Field(default=2.0, ge=0)  # at 640x640; scales with the input's area
    class_gain: float = Field(default=1.2, ge=0)  # at 80 classes; scales with their number
    label_smoothing: Share = 0.0
    adversarial_gain: float = Field(default=0.0, ge=0)  # of the loss on images made to fool it
    adversarial_step: Share = 0.2  # how far each of their pixels moves
    nms_iou: float = Field(default=0.65, gt=0, le=1)  # when it is scored
    augment: Augmentation = Augmentation()

    @field_validator("loss")
    @classmethod
    def _known_loss(cls, name: str) -> str:
        return check_name("loss", name, LOSSES)

    @property
    def sums_images(self) -> bool:
        """YOLOv5's rates for SGD are for a sum over the images. The others are for a mean."""
        return (self.optimizer, self.loss) == ("sgd", "yolov5")

    def with_batch(self, batch_size: int | None) -> Self:
        """With this larger batch, if it may grow. The rate follows its square root, up to twice."""
        if not (self.grow_batch and batch_size and batch_size > self.batch_size):
            return self
        factor = 1 if self.sums_images else min((batch_size / self.batch_size) ** 0.5, 2)
        grown = {"batch_size": batch_size, "learning_rate": self.learning_rate * factor}
        return self.model_copy(update=grown | {"grow_batch": False})

    def steps_per_epoch(self, images: int, processes: int = 1) -> int:
        return -(-images // (self.batch_size * processes))

    def for_trunk(self) -> Self:
        """With a trunk, unless it has a schedule of its own."""
        finish = USUAL_FINISH if self.finish is None else self.finish
        optimizer = "muon" if finish and self.adapt else self.optimizer
        return self.model_copy(update={"finish": finish, "optimizer": optimizer})

    def full_epochs(self, images: int) -> int:
        """For a model that is to ship: `full_steps`, unless the dataset is large or tiny."""
        fewest, most = self.full_steps // 50, self.full_steps * 3 // 25
        return min(max(round(self.full_steps / self.steps_per_epoch(images)), fewest), most)
