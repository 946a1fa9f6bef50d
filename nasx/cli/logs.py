"""The log on the command line: `--verbose`, and where an unexpected error's traceback goes."""

import logging
import sys
import traceback

from nasx.cli.console import plain


class _ToTerminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # While a spinner runs, it takes over sys.stderr, so that is looked up each time.
        print(plain(self.format(record)), file=sys.stderr)


def explain_unexpected(error: Exception) -> str:
    """One message for a bug, which names the file that has its traceback."""
    from nasx.common.files import cache_folder

    said = f"nasx met an unexpected error ({type(error).__name__}: {error})."
    # A search has put the traceback into its study's log, and noted that on the error.
    notes = [note for note in getattr(error, "__notes__", []) if note.startswith("Its traceback")]
    if notes:
        return f"{said} {notes[0]}"
    whole = "".join(traceback.format_exception(error))
    try:
        file = cache_folder("logs") / "last-error.log"
        file.write_text(whole, errors="backslashreplace")
    except OSError:
        return f"{said}\n{whole}"
    return f"{said} Its traceback is in {file}."


def show_log(wanted: bool) -> None:
    """Print the log's records to standard error from now on, if `wanted`."""
    if not wanted:
        return
    from nasx.common.log import FORMATTER, NOTES

    handler = _ToTerminal()
    handler.setFormatter(FORMATTER)
    # The notes are on the terminal already.
    handler.addFilter(lambda record: record.name != NOTES or bool(record.exc_info))
    logging.getLogger("nasx").addHandler(handler)
    logging.getLogger("nasx").setLevel(logging.INFO)
