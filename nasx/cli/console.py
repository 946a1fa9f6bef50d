"""Printing. Results go to standard output and progress to standard error, both as plain text."""

import json
import re
import sys
import time
from collections.abc import Sequence
from types import TracebackType
from typing import Any, Self

from nasx.common.files import cache_folder, digest
from nasx.common.progress import Progress

_BAR_CELLS = 40
_LOG_SECONDS = 30  # between two statuses in a log file


def plain(text: str) -> str:
    """Text without control characters, so that a name in a file cannot steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


def show(*lines: str) -> None:
    """Print lines of a result."""
    print(plain("\n".join(lines)), flush=True)


def show_json(value: object) -> None:
    """Print a result as one JSON document."""
    print(json.dumps(value, indent=1, default=str))


def show_table(rows: Sequence[Sequence[str]], left: int = 1) -> None:
    """The first `left` columns are text and the others figures."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    gap = "  " if sum(widths) + 2 * len(widths) <= 82 else " "
    for row in rows:
        cells = enumerate(zip(row, widths, strict=True))
        show(gap.join(c.ljust(w) if i < left else c.rjust(w) for i, (c, w) in cells).rstrip())


def complain(text: str) -> None:
    """Print an error's message to standard error."""
    print(plain(f"Error: {text}"), file=sys.stderr)


class Terminal(Progress):
    """Shows notes as lines, and the status beside a spinner or now and then in a log."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner

        self._console = Console(
            stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True
        )
        # It starts with the first status, so that it cannot draw over ssh's password prompt.
        self._live = Live(console=self._console, transient=True)
        self._spinner = Spinner("dots")
        self._overall: list[Any] = []  # what stands under the spinner
        self._logged = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._live.stop()

    def note(self, text: str) -> None:
        self._console.print(plain(text))
        self._logged = time.monotonic()

    def note_once(self, subject: str, notes: list[str], reminder: str) -> None:
        marks = {text: cache_folder("told") / digest(subject, text) for text in notes}
        new = [text for text in notes if not marks[text].exists()]
        if len(new) < len(notes):
            self.note(reminder)
        for text in new:
            self.note(text)
            marks[text].touch()

    def status(self, text: str) -> None:
        from rich.text import Text

        if self._console.is_terminal:
            self._spinner.update(text=Text(plain(text)))
            self._redraw()
        elif time.monotonic() - self._logged > _LOG_SECONDS:
            self.note(text)

    def overall(self, share: float, text: str) -> None:
        from rich.text import Text

        filled = round(share * _BAR_CELLS)
        bar = f"[{'#' * filled}{'-' * (_BAR_CELLS - filled)}] {share:.0%}"
        self._overall = [Text(bar), Text(plain(text))]
        if self._live.is_started:
            self._redraw()

    def _redraw(self) -> None:
        from rich.console import Group

        self._live.update(Group(self._spinner, *self._overall))
        self._live.start()
