"""What a source of trials is, and the requests that it can make."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from nasx.study.trial import Trial
from nasx.study.view import StudyView


@dataclass(frozen=True)
class FreeSlot:
    """The room that the loop has for one more trial."""

    seconds: float  # in which it must have ended
    timing_s: float = 0.0  # that a network takes which has not been timed, with its engine build
    can_time: bool = True  # Otherwise the device is busy, and only a timed network can start.
    workers: int = 1


@dataclass(frozen=True)
class NewTrial:
    """A request to add a trial, which has no number yet, with these files in its folder."""

    trial: Trial
    files: dict[str, bytes]
    seconds: float = math.inf  # within which it must end, so that other jobs still fit


@dataclass(frozen=True)
class Retry:
    """A request to queue a paused or failed trial again."""

    trial: int


Request = NewTrial | Retry


# A source decides what to try next. It reads the study, and leaves the writing to the loop. If it
# has nothing for now, it gives None, and is asked again once the study has changed.
Source = Callable[[StudyView, FreeSlot], Request | None]
