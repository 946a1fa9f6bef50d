"""The costs of several candidates, as arrays."""

from typing import NamedTuple

from nasx.surrogate.encoding import Floats


class Figures(NamedTuple):
    """Each array has an entry for each candidate that was asked about."""

    seconds: Floats  # to train
    latency_ms: Floats
    parameters: Floats
    macs: Floats
    depthwise: Floats  # 1 plus its share of the MACs
