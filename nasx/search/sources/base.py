"""What a source of trials is, and the requests that it can make."""

from dataclasses import dataclass
from typing import Protocol

from nasx.study.trial import Trial
from nasx.study.view import StudyView


@dataclass(frozen=True)
class FreeSlot:
    """The room that the loop has for one more trial."""

    seconds: float  # in which it must have trained, once it is timed
    waits_for_worker: bool = False  # It cannot start until a running training has ended.


@dataclass(frozen=True)
class NewTrial:
    """A request to add a trial, which has no number yet, with these files in its folder."""

    trial: Trial
    files: dict[str, bytes]


@dataclass(frozen=True)
class Retry:
    """A request to queue a paused or failed trial again."""

    trial: int


Request = NewTrial | Retry


class Source(Protocol):
    """Decides what to try next. It reads the study, and leaves the writing to the loop."""

    def next_request(self, view: StudyView, slot: FreeSlot) -> Request | None:
        """None if it has nothing for now. It is asked again once the study has changed."""
