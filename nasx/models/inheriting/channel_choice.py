"""Which of a parent's channels a narrower layer keeps, and which of them a child already has."""

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from nasx.models.blocks.attention import SelfAttention

NONE = -1  # in place of a parent's channel, for one that the parent lacks


def most_telling(outputs: Tensor, sensitivity: Tensor, count: int) -> Tensor:
    """The `count` channels from which the rest follow best, where that matters to the loss.

    `outputs` is [samples, channels]. `sensitivity` is the second moment of the loss's gradient,
    [channels, channels]. Each step takes the channel that explains the most of what is left.
    """
    width = outputs.shape[1]
    if count >= width:
        kept = torch.arange(count, device=outputs.device)
        return kept.where(kept < width, NONE)
    unexplained = outputs.T.cov()
    # The diagonal keeps a channel that no sampled object used from counting as worthless.
    floor = 0.01 * sensitivity.diagonal().mean() + 1e-20
    weights = sensitivity + floor * torch.eye(width, device=outputs.device)
    least_variance = 1e-6 * unexplained.diagonal().mean() + 1e-20
    chosen: list[int] = []
    for _ in range(count):
        variances = unexplained.diagonal().clamp(min=0) + least_variance
        gains = (unexplained * (weights @ unexplained)).sum(0) / variances
        gains[chosen] = -torch.inf
        best = int(gains.argmax())
        chosen.append(best)
        unexplained = unexplained - unexplained[:, best].outer(unexplained[best]) / variances[best]
    return torch.tensor(sorted(chosen), device=outputs.device)


def counterparts(own: Tensor, theirs: Tensor) -> tuple[Tensor, Tensor]:
    """For each of a child's channels, the parent's that it stands for, and their correlation.

    Both are [samples, channels], taken at the same cells. No parent's channel is given twice.
    """
    correlations = _standardised(own).T @ _standardised(theirs)
    rows, columns = map(torch.tensor, linear_sum_assignment(correlations.cpu(), maximize=True))
    found = torch.full((own.shape[1],), NONE, device=own.device)
    found[rows] = columns.to(own.device)
    likeness = correlations.gather(1, found.clamp(min=0)[:, None])[:, 0]
    return found, likeness.where(found != NONE, 0)


def same_heads(own: SelfAttention, theirs: SelfAttention) -> Tensor:
    """For each row of a child's queries, keys and values, the parent's in the same place."""
    rows: list[int] = []
    for head in range(own.heads):
        start = head * sum(theirs.widths)
        for width, their_width in zip(own.widths, theirs.widths, strict=True):
            shared = min(width, their_width) if head < theirs.heads else 0
            rows += [*range(start, start + shared), *[NONE] * (width - shared)]
            start += their_width
    return torch.tensor(rows, device=own.qkv.conv.weight.device)


def _standardised(samples: Tensor) -> Tensor:
    return torch.nn.functional.normalize(samples - samples.mean(0), dim=0)
