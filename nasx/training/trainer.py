"""A training's steps and state. On a CPU they depend only on candidate, data, seed and threads."""

import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from nasx.data.images import Pixels
from nasx.data.letterbox import PAD
from nasx.data.store import ImageStore
from nasx.inference.detect import NotFinite, as_predicted, detect
from nasx.inference.frames import Frames, Indices
from nasx.metrics.coco import Scores, score
from nasx.metrics.detections import Detections
from nasx.metrics.thresholds import Judged
from nasx.models.detector import Deployed, Detector
from nasx.spec.candidate import Candidate
from nasx.spec.recipes import FINISHED_AP50, gentle
from nasx.training.anchors import fit_anchors
from nasx.training.augmentation.batch import augment
from nasx.training.average import Average
from nasx.training.hardware.compute import Compute
from nasx.training.hardware.distributed import ALONE, Ranks
from nasx.training.objects import Objects
from nasx.training.optimizer import Optimizer
from nasx.training.passes import Passes
from nasx.training.schedule import Schedule

_CHECK_STEPS = 100  # reading the loss waits for the device, so it is not done at every step
_FEWEST_FINISH_UPDATES = 100  # Batch norm's statistics take that long to catch up with the weights.


@dataclass
class Epoch:
    """One row of a training's history. It has scores only if the epoch was validated."""

    epoch: int  # from 1
    box_loss: float
    objectness_loss: float
    class_loss: float
    seconds: float
    ap: float | None = None
    ap50: float | None = None
    voc_ap50: float | None = None

    @property
    def figures(self) -> dict[str, float]:
        """Its losses, its seconds and the scores that it has."""
        return {k: v for k, v in asdict(self).items() if k != "epoch" and v is not None}


