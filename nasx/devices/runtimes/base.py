"""What a runtime is to nasx: commands for the agent, and a reading of what they gave."""

import statistics
from dataclasses import dataclass, field
from typing import Any, Protocol

from nasx.common.errors import NasxError
from nasx.devices.records import Measurement

NOISY = 0.10  # spread, as a share of the median
SCRIPT = "frame_script.py"  # It is sent along with real images.
Outcome = dict[str, Any]  # of one step, as the agent returns it


@dataclass(frozen=True)
class Step:
    """One command for the agent to run."""

    name: str
    phase: str  # shown while it runs
    argv: list[str]
    timeout_s: int = 1800
    collect: list[str] = field(default_factory=list)  # files to send back
    watch: bool = False  # sample power, temperature and memory
    once: bool = False  # not run again when the timing is repeated


@dataclass(frozen=True)
class Timing:
    """A measurement that still lacks its power and temperature."""

    measurement: Measurement
    window: tuple[float, float]  # of the timed runs, on the board's clock
    period_ms: float  # from one inference to the next


class Runtime(Protocol):
    """A way of running ONNX files on a device."""

    alternates: bool  # It can time several models in turns, in one job.

    def files(self) -> dict[str, bytes]:
        """What its steps need on the board besides the models."""

    def steps(self, models: list[str], layers: bool) -> list[Step]:
        """The step called "time" is the one that telemetry is taken from."""

    def image_steps(self, model: str, input_name: str, inputs: list[str]) -> list[Step]:
        """Steps to follow `steps`. For each input file NAME, they collect NAME.json."""

    def read(self, outcomes: dict[str, Outcome]) -> list[Timing]:
        """One timing a model, or an error with the cause and the remedy."""


def log_of(outcome: Outcome) -> str:
    """All that a step printed."""
    return "\n".join(line for _, line in outcome["lines"])


def time_of(outcome: Outcome, words: str) -> float:
    """When these words were printed; NaN, which no window contains, if they were not."""
    return next((float(at) for at, line in outcome["lines"] if words in line), float("nan"))


def spread(times_ms: list[float]) -> float | None:
    """The interquartile range as a share of the median. None for too few runs."""
    if len(times_ms) < 4:
        return None
    low, median, high = statistics.quantiles(times_ms)
    return (high - low) / median


def raise_if_ended_early(outcome: Outcome, program: str) -> None:
    """Explain a step that hung, was killed, or filled the disk."""
    if outcome["timed_out"]:
        raise NasxError(f"{program} hung and was stopped. Check the board's load and free memory.")
    if outcome["code"] in (-9, 137):
        raise NasxError(
            f"{program} was killed, which nearly always means that the board ran out of memory. "
            "Close other programs there, add swap, or use a smaller model or image size."
        )
    if "No space left on device" in log_of(outcome):
        raise NasxError(f"The board's disk filled up while {program} ran. Free some space there.")
