"""A batch's forward and backward passes, in as many parts as the memory demands."""

import gc
import logging

import torch
from torch import Tensor, nn

from nasx.common.errors import NasxError
from nasx.models.detector import Detector
from nasx.models.torch_device import is_out_of_memory
from nasx.spec.recipe import Recipe
from nasx.training.hardware.acceleration import accelerated
from nasx.training.hardware.compute import Acceleration, Compute
from nasx.training.hardware.distributed import Ranks
from nasx.training.hardware.gpu_share import check_share_is_free
from nasx.training.losses.choice import loss_for
from nasx.training.objects import Objects

_log = logging.getLogger(__name__)

_FEWEST_IMAGES = 2  # in a part, for its batch norms
_FIRST_SCALE = 1024.0  # torch's own starts so high that a short run would skip many of its steps.


class Passes:
    """Adds a batch's gradients to the model's. In float16 they are scaled, by `scaler`."""

    def __init__(self, model: Detector, recipe: Recipe, compute: Compute, ranks: Ranks) -> None:
        self._model, self._recipe, self._compute, self._ranks = model, recipe, compute, ranks
        self._loss = loss_for(recipe, model.head)
        is_scaled = compute.half is torch.float16
        self.scaler = torch.amp.GradScaler(compute.device.type, _FIRST_SCALE, enabled=is_scaled)
        self.parts = 1
        self.acceleration: Acceleration | None = None  # that is in use
        self._network: nn.Module | None = None

    def restart(self) -> None:
        """For when other weights are to train, since ranks and graphs fix those at the start."""
        self._network = None
        if self.acceleration:
            # A graph refers to itself, and holds its memory until it is collected.
            gc.collect()

    def run(self, images: Tensor, objects: Objects, gain: float) -> Tensor:
        """The three terms of the loss, without `gain`."""
        while True:
            try:
                return self._run_parts(images, objects, gain)
            except (MemoryError, RuntimeError) as error:
                if not is_out_of_memory(error):
                    raise
            # This is outside of the handler, whose traceback would hold on to the memory.
            self._halve(images)

    def state(self) -> dict[str, Tensor]:
        """What a checkpoint must hold of it."""
        state = {"parts": torch.tensor(self.parts)}
        if self.scaler.is_enabled():
            scaler = self.scaler.state_dict()
            state["loss_scale"] = torch.tensor([scaler["scale"], scaler["_growth_tracker"]])
        return state

    def restore(self, tensors: dict[str, Tensor]) -> None:
        self.parts = int(tensors.get("parts", 1))
        if self.scaler.is_enabled() and "loss_scale" in tensors:
            scale, good_steps = tensors["loss_scale"].tolist()
            stored = {"scale": scale, "_growth_tracker": int(good_steps)}
            self.scaler.load_state_dict(self.scaler.state_dict() | stored)

    def _run_parts(self, images: Tensor, objects: Objects, gain: float) -> Tensor:
        terms, first = [], 0
        for part in images.tensor_split(self.parts) if self.parts > 1 else [images]:
            own = objects.where((objects.places >= first) & (objects.places < first + len(part)))
            own = own._replace(places=own.places - first)
            first += len(part)
            logits = self._network_for(part)(part)
            losses = self._loss(logits, own, self._model.head, self._recipe)
            if getattr(losses, "shape", None) != (3,):
                raise NasxError(
                    f"The loss '{self._recipe.loss}' must give a tensor of three terms: the box, "
                    "the objectness and the classes."
                )
            if self.parts > 1:
                losses = losses * (len(part) / len(images))
            self.scaler.scale(losses.sum() * gain).backward()
            terms.append(losses.detach())
        return sum(terms[1:], terms[0])

    def _network_for(self, images: Tensor) -> nn.Module:
        if self._network is None:
            recipe = self._recipe
            # A graph writes each pass's gradients over the last one's, so it cannot add them up.
            accumulates = self.parts > 1 or recipe.accumulate_to > recipe.batch_size
            is_one_pass = not (accumulates or recipe.adversarial_gain or self._ranks.count > 1)
            wanted = [
                way for way in self._compute.accelerations if is_one_pass or way == "compiled"
            ]
            network, self.acceleration = accelerated(self._model, self._compute, images, wanted)
            self._network = self._ranks.share(network, may_idle=bool(self._model.spec.custom_parts))
        return self._network

    def _halve(self, images: Tensor) -> None:
        """The gradients so far are dropped, since the failed pass has added to some of them."""
        if self._ranks.count > 1:
            raise NasxError("The training ran out of memory. Give a smaller --batch-size.")
        self._model.zero_grad()
        images.grad = None
        self.restart()
        check_share_is_free(self._compute.device)
        if len(images) // (2 * self.parts) < _FEWEST_IMAGES:
            raise NasxError(
                f"The training ran out of memory, even with {-(-len(images) // self.parts)} images "
                "at a time. Use a smaller image size or model."
            )
        self.parts *= 2
        _log.warning("Out of memory: each batch now runs in %d parts", self.parts)
