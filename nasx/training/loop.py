"""The training loop. On a CPU its result depends only on candidate, data, seed and threads."""

import math
import time
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nasx.common.errors import NasxError
from nasx.data.store import ImageStore
from nasx.metrics.coco import Scores, score
from nasx.metrics.detections import Detections
from nasx.models.detector import Deployed, Detector
from nasx.spec.candidate import Candidate
from nasx.training.anchors import fit_anchors
from nasx.training.augment import Objects, augment
from nasx.training.compute import Compute, upload
from nasx.training.detect import NotFinite, detect
from nasx.training.frames import Frames, Indices
from nasx.training.loss import detection_loss
from nasx.training.optimizer import Optimizer, rate_share
from nasx.training.ranks import ALONE, Ranks

_CHECK_STEPS = 100  # reading the loss waits for the device, so it is not done at every step


class OutOfTime(NasxError):
    pass


@dataclass
class Epoch:
    epoch: int  # from 1
    box_loss: float
    objectness_loss: float
    class_loss: float
    seconds: float
    ap: float | None = None
    ap50: float | None = None


class Trainer:
    def __init__(
        self,
        candidate: Candidate,
        train: ImageStore,
        val: ImageStore,
        seed: int,
        ranks: Ranks = ALONE,
    ) -> None:
        self.recipe, self.seed, self.ranks = candidate.recipe, seed, ranks
        assert self.recipe.epochs
        self.epochs = self.recipe.epochs
        self.train, self.val = (Frames(store, candidate.input_wh) for store in (train, val))
        self.steps_per_epoch = self.recipe.steps_per_epoch(len(self.train), ranks.count)
        self.steps = self.epochs * self.steps_per_epoch
        if self.recipe.fit_anchors and len(self.train.boxes_xyxy):
            candidate = candidate.changed({"head.anchors": fit_anchors(self.train.boxes_xyxy)})
        self.candidate = candidate
        self.compute = Compute.choose(candidate, self.steps)
        self.compute.prepare()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            self.model = Detector(candidate, len(train.split.category_ids))
        self.model.start_quiet(self.recipe.branch_scale)
        self.model.set_norm_momentum(self.recipe.batch_norm_momentum)
        self.model.to(self.compute.device, memory_format=self.compute.layout)  # type: ignore[call-overload]
        self.optimizer = Optimizer(self.model, self.recipe)
        shared = ranks.share(self.model)
        self._forward = torch.compile(shared) if self.compute.compiled else shared
        self.history: list[Epoch] = []

    def run_epoch(self, deadline: float = math.inf) -> Epoch:
        """`deadline` is on the clock of time.monotonic."""
        started, done = time.monotonic(), len(self.history)
        # Seeded by epoch, so that a resumed run draws what an unbroken one would.
        rng = np.random.default_rng([self.seed, done, self.ranks.own + 1])
        batches = self._batches(done)
        total = torch.zeros(3, device=self.compute.device)
        for i, (batch, pixels) in enumerate(zip(batches, self.train.images(batches), strict=True)):
            if time.monotonic() > deadline:
                raise OutOfTime("the time ran out")
            share = rate_share(done * len(batches) + i, self.steps, self.recipe.warmup)
            total += self.step(pixels, Objects(*self.train.objects(batch)), share, rng)
            if (i + 1) % _CHECK_STEPS == 0:
                self._finite(total)
        box, objectness, classes = (self._finite(total) / len(batches)).tolist()
        self.history.append(Epoch(done + 1, box, objectness, classes, time.monotonic() - started))
        return self.history[-1]

    def step(
        self, pixels: Tensor, objects: Objects, rate_share: float, rng: np.random.Generator
    ) -> Tensor:
        compute = self.compute
        pixels = upload(pixels.numpy(), compute.device)
        images, objects = augment(pixels, objects, self.recipe.augment, rng)
        with compute.autocast():
            logits = self._forward(images.contiguous(memory_format=compute.layout))
        losses = detection_loss(logits, objects, self.model.head, self.recipe)
        self.model.zero_grad()
        losses.sum().backward()
        self.optimizer.step(rate_share)
        return losses.detach()

    def validate(self) -> tuple[Scores, Detections]:
        """In float32, on the model as it would ship. The last epoch's record gets the figures."""
        detections = detect(Deployed(self.model), self.val, self.compute.device)
        scores = score(detections, self.val.split, fast=True)
        self.history[-1].ap, self.history[-1].ap50 = scores.ap, scores.ap50
        return scores, detections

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
