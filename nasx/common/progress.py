"""How long jobs tell their caller what they are doing."""


class Progress:
    """Silent. The command line, or a program that wants to listen, overrides the methods."""

    def note(self, text: str) -> None:
        """Something worth keeping on the screen."""

    def note_once(self, subject: str, notes: list[str], reminder: str) -> None:
        """Notes that each command has on `subject`. The reminder may stand in for old ones."""
        for text in notes:
            self.note(text)

    def status(self, text: str) -> None:
        """What is happening now. It replaces the last status."""

    def overall(self, share: float, text: str) -> None:
        """How much of a long job is done, from 0 to 1, and how it stands."""


SILENT = Progress()


def duration(seconds: float) -> str:
    """A time for people to read, in seconds, minutes or hours."""
    if seconds < 180:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def count(number: int, noun: str) -> str:
    """A number with its noun, in the plural where needed."""
    ending = "" if number == 1 else "es" if noun.endswith(("x", "ss")) else "s"
    return f"{number:,} {noun}{ending}"
