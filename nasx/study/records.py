"""The records in a study's folder."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from nasx.data.demo import DEMO
from nasx.devices.records import DeviceOptions, Measurement, Record, Setup
from nasx.spec.axis import Params
from nasx.spec.space import Metric, Objective, Space

FORMAT = 2  # every field that format 1 lacks has a default
State = Literal["running", "complete", "stopped", "over_budget", "failed", "untimed"]
Role = Literal["search", "baseline", "finalist"]


class Manner(Record):
    """How a study's trials are chosen and run. A later run may change any of it."""

    sampler: str = "nasx"
    stopping: bool = True
    baselines: list[str] = Field(default_factory=list)
    finalists: int = 0
    finalist_epochs: int | None = None
    workers: int | None = None
    ray: str | None = None
    checkpoint_every: float = 30.0  # seconds
    hang_after: float = 1800.0  # seconds

    @property
    def summary(self) -> str:
        return f"sampler {self.sampler}, {'with' if self.stopping else 'no'} early stopping"


class StudySettings(Record):
    """What makes a study's trials comparable, and what it needs to carry on."""

    format: int = FORMAT
    space_name: str
    space: Space
    data: str
    fingerprint: str
    classes: list[str]
    epochs: int | None  # None where each candidate has its own
    seed: int
    metric: Metric = "ap"
    objective: Objective = "latency"
    max_latency_ms: float | None = None
    max_parameters: int | None = None
    max_macs: int | None = None
    device_options: DeviceOptions
    device: Setup
    manner: Manner = Manner()
    versions: dict[str, str] = Field(default_factory=dict)  # of nasx and torch, in the last run
    trains_on: str = ""  # likewise
    images: dict[str, int] = Field(default_factory=dict)  # by split

    @property
    def data_name(self) -> str:
        """Without the folders above it, which are nobody else's business."""
        path = Path(self.data)
        named = f"{path.parent.name}/{path.name}" if path.stem == "data" else path.name
        return "generated demo data" if self.data == DEMO else named


class Budget(Record):
    """The last run's, so that it can be carried on."""

    trials: int | None = None  # the study's total
    seconds: float | None = None
    spent_s: float = 0.0  # of `seconds`
    study_s: float = 0.0  # of all runs together
    finished: bool = False
    request: str | None = None  # tells a study file's job its own study


class Trial(Record):
    trial: int
    state: State
    params: Params
    key: str  # the candidate's; empty for an ONNX file
    input_size: str
    role: Role = "search"
    name: str | None = None  # of a baseline, or of the trial that a finalist comes from
    graph: str | None = None
    parameters: int | None = None
    macs: int | None = None
    size_bytes: int | None = None  # of the ONNX file
    predicted_ms: float | None = None  # by the latency model, before it was timed
    ap: float | None = None
    ap50: float | None = None
    voc_ap50: float | None = None
    test_score: float | None = None  # in the study's metric, like the next two
    curve: list[float] = Field(default_factory=list)  # at the points where it could be stopped
    projected: float | None = None  # for the whole schedule, if it was stopped early
    seconds: float | None = None  # of training and validation
    ended_s: float | None = None  # on the clock of Budget.study_s
    resumable: bool = False  # by no fault of its own, so the next run takes it up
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

    @property
    def given(self) -> bool:
        """A user's own ONNX file, scored as it is."""
        return self.role == "baseline" and not self.key

    @property
    def unfinished(self) -> bool:
        return self.state == "running" or self.resumable

    @property
    def counts(self) -> bool:
        """Towards --trials: it was, or is being, given a training."""
        if self.state == "stopped":
            return self.role == "search" and (self.resumable or self.projected is not None)
        return self.role == "search" and self.state != "over_budget"

    def score(self, metric: Metric) -> float:
        return float(getattr(self, metric) or 0)

    def measured(self, measurement: Measurement | None) -> "Trial":
        """With this measurement, and `untimed` if it lacks only that."""
        state = ("complete" if measurement else "untimed") if self.trained else self.state
        return self.model_copy(update={"measurement": measurement, "state": state})


def counted(trials: list[Trial]) -> int:
    return sum(trial.counts for trial in trials)


class Details(Record):
    """What the report shows of a trained trial, beyond its figures."""

    ap_per_class: list[float | None]
    resamples: list[float]  # the study's metric on the same resampled images for every trial
    # For each of the study's sample images: label, score and corners as shares of the image.
    samples: list[list[tuple[int, float, float, float, float, float]]]


class Timed(Record):
    """One line of measurements.jsonl."""

    graph: str
    device: Setup
    measurement: Measurement
