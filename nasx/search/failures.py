"""When failures in a row mean that the whole search should stop."""

import re

from nasx.common.errors import NasxError

SAME_IN_A_ROW = 3
_ANY_IN_A_ROW = 8
_NUMBER = re.compile(r"\d+(\.\d+)?(e[-+]?\d+)?")


class FailureStreak:
    """The failures since the last success."""

    def __init__(self) -> None:
        self._reasons: list[str] = []

    def add(self, reason: str) -> None:
        """Count a failure, and raise if the search should stop. Numbers in a reason are ignored."""
        self._reasons.append(reason)
        latest = [_NUMBER.sub("", each) for each in self._reasons[-SAME_IN_A_ROW:]]
        all_the_same = len(latest) == SAME_IN_A_ROW and len(set(latest)) == 1
        if all_the_same or len(self._reasons) >= _ANY_IN_A_ROW:
            raise NasxError(f"{len(self._reasons)} trials in a row failed. The last: {reason}")

    def clear(self) -> None:
        self._reasons.clear()
