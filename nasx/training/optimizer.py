"""AdamW, with Muon (Jordan et al., 2024) for the small convolutions.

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

MUON_WEIGHTS = 40_000  # at most, in one matrix
_MOMENTUM = 0.9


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


def rate_share(step: int, steps: int, warmup: float) -> float:
    """Up in a straight line, then down in one."""
    done = (step + 0.5) / steps
    return done / warmup if done < warmup else (1 - done) / (1 - warmup)


class Optimizer:
    def __init__(self, model: Detector, recipe: Recipe) -> None:
        self._recipe = recipe
        # At a rate that suits Muon, AdamW unsettles the large matrices.
        self._matrix_rate = 0.2 if recipe.optimizer == "muon" else 1.0
        decayed, free = [], []
        by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for name, weight in model.named_parameters():
            if weight.ndim == 1 or name.startswith("head."):
                free.append(weight)
            elif (
                recipe.optimizer == "muon"
                and weight.shape[1] > 1
                and weight.numel() <= MUON_WEIGHTS
            ):
                by_shape[weight.shape].append(weight)
            else:
                decayed.append(weight)
        groups: list[dict[str, Any]] = [{"params": decayed}, {"params": free, "weight_decay": 0.0}]
        self._adamw = torch.optim.AdamW(
            groups, betas=(0.9, 0.99), weight_decay=recipe.weight_decay, fused=True
        )
        self._stacks = list(by_shape.values())
        self._momenta = [stack[0].new_zeros(len(stack), *stack[0].shape) for stack in self._stacks]

    @torch.no_grad()
    def step(self, share: float) -> None:
        rate = self._recipe.learning_rate * share
        matrices, others = self._adamw.param_groups
        matrices["lr"], others["lr"] = rate * self._matrix_rate, rate
        self._adamw.step()
        for weights, momentum in zip(self._stacks, self._momenta, strict=True):
            grads = torch.stack([w.grad for w in weights if w.grad is not None])
            momentum.lerp_(grads, 1 - _MOMENTUM)
            updates = orthogonalise(grads.lerp(momentum, _MOMENTUM).flatten(2))
            # This gives an update of about the size that AdamW's would have.
            size = 0.2 * max(updates.shape[1:]) ** 0.5
            torch._foreach_mul_(weights, 1 - rate * self._recipe.weight_decay)
            torch._foreach_add_(weights, updates.reshape_as(momentum).unbind(), alpha=-rate * size)

    def state(self) -> dict[str, Tensor]:
        tensors = {f"muon.{i}": momentum for i, momentum in enumerate(self._momenta)}
        for index, entry in self._adamw.state_dict()["state"].items():
            tensors |= {f"adamw.{index}.{name}": value for name, value in entry.items()}
        return tensors

    def restore(self, tensors: dict[str, Tensor]) -> None:
        for i, momentum in enumerate(self._momenta):
            momentum.copy_(tensors[f"muon.{i}"])
        weights = [weight for group in self._adamw.param_groups for weight in group["params"]]
        for index, weight in enumerate(weights):
            # The fused step needs the moments in the weights' own memory layout.
            self._adamw.state[weight] = {
                name: torch.empty_like(weight).copy_(tensors[f"adamw.{index}.{name}"])
                for name in ("exp_avg", "exp_avg_sq")
            } | {"step": tensors[f"adamw.{index}.step"].to(weight.device, copy=True)}
