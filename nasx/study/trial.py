"""A trial: where it comes from, how long it trains, and how far it has come.

docs/architecture.md has the statuses and their transitions as a diagram.
"""

from enum import StrEnum
from typing import Literal, Self

from pydantic import ConfigDict, Field

from nasx.common.progress import count
from nasx.devices.records import Measurement, Record
from nasx.spec.axis import Params
from nasx.spec.provenance import Provenance
from nasx.spec.space import Metric

UNNUMBERED = -1  # the number of a trial that has been asked for, but is not in the study yet


class Status(StrEnum):
    """How far a trial has come."""

    QUEUED = "queued"  # It is being exported and timed, or waits for a worker.
    RUNNING = "running"  # A worker is training it.
    PAUSED = "paused"  # A run ended first. The next one takes it up, from its checkpoint.
    PRUNED = "pruned"  # Only in formats before 4: it was stopped early, and has no weights.
    REJECTED = "rejected"  # It measured slower than the limit, and was not trained.
    FAILED = "failed"
    TRAINED = "trained"


TRANSITIONS: dict[Status, set[Status]] = {
    Status.QUEUED: {Status.RUNNING, Status.REJECTED, Status.FAILED, Status.PAUSED},
    Status.RUNNING: {Status.TRAINED, Status.FAILED, Status.PAUSED},
    Status.PAUSED: {Status.QUEUED},
    Status.FAILED: {Status.QUEUED},
    Status.PRUNED: set(),
    Status.REJECTED: set(),
    Status.TRAINED: set(),
}

# The words of the JSON, the tables and the page, which merge some statuses.
_STATES = {
    Status.QUEUED: "running",
    Status.RUNNING: "running",
    Status.PAUSED: "stopped",
    Status.PRUNED: "stopped",
    Status.REJECTED: "over_budget",
    Status.FAILED: "failed",
    Status.TRAINED: "complete",
}
_ROLES = {"sampled": "search", "baseline": "baseline", "promoted": "finalist"}


class Stage(StrEnum):
    """How much training a trial gets."""

    AS_GIVEN = "as_given"  # none: it is a finished model of the user's
    INHERITED = "inherited"  # none: it is scored with its parent's weights, at another input
    BRANCH = "branch"  # a finish of its parent's weights, at another input
    SHORT = "short"  # the first training of a candidate that the sampler chose
    FULL = "full"  # more of its parent's training


class Sampled(Record):
    """The origin of a trial that is a new point of the space."""

    kind: Literal["sampled"] = "sampled"
    parent: int | None = None  # the trial whose weights it starts from


class Baseline(Record):
    """The origin of a model that the user asked to compare with."""

    kind: Literal["baseline"] = "baseline"
    name: str  # as the user typed it
    content: str  # a digest, which tells when the file of that name has been replaced
    missing_classes: tuple[str, ...] = ()  # the dataset's, which therefore score 0
    # Only in formats before 4: nasx drew the split, and the model has no record to check.
    may_have_seen_val: bool = False


class Promoted(Record):
    """The origin of a finalist: an earlier trial, carried on for a longer schedule."""

    kind: Literal["promoted"] = "promoted"
    parent: int


Origin = Sampled | Baseline | Promoted


class Network(Record):
    """What is known of a trial's network once it has been exported."""

    graph: str  # the key under which its measurements are kept
    size_bytes: int | None
    parameters: int | None
    macs: int | None
    work: dict[str, int] = Field(default_factory=dict)  # by kind, if its graph tells


class Outcome(Record):
    """What a training gave."""

    ap: float
    ap50: float
    voc_ap50: float
    seconds: float  # of training and validation
    epochs_done: int
    start_ap50: float = 0.0  # which its learning rate was suited to
    weights_from: Provenance = None


class IllegalTransition(RuntimeError):
    """A trial was moved in a way that its life does not allow. It is always a bug in nasx."""


