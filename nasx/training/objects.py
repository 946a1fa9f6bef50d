"""The labelled objects of a batch."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Objects(NamedTuple):
    """Each array has a row for each object. Boxes are in input pixels."""

    places: NDArray[np.int64]  # which image of the batch
    labels: NDArray[np.int64]
    boxes_xyxy: NDArray[np.float64]

    def where(self, keep: NDArray[np.bool_]) -> "Objects":
        return Objects(self.places[keep], self.labels[keep], self.boxes_xyxy[keep])

    def lent(self, lenders: NDArray[np.int64], to: NDArray[np.bool_]) -> "Objects":
        """For each image that `to` marks, the objects of its lender."""
        places, rows = np.nonzero((lenders[:, None] == self.places) & to[:, None])
        return Objects(places, self.labels[rows], self.boxes_xyxy[rows])
