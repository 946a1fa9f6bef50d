"""What happens in a search, as typed values. `report/narration.py` puts them into words."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from nasx.devices.records import Measurement
from nasx.search.plan import Plan
from nasx.search.sampling.interface import Shortage
from nasx.study.trial import Outcome, Trial
from nasx.study.view import StudyView

# Training, measuring and scoring hand the following to the loop, which applies them to the study.


@dataclass(frozen=True)
class EpochBegun:
    """A trial's training has reached this epoch, counted from 1."""

    trial: int
    epoch: int


@dataclass(frozen=True)
class EpochEnded:
    """A trial's training has these figures for an epoch."""

    trial: int
    epoch: int
    figures: dict[str, float]


@dataclass(frozen=True)
class Decoding:
    """A trial's training waits for its images, at a size that was not needed before."""

    trial: int
    status: str


@dataclass(frozen=True)
class FilesMade:
    """A training has files for its trial's folder: a checkpoint, or its results."""

    trial: int
    files: dict[str, bytes]


@dataclass(frozen=True)
class TrainingEnded:
    """A training ran to its end."""

    trial: int
    outcome: Outcome


@dataclass(frozen=True)
class TrainingFailed:
    """A training failed, through its candidate or for want of pretrained weights."""

    trial: int
    reason: str
    awaits_weights: bool = False
    logged: bool = False  # The error was unexpected, and its traceback is in the log.


@dataclass(frozen=True)
class WorkerReplaced:
    """A trial's worker went away, and another carries on from the checkpoint."""

    trial: int
    reason: str


@dataclass(frozen=True)
class Measured:
    """The device has timed a graph."""

    graph: str
    measurement: Measurement


@dataclass(frozen=True)
class MeasuringFailed:
    """The device could not time a graph."""

    graph: str
    reason: str


@dataclass(frozen=True)
class DeviceAway:
    """The device cannot measure for now. Its queue waits for it."""

    reason: str


@dataclass(frozen=True)
class RetimingBegun:
    """So many models are being timed again, side by side."""

    models: int


@dataclass(frozen=True)
class RetimingFailed:
    """The first timings stand."""

    reason: str


@dataclass(frozen=True)
class FinalScoringBegun:
    """A trial is being scored on the test split."""

    trial: int


@dataclass(frozen=True)
class FinalScored:
    """A trial's score on the test split."""

    trial: int
    score: float
    test_digest: str | None


@dataclass(frozen=True)
class FinalScoringFailed:
    """A trial gets no test score."""

    trial: int
    reason: str


@dataclass(frozen=True)
class Int8ScoringBegun:
    """A trial is being quantised."""

    trial: int


@dataclass(frozen=True)
class Int8Scored:
    """A trial's validation score in INT8."""

    trial: int
    score: float


@dataclass(frozen=True)
class Int8ScoringFailed:
    """A trial gets no INT8 score."""

    trial: int
    reason: str


Event = (
    EpochBegun
    | EpochEnded
    | Decoding
    | FilesMade
    | TrainingEnded
    | TrainingFailed
    | WorkerReplaced
    | Measured
    | MeasuringFailed
    | DeviceAway
    | RetimingBegun
    | RetimingFailed
    | FinalScoringBegun
    | FinalScored
    | FinalScoringFailed
    | Int8ScoringBegun
    | Int8Scored
    | Int8ScoringFailed
)

# The loop passes each of those on to its listener. It and the session add the following.


@dataclass(frozen=True)
class Planned:
    """The search knows what it will do."""

    plan: Plan


@dataclass(frozen=True)
class DamageFound:
    """These files of the study cannot be read. The search does without them."""

    files: list[Path]


@dataclass(frozen=True)
class TimingBegun:
    """A trial is being exported and timed."""

    trial: int


@dataclass(frozen=True)
class WaitingForDevice:
    """Nothing can go on until the device has finished a timing."""


@dataclass(frozen=True)
class TrainingStatus:
    """Where a trial's training is, and how the search as a whole stands."""

    trial: Trial
    epoch: int
    others: int  # trainings that run beside it
    seconds_left: float


@dataclass(frozen=True)
class TrialEnded:
    """A trial is trained, rejected or failed. `view` includes that."""

    trial: Trial
    view: StudyView


@dataclass(frozen=True)
class TrialUntimed:
    """A trained trial could not be timed."""

    trial: int
    reason: str


@dataclass(frozen=True)
class CandidatesRanOut:
    """The sampling ended before the number of trials did."""

    shortage: Shortage


News = (
    Event
    | Planned
    | DamageFound
    | TimingBegun
    | WaitingForDevice
    | TrainingStatus
    | TrialEnded
    | TrialUntimed
    | CandidatesRanOut
)
Listener = Callable[[News], None]
