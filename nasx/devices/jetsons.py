"""The Jetsons that have published timings, and their rates for each kind of work.

Justin Davis timed them, for justincdavis/trtutils (commit 471d1e9, MIT): TensorRT in FP16, at batch
1 and without a CUDA graph. `benchmarks/latency_model.py` fits the rates to his 56 timings of YOLOv8
and YOLOX on each board, and prints the rows of this table.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nasx.surrogate.encoding import Floats
from nasx.surrogate.time_model import TimePrior
from nasx.surrogate.work import by_kind

SOURCE = "Justin Davis's timings of YOLOv8 and YOLOX (justincdavis/trtutils)"
# The kinds of work that those networks have enough of.
FITTED = (
    *("layers", "weights", "pixels", "values"),
    *("pointwise MACs", "spatial MACs", "depthwise MACs"),
)


@dataclass(frozen=True)
class Jetson:
    """One kind of board."""

    name: str  # as a board's model has it
    memory_gb: int | None
    jetpack: str
    error: float  # the mean, on a network that the rates were not fitted to
    fitted_ms: tuple[float, ...]  # for each of FITTED

    @property
    def title(self) -> str:
        return f"Jetson {self.name}" + (f" {self.memory_gb}GB" if self.memory_gb else "")

    @property
    def rates(self) -> Floats:
        return all_rates(self.fitted_ms)


JETSONS = {
    "orin-nano": Jetson(
        "Orin Nano", 8, "5", 0.07, (0.0201, 5.62e-8, 8.58e-6, 1.79e-8, 2.22e-10, 3.83e-10, 1.02e-8)
    ),
    "xavier-nx": Jetson(
        "Xavier NX", None, "5", 0.06, (0.02, 7.05e-8, 8.44e-6, 4.34e-8, 3.93e-10, 5.28e-10, 1.25e-8)
    ),
    "agx-orin": Jetson(
        "AGX Orin", 64, "6", 0.07, (0.0101, 2.22e-8, 2.23e-6, 5.51e-9, 6.52e-11, 8.89e-11, 2.22e-9)
    ),
}


def all_rates(fitted_ms: Sequence[float]) -> Floats:
    """By kind. A ragged convolution is taken to cost what the dearer regular one does."""
    rates = dict(zip(FITTED, fitted_ms, strict=True))
    rates["ragged MACs"] = rates["spatial MACs"]
    rates["ragged depthwise MACs"] = rates["depthwise MACs"]
    return by_kind(rates)


def prior_from(boards: Sequence[Floats]) -> TimePrior:
    """For a Jetson of another kind than those with these rates."""
    return TimePrior(
        rates=np.prod(boards, 0) ** (1 / len(boards)),
        rate_deviation=0.4,
        network_deviation=0.07,
        timing_deviation=0.03,
        # A larger GPU has more cores for the arithmetic, but still starts one layer at a time.
        fixed_exponent=0.5,
    )


def prior_for(model: str) -> TimePrior:
    """For the board with this model name."""
    prior = prior_from([jetson.rates for jetson in JETSONS.values()])
    known = next((jetson for jetson in JETSONS.values() if jetson.name in model), None)
    # The power mode alone can halve a known board's speed.
    return replace(prior, rates=known.rates, speed_deviation=0.35) if known else prior
