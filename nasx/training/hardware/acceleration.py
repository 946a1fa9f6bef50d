"""Faster ways to run a network's passes. Each is rehearsed first, and dropped if it fails."""

import gc
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import cast

import torch
from torch import Tensor, nn

from nasx.models.detector import Detector
from nasx.training.hardware.compute import Acceleration, Compute

_log = logging.getLogger(__name__)

_TOLERANCE = 0.05  # of the logits' size, which leaves room for half precision

# A graph is captured on a stream of its own, and keeps the nodes that add up the gradients there.
# torch synchronises the two streams, but warns of it in a paragraph that no user can act on.
warnings.filterwarnings("ignore", "The AccumulateGrad node's stream does not match")


class _Mixed(nn.Module):
    """A detector in its training's precision. A capture changes this wrapper, not the detector."""

    def __init__(self, detector: Detector, compute: Compute) -> None:
        super().__init__()
        self.detector, self._compute = detector, compute

    def forward(self, images: Tensor) -> list[Tensor]:
        with self._compute.autocast():
            logits: list[Tensor] = self.detector(images)
        return logits


def accelerated(
    detector: Detector, compute: Compute, images: Tensor, wanted: Sequence[Acceleration]
) -> tuple[nn.Module, Acceleration | None]:
    """The network for batches like `images`, by the first of the wanted ways that works."""
    for acceleration in wanted:
        # A graph that is freed during the next capture would break that capture.
        gc.collect()
        try:
            with _statistics_kept(detector):
                return _rehearsed(detector, compute, images, acceleration), acceleration
        except Exception as error:
            # A missing C compiler, an old card and a failed capture each have their own class.
            _log.warning("Training goes on without the acceleration '%s': %s", acceleration, error)
    if wanted:
        gc.collect()
    return _Mixed(detector, compute), None


def _rehearsed(
    detector: Detector, compute: Compute, images: Tensor, acceleration: Acceleration
) -> nn.Module:
    network: nn.Module = _Mixed(detector, compute)
    with torch.no_grad():
        expected = _joined(network(images))
    if acceleration == "compiled":
        network = cast(nn.Module, torch.compile(network))
    else:
        blank = (torch.zeros_like(images),)
        # After a failed capture torch stays on the capture's stream, until this block ends.
        with torch.cuda.stream(torch.cuda.current_stream()):
            graphed = torch.cuda.make_graphed_callables(network, blank, allow_unused_input=True)
        network = cast(nn.Module, graphed)
    found = _joined(network(images))
    # The compiler builds the backward pass only when that first runs.
    weights = [weight for weight in detector.parameters() if weight.requires_grad]
    torch.autograd.grad(found.mean(), weights, allow_unused=True)
    if not (found - expected).norm() <= _TOLERANCE * expected.norm():
        raise RuntimeError("its output differs from the plain network's")
    return network


def _joined(logits: list[Tensor]) -> Tensor:
    return torch.cat([each.float().flatten() for each in logits])


@contextmanager
def _statistics_kept(detector: Detector) -> Iterator[None]:
    """A rehearsal must leave no trace in the batch norms."""
    before = [buffer.clone() for buffer in detector.buffers()]
    try:
        yield
    finally:
        for buffer, values in zip(detector.buffers(), before, strict=True):
            buffer.copy_(values)
