"""Time as a sum over the kinds of operation, each at a rate fitted to the timings so far."""

from collections.abc import Hashable

import numpy as np
from scipy.optimize import nnls

from nasx.surrogate.encoding import Floats

# A CPU core's rates, in the order of operations.KINDS. Timings keep only their proportions.
INFERENCE_MS = np.array([4e-3, 1e-7, 5e-6, 1e-6, 1e-6, 3e-4, 2e-8, 2e-8, 2e-8, 1e-7, 8e-7])
TRAINING_S = np.array([5e-4, 4e-9, 2e-8, 8e-9, 2e-9, 1e-6, 3e-11, 3e-11, 3e-11, 2e-10, 3e-10])
_PULL = 0.05  # towards those proportions


class TimeModel:
    """Predicts a time from operation counts. It starts at the `prior` rates."""

    def __init__(self, prior: Floats) -> None:
        self._prior = self._rates = prior
        self._timings: dict[Hashable, Floats] = {}  # each: the prior's times over the real one

    def __len__(self) -> int:
        return len(self._timings)

    def observe(self, key: Hashable, counts: Floats, time: float, weight: float = 1.0) -> None:
        """A later timing with the same key replaces the earlier. Errors count in relative terms."""
        self._timings[key] = np.append(counts * self._prior / time, 1) * weight
        rows = np.array(list(self._timings.values()))
        shares, weights = rows[:, :-1], rows[:, -1]
        common = np.median(np.repeat(weights / shares.sum(1), np.ceil(10 * weights).astype(int)))
        pull = _PULL * np.eye(len(self._prior))
        scales = nnls(np.vstack([shares * common, pull]), np.append(weights, pull.diagonal()))[0]
        self._rates = self._prior * common * scales

    def time(self, counts: Floats) -> Floats:
        return np.asarray(counts @ self._rates)