class Trial(Record):
    """One model in a study. It is frozen: each change gives a checked copy."""

    model_config = ConfigDict(extra="forbid")

    trial: int = UNNUMBERED
    origin: Origin = Field(discriminator="kind")
    stage: Stage
    status: Status = Status.QUEUED
    params: Params = Field(default_factory=dict)  # its values on the space's axes
    input_size: str
    epochs: int | None = None  # of its schedule
    epochs_before: int = 0  # that the weights which its schedule starts from had in this study
    from_finished: bool = False  # Its parent was already trained on the dataset's classes.
    predicted_ms: float | None = None  # by the latency model, before it was timed

    # These five are its `Network`.
    graph: str | None = None
    size_bytes: int | None = None
    parameters: int | None = None
    macs: int | None = None
    work: dict[str, int] = Field(default_factory=dict)

    # These seven are its `Outcome`.
    ap: float | None = None
    ap50: float | None = None
    voc_ap50: float | None = None
    seconds: float | None = None
    epochs_done: int | None = None
    start_ap50: float = 0.0
    weights_from: Provenance = None

    # Only in formats before 4: its scores where it could be pruned, and its forecast if it was.
    curve: list[float] = Field(default_factory=list)
    projected: float | None = None

    int8_score: float | None = None  # on validation, with every layer in INT8 that is timed so
    test_score: float | None = None  # in the study's metric
    tested_on: str | None = None  # the digest of that test split; formats 1 and 2 have none
    ended_s: float | None = None  # on the clock of `Budget.study_s`
    reason: str | None = None  # why it is not trained
    awaits_weights: bool = False  # It failed because its weights could not be downloaded.
    timing_errors: dict[str, str] = Field(default_factory=dict)  # by device, once it is trained
    measurement: Measurement | None = None  # It is not stored here, but joined in on reading.

    def started(self) -> Self:
        return self._moved_to(Status.RUNNING)

    def paused(self) -> Self:
        return self._moved_to(Status.PAUSED, reason="the search ended first")

    def requeued(self) -> Self:
        return self._moved_to(Status.QUEUED, reason=None, awaits_weights=False)

    def rejected(self, at_s: float) -> Self:
        return self._moved_to(Status.REJECTED, ended_s=at_s, reason="slower than the goal allows")

    def failed(self, at_s: float, reason: str, *, awaits_weights: bool = False) -> Self:
        changes = {"ended_s": at_s, "reason": reason, "awaits_weights": awaits_weights}
        return self._moved_to(Status.FAILED, **changes)

    def ended(self, at_s: float, outcome: Outcome) -> Self:
        return self._moved_to(Status.TRAINED, ended_s=at_s, **dict(outcome))

    def numbered(self, number: int) -> Self:
        return self._changed(trial=number)

    def exported(self, network: Network) -> Self:
        return self._changed(**dict(network))

    def tested(self, score: float | None, test_digest: str | None) -> Self:
        return self._changed(test_score=score, tested_on=test_digest)

    def quantised(self, score: float) -> Self:
        return self._changed(int8_score=score)

    def not_timed(self, device_key: str, error: str) -> Self:
        return self._changed(timing_errors=self.timing_errors | {device_key: error})

    def measured(self, measurement: Measurement | None) -> Self:
        if measurement == self.measurement:
            return self
        return self.model_copy(update={"measurement": measurement})

    def score(self, metric: Metric) -> float:
        return float(getattr(self, metric) or 0)

    def check_transition(self, status: Status) -> None:
        """Raise unless it may go from its status to this one."""
        if status not in TRANSITIONS[self.status]:
            raise IllegalTransition(f"Trial {self.trial} cannot go from {self.status} to {status}.")

    @property
    def predicted(self) -> bool:
        """Its latency is a prediction for a board that nothing ran on."""
        return bool(self.measurement and self.measurement.predicted)

    @property
    def latency_ms(self) -> float | None:
        return self.measurement.latency_ms if self.measurement else None

    @property
    def likely_ms(self) -> float | None:
        """Its latency without the slowdown of a disturbance. It only guides the search."""
        return self.measurement.likely_ms if self.measurement else None

    @property
    def disturbed(self) -> bool:
        """Another program slowed its timing."""
        return bool(self.measurement and self.measurement.disturbed)

    @property
    def long_side(self) -> int:
        """Of its input, in pixels."""
        return max(map(int, self.input_size.split("x")))

    @property
    def epochs_shown(self) -> int:
        """The epochs that it has trained for, or those of its schedule where that is not known."""
        return self.epochs_done or self.epochs or 0

    @property
    def epochs_in_all(self) -> int:
        """With those of the trials that its weights come from."""
        return self.epochs_before + self.epochs_shown

    @property
    def parent(self) -> int | None:
        """The trial whose weights it starts from."""
        return None if isinstance(self.origin, Baseline) else self.origin.parent

    @property
    def sampled(self) -> bool:
        return isinstance(self.origin, Sampled)

    @property
    def searched(self) -> bool:
        """The sampler chose it."""
        return self.sampled and self.stage is Stage.SHORT

    @property
    def given(self) -> bool:
        """It is a finished model of the user's, scored as it is."""
        return self.stage is Stage.AS_GIVEN

    @property
    def in_progress(self) -> bool:
        return self.status in (Status.QUEUED, Status.RUNNING)

    @property
    def trained(self) -> bool:
        return self.status is Status.TRAINED

    @property
    def complete(self) -> bool:
        """It is trained and timed, so it can be on a front."""
        return self.trained and self.measurement is not None

    @property
    def untimed(self) -> bool:
        return self.trained and self.measurement is None

    @property
    def resumable(self) -> bool:
        """It was cut short by no fault of its own, so the next run takes it up."""
        return self.status is Status.PAUSED or self.awaits_weights

    @property
    def counts(self) -> bool:
        """Towards --trials: the sampler chose it, and it is given a training."""
        return self.searched and self.status is not Status.REJECTED and not self.awaits_weights

    @property
    def state(self) -> str:
        """Its status in the words that users see."""
        return "untimed" if self.untimed else _STATES[self.status]

    @property
    def role(self) -> str:
        """Its origin in the words that users see."""
        return _ROLES[self.origin.kind]

    @property
    def name(self) -> str | None:
        """What users see of a baseline's or a finalist's origin."""
        match self.origin:
            case Baseline(name=name):
                return name
            case Promoted(parent=parent):
                return f"trial {parent}, {count(self.epochs_shown, 'epoch')}"
        return None

    def _moved_to(self, status: Status, **changes: object) -> Self:
        self.check_transition(status)
        return self._changed(status=status, **changes)

    def _changed(self, **changes: object) -> Self:
        return self.model_validate(dict(self) | changes)
