"""The costs of several candidates, as arrays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nasx.surrogate.encoding import Floats


class Figures(NamedTuple):
    """Each array has an entry for each candidate that was asked about."""

    seconds: Floats  # of its first training
    step_s: Floats
    latency_ms: Floats
    latency_doubt: Floats  # the deviation of its logarithm
    parameters: Floats
    macs: Floats
    depthwise: Floats  # 1 plus its share of the MACs

    def within(self, most_parameters: int | None, most_macs: int | None) -> NDArray[np.bool_]:
        """Which of the candidates are small enough."""
        few_parameters = self.parameters <= (most_parameters or np.inf)
        return few_parameters & (self.macs <= (most_macs or np.inf))

    def overshoot(self, limit_ms: float) -> Floats:
        """By how many deviations each is expected to be slower than the limit."""
        return np.asarray(np.log(self.latency_ms / limit_ms) / self.latency_doubt)
