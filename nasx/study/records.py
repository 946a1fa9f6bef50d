"""The records in a study's folder."""

from typing import Literal

from pydantic import Field

from nasx.devices.records import DeviceOptions, Measurement, Record, Setup
from nasx.spec.space import Params, Space

FORMAT = 1
State = Literal["running", "complete", "stopped", "over_budget", "failed", "untimed"]


class StudySettings(Record):
    """What makes a study's trials comparable, and what it needs to carry on."""

    format: int = FORMAT
    space_name: str
    space: Space
    data: str
    fingerprint: str
    classes: list[str]
    epochs: int | None  # None where the space varies them
    seed: int
    max_latency_ms: float | None = None
    max_parameters: int | None = None
    device_options: DeviceOptions
    device: Setup


class Trial(Record):
    trial: int
    state: State
    params: Params
    key: str  # the candidate's
    input_size: str
    graph: str | None = None
    parameters: int | None = None
    macs: int | None = None
    size_bytes: int | None = None  # of the ONNX file
    ap: float | None = None
    ap50: float | None = None
    seconds: float | None = None  # of training and validation
    reason: str | None = None
    timing_errors: dict[str, str] = Field(default_factory=dict)  # by device, once it is trained
    # Joined in from the measurements when a study is read.
    measurement: Measurement | None = None

    @property
    def latency_ms(self) -> float | None:
        return self.measurement.latency_ms if self.measurement else None

    @property
    def trained(self) -> bool:
        return self.state in ("complete", "untimed")


def counted(trials: list[Trial]) -> int:
    """Trials towards --trials: those that were, or are being, given a whole training."""
    return sum(trial.state not in ("stopped", "over_budget") for trial in trials)


class Timed(Record):
    """One line of measurements.jsonl."""

    graph: str
    device: Setup
    measurement: Measurement