class Trainer:
    """Trains a network from random weights. `TrainingJob` makes one and gives it its start."""

    def __init__(
        self,
        candidate: Candidate,
        train: ImageStore,
        val: ImageStore,
        seed: int,
        ranks: Ranks = ALONE,
        *,
        mirror_changes_class: bool = False,
    ) -> None:
        recipe = self.recipe = candidate.recipe
        flip = recipe.augment.flip_chance(mirror_changes_class=mirror_changes_class)
        self.augmentation = recipe.augment.model_copy(update={"flip": flip})
        assert recipe.epochs
        self.epochs, self.seed, self.ranks = recipe.epochs, seed, ranks
        self.train, self.val = (Frames(store, candidate.input_wh) for store in (train, val))
        self.steps_per_epoch = recipe.steps_per_epoch(len(self.train), ranks.count)
        self.steps = self.epochs * self.steps_per_epoch
        head, boxes = candidate.head, self.train.boxes_xyxy
        if recipe.fit_anchors and head.has_anchors and len(boxes):
            candidate = candidate.with_anchors(fit_anchors(boxes, head.scales))
        self.candidate = candidate
        self.compute = Compute.choose(candidate, self.steps)
        self.compute.prepare()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            self.model = Detector(candidate, len(train.split.category_ids))
        self.model.start_quiet(recipe.branch_scale)
        self.model.set_norm_momentum(recipe.batch_norm_momentum)
        self.model.to(self.compute.device, memory_format=self.compute.layout)  # type: ignore[call-overload]
        self._frozen_norms = False
        self._freeze(recipe.frozen_stride or 0)
        self.optimizer = Optimizer(self.model, recipe)
        self.average = Average(self.model, recipe.ema) if recipe.ema or recipe.finish else None

        # An update never spans two epochs, so a checkpoint need not hold gradients.
        wanted = round(recipe.accumulate_to / (recipe.batch_size * ranks.count))
        self._accumulate = min(max(wanted, 1), self.steps_per_epoch)
        updates = self._updates_per_epoch = -(-self.steps_per_epoch // self._accumulate)
        phased = bool(self.model.pretrained())
        self._frozen_epochs = int(self.epochs * recipe.frozen_phase) * phased
        lengths = self.epochs, self._frozen_epochs, self.trunk_epochs
        self.schedule = Schedule(recipe, *(epochs * updates for epochs in lengths))
        self.passes = Passes(self.model, recipe, self.compute, ranks)
        self.history: list[Epoch] = []

    @property
    def shipped(self) -> Detector:
        return self.average.model if self.average else self.model

    @property
    def trunk_epochs(self) -> int:
        """The number of epochs before the finish, or 0 for a training without a trunk."""
        if not self.recipe.finish:
            return 0
        fewest = -(-_FEWEST_FINISH_UPDATES // self._updates_per_epoch)
        return max(self.epochs - max(round(self.epochs * self.recipe.finish), fewest), 0)

    def end_after(self, epochs: int) -> None:
        """Change the number of epochs. From here on, the rate is that of the new schedule."""
        self.epochs, self.steps = epochs, epochs * self.steps_per_epoch
        self.candidate = self.candidate.changed({"recipe.epochs": epochs or None})
        updates, in_trunk = (each * self._updates_per_epoch for each in (epochs, self.trunk_epochs))
        self.schedule = replace(self.schedule, updates=updates, trunk_updates=in_trunk)

    def suit_start(self, ap50: float) -> None:
        """Before the first step, adapt a trunk to what its start already scores on this data."""
        self.schedule = replace(self.schedule, start_ap50=ap50)
        if not (self.recipe.finish and self.recipe.adapt and ap50 >= FINISHED_AP50):
            return
        self._frozen_norms = True
        self._freeze(self._frozen_stride)
        self.augmentation = gentle(self.augmentation)

    def run_epoch(self) -> Epoch:
        for _ in self.epoch_steps():
            pass
        return self.history[-1]

    def epoch_steps(self) -> Iterator[None]:
        """One epoch, a step at a time. Time that the caller takes in between is not counted."""
        seconds, started, done = 0.0, time.monotonic(), len(self.history)
        # Seeded by epoch, so that a resumed run draws what an unbroken one would.
        rng = np.random.default_rng([self.seed, done, self.ranks.own + 1])
        batches = self._batches(done)
        total = torch.zeros(3, device=self.compute.device)
        for i, (batch, pixels) in enumerate(zip(batches, self.train.images(batches), strict=True)):
            total += self.step(batch, pixels, i, rng)
            if (i + 1) % _CHECK_STEPS == 0:
                self._finite(total)
            seconds += time.monotonic() - started
            yield
            started = time.monotonic()
        box, objectness, classes = (self._finite(total) / len(batches)).tolist()
        seconds += time.monotonic() - started
        self.history.append(Epoch(done + 1, box, objectness, classes, seconds))

    def step(self, batch: Indices, pixels: Tensor, number: int, rng: np.random.Generator) -> Tensor:
        """The `number`th batch of the present epoch, with its images from `train.images`."""
        recipe = self.recipe
        augmentation = self.augmentation
        done = (len(self.history) + number / self.steps_per_epoch) / self.epochs
        if recipe.finish:
            mosaic_is_over = len(self.history) >= self.trunk_epochs
        else:
            mosaic_is_over = done >= augmentation.mosaic_until
        if mosaic_is_over:
            augmentation = augmentation.model_copy(update={"mosaic": 0.0})
        objects, pads = Objects(*self.train.objects(batch)), self._repad(batch, pixels, rng)
        images, objects = augment(pixels, objects, augmentation, rng, self.compute.device, pads)
        images = images.contiguous(memory_format=self.compute.layout)
        if number % self._accumulate == 0:
            self.model.zero_grad()
        if self.candidate.custom_parts:
            # They may draw random numbers, as dropout does.
            torch.manual_seed(rng.integers(2**32))
        losses = self._backward(images.requires_grad_(bool(recipe.adversarial_gain)), objects, 1.0)
        if images.grad is not None:
            fooling = (images.detach() + recipe.adversarial_step * images.grad.sign()).clamp_(0, 1)
            self._backward(fooling, objects, recipe.adversarial_gain)
        if (number + 1) % self._accumulate == 0 or number + 1 == self.steps_per_epoch:
            update = len(self.history) * self._updates_per_epoch + number // self._accumulate
            # In float16, an update whose gradients overflowed is skipped.
            self.passes.scaler.step(self.optimizer, self.schedule.at(update))  # type: ignore[arg-type]
            self.passes.scaler.update()
            if self.average:
                self.average.update(update + 1)
        return losses

    def validate(self) -> tuple[Scores, Detections]:
        """In float32, on the model as it would ship. The last epoch's record gets the figures."""
        network = Deployed(self.shipped)
        detections = detect(network, self.val, self.compute.device, self.candidate.scoring_nms_iou)
        scores = score(detections, self.val.split)
        if self.history:
            last = self.history[-1]
            last.ap, last.ap50, last.voc_ap50 = scores.ap, scores.ap50, scores.voc_ap50
        return scores, detections

    def judge(self, detections: Detections) -> Judged:
        """The detections of `validate`, from which the model's threshold is chosen."""
        return as_predicted(detections, self.val.split, self.candidate.scoring_nms_iou)

    def _repad(self, batch: Indices, pixels: Tensor, rng: np.random.Generator) -> Pixels:
        """Draw each image's padding, paint it in, and return its grey level."""
        pads = np.full(len(batch), PAD, np.uint8)
        if self.augmentation.black_padding:
            pads[rng.random(len(batch)) < self.augmentation.black_padding] = 0
            for image, canvas, pad in zip(batch, pixels.numpy(), pads.tolist(), strict=True):
                self.train.letterbox.repad(image, canvas, pad)
        return pads

    def _backward(self, images: Tensor, objects: Objects, gain: float) -> Tensor:
        recipe = self.recipe
        stride = 32 if len(self.history) < self._frozen_epochs else recipe.frozen_stride or 0
        if stride != self._frozen_stride:
            self._freeze(stride)
            self.passes.restart()
        gain *= recipe.batch_size * self.ranks.count if recipe.sums_images else 1 / self._accumulate
        return self.passes.run(images, objects, gain)

    def _freeze(self, stride: int) -> None:
        self._frozen_stride = stride
        self.model.train().requires_grad_(True)
        for layer in self.model.pretrained(stride):
            layer.training = False
            for weight in layer.parameters(recurse=False):
                weight.requires_grad_(False)
        for layer in self.model.modules():
            if self._frozen_norms and isinstance(layer, nn.BatchNorm2d):
                layer.training = False

    def _batches(self, epoch: int) -> list[Indices]:
        """Full batches only: the last one is filled up from the first."""
        order = np.random.default_rng([self.seed, epoch]).permutation(len(self.train))
        shape = self.steps_per_epoch, self.ranks.count, self.recipe.batch_size
        return list(np.resize(order, shape)[:, self.ranks.own])

    def _finite(self, total: Tensor) -> Tensor:
        mean = self.ranks.mean(total.clone())
        if not mean.isfinite().all():
            raise NotFinite(
                f"The loss turned NaN in epoch {len(self.history) + 1}, so the training has no "
                f"score. Try a recipe.learning_rate below {self.recipe.learning_rate:g}."
            )
        return mean
