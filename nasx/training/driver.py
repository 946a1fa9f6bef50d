"""The one loop over a training's epochs, for `nasx train` and a search's trials alike.

A caller says which epochs are scored and which weights to keep, and stores what it is handed.
"""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import NamedTuple, Protocol

from nasx.artifacts.weights import tensor_bytes
from nasx.common.files import json_bytes
from nasx.metrics.coco import Scores
from nasx.metrics.detections import Detections
from nasx.training.trainer import Epoch, Trainer

_SPARE_EPOCHS = 0.2  # that a training with a time limit leaves unused, in case the last is slow


class Scored(NamedTuple):
    """Weights as they would ship, and what they find in the validation split."""

    scores: Scores
    detections: Detections
    weights: bytes  # a safetensors file


class EpochEnd(NamedTuple):
    """`scored` is None for an epoch that was not validated."""

    epoch: Epoch
    scored: Scored | None


class Keep(Protocol):
    """The rule for which weights a training ends with."""

    def prefers(self, scores: Scores, kept: Scores | None, is_last: bool) -> bool:
        """Whether an epoch's weights replace those that are kept so far."""


@dataclass(frozen=True)
class KeepBest:
    """The weights with the best AP, the start's included."""

    earlier_ap: float = -1.0  # the best before a resumed training was stopped

    def prefers(self, scores: Scores, kept: Scores | None, is_last: bool) -> bool:
        return scores.ap > (kept.ap if kept else self.earlier_ap)


class KeepLast:
    """The last weights, so that no trial gains from a lucky epoch."""

    def prefers(self, scores: Scores, kept: Scores | None, is_last: bool) -> bool:
        return is_last


class Driver:
    """Takes a trainer through its epochs. The last is always scored."""

    def __init__(
        self, trainer: Trainer, keep: Keep, is_scored: Callable[[int], bool], end: float = math.inf
    ) -> None:
        """`is_scored` takes an epoch's number. By `end`, on time.monotonic, it must be done."""
        self.trainer, self._keep, self._is_scored, self._end = trainer, keep, is_scored, end
        self._most_epochs = trainer.epochs
        self.kept: Scored | None = None

    def keep_start(self) -> Scored:
        """Before the first step, let the weights that it starts from compete."""
        self.kept = _scored(self.trainer)
        return self.kept

    def steps(self) -> Iterator[EpochEnd | None]:
        """None after each step, so that the caller can pause, and then each epoch's end."""
        trainer = self.trainer
        while len(trainer.history) < trainer.epochs:
            yield from trainer.epoch_steps()
            epoch = trainer.history[-1]
            if self._end < math.inf:
                trainer.end_after(self._affordable_epochs())
            is_last, scored = epoch.epoch == trainer.epochs, None
            if trainer.ranks.leads and (is_last or self._is_scored(epoch.epoch)):
                started = time.monotonic()
                scored = _scored(trainer)
                epoch.seconds += time.monotonic() - started
                if self._keep.prefers(scored.scores, self.kept and self.kept.scores, is_last):
                    self.kept = scored
            yield EpochEnd(epoch, scored)

    def _affordable_epochs(self) -> int:
        """How many of its epochs fit in all, at the pace of the last few."""
        trainer = self.trainer
        epoch_s = fmean(epoch.seconds for epoch in trainer.history[-4:])
        # An image takes at most as long to validate as to train on.
        closing = len(trainer.val) / len(trainer.train) + _SPARE_EPOCHS
        more = max(int((self._end - time.monotonic()) / epoch_s - closing), 0)
        return min(len(trainer.history) + more, self._most_epochs)


def history_file(trainer: Trainer) -> bytes:
    """The content of history.json."""
    return json_bytes([asdict(epoch) for epoch in trainer.history])


def weights_file(trainer: Trainer) -> bytes:
    """The weights as they would ship now, as a safetensors file."""
    return tensor_bytes(trainer.shipped.state_dict())


def _scored(trainer: Trainer) -> Scored:
    return Scored(*trainer.validate(), weights_file(trainer))
