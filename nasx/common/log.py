"""The log: the detail that the terminal leaves out, and the traceback of any unexpected error."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging.handlers import MemoryHandler
from pathlib import Path

from nasx.common.errors import NasxError
from nasx.common.progress import Progress

FORMATTER = logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s")
NOTES = "nasx.notes"  # the logger that repeats what the user was told
_ROOT = logging.getLogger("nasx")


class LoggedProgress(Progress):
    """Passes everything on, and logs the notes too."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def note(self, text: str) -> None:
        logging.getLogger(NOTES).info("%s", text)
        self._progress.note(text)

    def note_once(self, subject: str, notes: list[str], reminder: str) -> None:
        for text in notes:
            logging.getLogger(NOTES).info("%s", text)
        self._progress.note_once(subject, notes, reminder)

    def overall(self, share: float, text: str) -> None:
        self._progress.overall(share, text)

    def status(self, text: str) -> None:
        self._progress.status(text)


class LogFile:
    """Holds records back until it is told their file, which may not exist when the work begins."""

    def __init__(self) -> None:
        self.path: Path | None = None
        self.handler = MemoryHandler(capacity=1)

    def open(self, path: Path) -> None:
        """Append the records so far to `path`, and all that follow."""
        self.path = path
        target = _FileHandler(path, encoding="utf-8", errors="backslashreplace")
        target.setFormatter(FORMATTER)
        self.handler.setTarget(target)
        self.handler.flush()


class _FileHandler(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk is reported by the work itself, so the log stays silent about it."""


@contextmanager
def recording() -> Iterator[LogFile]:
    """Log nasx's records for as long as the block lasts.

    An unexpected error leaves its traceback in the file, and gains a note that names the file.
    """
    log = LogFile()
    level, propagate = _ROOT.level, _ROOT.propagate
    if not _ROOT.isEnabledFor(logging.INFO):
        # The program around us did not ask for these records, so its handlers do not get them.
        _ROOT.setLevel(logging.INFO)
        _ROOT.propagate = False
    _ROOT.addHandler(log.handler)
    try:
        yield log
    except (NasxError, OSError) as error:
        logging.getLogger(NOTES).error("%s", error)
        raise
    except Exception as error:
        if log.path:
            logging.getLogger(NOTES).exception("An unexpected error")
            error.add_note(f"Its traceback is in {log.path}.")
        raise
    finally:
        _ROOT.removeHandler(log.handler)
        _ROOT.setLevel(level)
        _ROOT.propagate = propagate
        if log.handler.target:
            with suppress(OSError):
                log.handler.target.close()
