"""What a runtime is to nasx: its traits, commands for the agent, and a reading of their output."""

import statistics
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from nasx.common.errors import NasxError
from nasx.devices.records import Board, DeviceOptions, Measurement, Setup
from nasx.surrogate.time_model import TimePrior

if TYPE_CHECKING:
    from onnx import ModelProto

    from nasx.deploy.quantisation.int8_layout import Form

NOISY = 0.10  # spread, as a share of the median
SCRIPT = "frame_script.py"  # It is sent along with real images.
Facts = dict[str, Any]  # of a device, as the agent's `identify` returns them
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


class Runtime(ABC):
    """A way of running ONNX files. Reading a study imports it, so it imports onnx only late."""

    name: ClassVar[str]  # for --runtime, and in stored studies
    title: ClassVar[str]
    int8_form: ClassVar["Form"]
    package: ClassVar[str | None] = None  # in the device's Python. Its version becomes a fact.
    alternates = False  # It can time several models in turns, in one job.
    builds_engine = False  # So each timing takes minutes: see `build_s`.
    has_cuda_graphs = False
    is_strongly_typed = False  # It takes its precision from the file.

    def __init__(self, setup: Setup, facts: Facts) -> None:
        self.setup = setup

    @staticmethod
    def build_s(board: Board) -> float:
        """About how long an engine takes to build there."""
        return 0.0

    @staticmethod
    @abstractmethod
    def latency_prior(board: Board) -> TimePrior:
        """What is expected of it there before any timing, in milliseconds for one image."""

    @staticmethod
    def is_default(facts: Facts, options: DeviceOptions) -> bool:
        """Whether it is taken without --runtime, unless an earlier one in the table is."""
        return True

    @staticmethod
    @abstractmethod
    def settings(facts: Facts, options: DeviceOptions, board: Board, host: str) -> dict[str, Any]:
        """Its own fields of a `Setup`, or an error if it cannot run there with these options."""

    def check(self, model: "ModelProto") -> None:  # noqa: B027
        """Refuse a graph that it is known to reject, which saves a build."""

    @abstractmethod
    def files(self) -> dict[str, bytes]:
        """What its steps need on the board besides the models."""

    @abstractmethod
    def steps(self, models: list[str], layers: bool) -> list[Step]:
        """The step called "time" is the one that telemetry is taken from."""

    @abstractmethod
    def image_steps(self, model: str, input_name: str, inputs: list[str]) -> list[Step]:
        """Steps to follow `steps`. For each input file NAME, they collect NAME.json."""

    @abstractmethod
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
