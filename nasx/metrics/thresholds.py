"""Precision, recall and F1 by confidence threshold, at IoU 0.5."""

import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nasx.data.dataset import Split
from nasx.metrics.coco import coco_matches
from nasx.metrics.detections import Detections

USUAL_CONFIDENCE = 0.25  # for a model that has no threshold of its own


@dataclass(frozen=True)
class OperatingPoint:
    """What the detections with a score above `confidence` achieve."""

    confidence: float
    precision: float
    recall: float
    f1: float
    false_alarms_per_image: float


@dataclass(frozen=True)
class Judged:
    """Detections, the surest first, without those on crowds or difficult objects."""

    detections: Detections
    found: NDArray[np.int64]  # for each, its object's row in the split's boxes, or -1
    wanted: NDArray[np.int64]  # the rows of the objects that count
    split: Split

    @classmethod
    def of(cls, detections: Detections, split: Split) -> Self:
        matches = coco_matches(detections, split)
        order = np.argsort(-detections["score"], kind="stable")
        order = order[~matches.ignored[0, order]]
        found = matches.objects[0, order].astype(np.int64)
        return cls(detections[order], found, np.flatnonzero(matches.wanted), split)

    def above(self, confidence: float) -> Self:
        kept = self.detections["score"] > confidence
        return type(self)(self.detections[kept], self.found[kept], self.wanted, self.split)

    def of_class(self, label: int) -> Self:
        kept = self.detections["label"] == label
        wanted = self.wanted[self.split.boxes["label"][self.wanted] == label]
        return type(self)(self.detections[kept], self.found[kept], wanted, self.split)

    @property
    def missed(self) -> NDArray[np.int64]:
        return np.setdiff1d(self.wanted, self.found)

    @property
    def false_alarms(self) -> Detections:
        return self.detections[self.found < 0]

    def at(self, confidence: float) -> OperatingPoint:
        kept = self.above(confidence)
        shown, hits = len(kept.found), int((kept.found >= 0).sum())
        return OperatingPoint(
            confidence,
            precision=hits / max(shown, 1),
            recall=hits / max(len(self.wanted), 1),
            f1=2 * hits / max(shown + len(self.wanted), 1),
            false_alarms_per_image=(shown - hits) / len(self.split),
        )

    def curve(self) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
        """Each distinct score, falling, with the precision and the recall down to it."""
        scores = self.detections["score"]
        ends = np.flatnonzero(np.diff(scores, append=-np.inf))
        hits = np.cumsum(self.found >= 0)[ends]
        return scores[ends], hits / (ends + 1), hits / max(len(self.wanted), 1)

    def best_f1(self) -> OperatingPoint | None:
        """None if nothing is found at any threshold."""
        scores, precision, recall = self.curve()
        if not recall.any():
            return None
        f1 = 2 * precision * recall / (precision + recall).clip(min=1e-12)
        return self._down_to(scores, int(f1.argmax()))

    def best_confidence(self) -> float | None:
        """The threshold that a model ships with."""
        best = self.best_f1()
        return best.confidence if best else None

    def for_precision(self, least: float) -> OperatingPoint | None:
        """The threshold with the most recall at this precision, if any has it."""
        scores, precision, recall = self.curve()
        enough = precision >= least
        if not enough.any():
            return None
        return self._down_to(scores, int(np.where(enough, recall, -1).argmax()))

    def for_recall(self, least: float) -> OperatingPoint | None:
        """The threshold with the best precision at this recall, if any has it."""
        scores, precision, recall = self.curve()
        enough = recall >= least
        if not enough.any():
            return None
        return self._down_to(scores, int(np.where(enough, precision, -1).argmax()))

    def _down_to(self, scores: NDArray[np.float64], place: int) -> OperatingPoint:
        """Its confidence lies midway to the next score, so that rounding cannot change sides."""
        kept = float(scores[place])
        dropped = float(scores[place + 1]) if place + 1 < len(scores) else kept - abs(kept) / 10
        rounded = (round((kept + dropped) / 2, digits) for digits in range(3, 12))
        inside = (each for each in rounded if dropped < each < kept)
        return self.at(next(itertools.chain(inside, [dropped])))
