"""Whether a board's outputs are the host's, and what is wrong if they are not."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nasx.metrics.detections import Detections
from nasx.metrics.voc import claims

MOST_AP_LOSS = 0.01
LEAST_AGREEMENT = 0.9
_LEAST_CHANGE = 1e-3  # from image to image, as a share of the host's
_LEAST_LIKENESS = 0.5


def fault_in_outputs(host: NDArray[np.float32], board: NDArray[np.float32]) -> str | None:
    """Both are [images, 4 + classes, boxes], for images of which at least two differ."""
    if not np.isfinite(board).all():
        return "The board's output has NaN or infinite values, as after an overflow in FP16."
    host_change, board_change = (each[:, 4:] - each[:, 4:].mean(0) for each in (host, board))
    host_size, board_size = np.linalg.norm(host_change), np.linalg.norm(board_change)
    if board_size <= _LEAST_CHANGE * host_size:
        return "The board's scores are the same for every image: it ignored them, or is broken."
    if (host_change * board_change).sum() < _LEAST_LIKENESS * host_size * board_size:
        return "The board's scores do not follow the images: it ran on other input, or is broken."
    return None


@dataclass(frozen=True)
class Agreement:
    """Of the detections that either side would ship, how many the other side has too."""

    shared: int
    total: int

    @classmethod
    def of(cls, host: Detections, board: Detections, confidence: float) -> Self:
        """A score at the threshold can fall on either side of it, so half of it is enough there."""
        found = [
            claims(one[one["score"] > confidence], other[other["score"] > confidence / 2]) >= 0
            for one, other in ((host, board), (board, host))
        ]
        return cls(int(sum(each.sum() for each in found)), sum(map(len, found)))

    @property
    def share(self) -> float:
        return self.shared / self.total if self.total else 1.0


def fault_in_detections(agreement: Agreement, host_ap: float, board_ap: float) -> str | None:
    """None if they are as good as the host's."""
    if agreement.share < LEAST_AGREEMENT:
        return f"Only {agreement.share:.0%} of the detections are the same on the board."
    if host_ap - board_ap > MOST_AP_LOSS:
        return f"The board loses {host_ap - board_ap:.3f} AP against this machine."
    return None
