"""The optimisers. The default is AdamW, with Muon (Jordan et al., 2024) for small convolutions.

Muon makes each update orthogonal, which about halves the steps that a short run needs. That takes
time in the cube of a matrix's side, so the large matrices stay with AdamW. torch's own Muon takes
no convolutions and works in bfloat16, which most CPUs only emulate.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from nasx.models.detector import Detector
from nasx.spec.recipe import Recipe
from nasx.training.schedule import Pace

MUON_WEIGHTS = 40_000  # at most, in one matrix


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push the singular values of [count, rows, columns] towards 1, by Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    x: Tensor = matrices / (torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(3):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x


class Optimizer:
    """The recipe's optimiser, with each weight in the group that suits it."""

    def __init__(self, model: Detector, recipe: Recipe) -> None:
        self._recipe = recipe
        muon = recipe.optimizer == "muon"
        pretrained = {id(w) for layer in model.pretrained() for w in layer.parameters(False)}
        outputs = {id(layer.weight) for layer in model.head.output_layers()}
        kinds: dict[tuple[bool, str], list[Tensor]] = defaultdict(list)
        stacks: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for name, weight in model.named_parameters():
            old = id(weight) in pretrained
            if not weight.requires_grad:
                continue
            if recipe.warmup_bias_rate and name.endswith(".bias"):
                kinds[old, "bias"].append(weight)
            elif weight.ndim == 1 or (id(weight) in outputs and recipe.optimizer != "sgd"):
                kinds[old, "free"].append(weight)
            elif muon and not old and weight.shape[1] > 1 and weight.numel() <= MUON_WEIGHTS:
                stacks[weight.shape].append(weight)
            else:
                kinds[old, "decayed"].append(weight)
        groups: list[dict[str, Any]] = [
            {
                "params": weights,
                "weight_decay": recipe.weight_decay * (kind == "decayed"),
                # At a rate that suits Muon, AdamW unsettles the large matrices.
                "scale": (0.2 if muon and kind == "decayed" else 1.0)
                * (recipe.pretrained_rate if old else 1.0),
                "start": recipe.warmup_bias_rate * (kind == "bias"),
            }
            for (old, kind), weights in sorted(kinds.items())
        ]
        self._stock = _stock(groups, recipe)
        self._weights = [weight for group in groups for weight in group["params"]]
        self._stacks = list(stacks.values())
        self._momenta = [s[0].new_zeros(len(s), *s[0].shape) for s in self._stacks]

    @property
    def param_groups(self) -> list[dict[str, list[Tensor]]]:
        """All its weights, in the form in which torch's loss scaler looks for them."""
        return [{"params": weights} for weights in (self._weights, *self._stacks)]

    @torch.no_grad()
    def step(self, pace: Pace) -> None:
        recipe = self._recipe
        rate = recipe.learning_rate * pace.share
        for group in self._stock.param_groups:
            group["lr"] = rate * group["scale"] + (1 - pace.warm) * group["start"]
            if "momentum" in group and (first := recipe.warmup_momentum) is not None:
                group["momentum"] = first + pace.warm * (recipe.momentum - first)
        self._stock.step()
        for weights, momentum in zip(self._stacks, self._momenta, strict=True):
            # A user's part may have layers that feed nothing.
            grads = torch.stack(
                [torch.zeros_like(w) if w.grad is None else w.grad for w in weights]
            )
            momentum.lerp_(grads, 1 - recipe.momentum)
            updates = orthogonalise(grads.lerp(momentum, recipe.momentum).flatten(2))
            # This gives an update of about the size that AdamW's would have.
            size = 0.2 * max(updates.shape[1:]) ** 0.5
            torch._foreach_mul_(weights, 1 - rate * recipe.weight_decay)
            torch._foreach_add_(weights, updates.reshape_as(momentum).unbind(), alpha=-rate * size)

    def state(self) -> dict[str, Tensor]:
        tensors = {f"muon.{i}": momentum for i, momentum in enumerate(self._momenta)}
        for index, entry in self._stock.state_dict()["state"].items():
            tensors |= {f"{self._prefix}.{index}.{name}": value for name, value in entry.items()}
        return tensors

    def restore(self, tensors: dict[str, Tensor]) -> None:
        for key, value in tensors.items():
            prefix, _, rest = key.partition(".")
            if prefix == "muon":
                self._momenta[int(rest)].copy_(value)
            elif prefix == self._prefix:
                index, name = rest.split(".")
                weight = self._weights[int(index)]
                # The fused step needs the moments in the weights' own memory layout.
                self._stock.state[weight][name] = (
                    value.to(weight.device, copy=True)
                    if name == "step"
                    else torch.empty_like(weight).copy_(value)
                )

    @property
    def _prefix(self) -> str:
        return type(self._stock).__name__.lower()


def _stock(groups: list[dict[str, Any]], recipe: Recipe) -> torch.optim.Optimizer:
    if recipe.optimizer == "sgd":
        return torch.optim.SGD(groups, momentum=recipe.momentum, nesterov=True)
    if recipe.optimizer == "adam":
        return torch.optim.Adam(groups, betas=(recipe.momentum, 0.999), fused=True)
    return torch.optim.AdamW(groups, betas=(recipe.momentum, 0.99), fused=True)
