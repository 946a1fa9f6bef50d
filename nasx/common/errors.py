"""The error that users are meant to read."""

from collections.abc import Iterable
from difflib import SequenceMatcher

_ALIKE = 0.6  # difflib's own cutoff
_FEW = 10  # choices


class NasxError(Exception):
    """Something that the user can put right. The message names the cause and the remedy."""


class NoWeights(NasxError):
    """Pretrained weights cannot be downloaded at present."""


class OtherTask(NasxError):
    """A model does something else than detect upright boxes."""

    def __init__(self, model: object, task: str) -> None:
        words = {"segment": "segmentation", "obb": "oriented boxes", "classify": "classification"}
        super().__init__(
            f"{model} is a model for {words.get(task, task)}. nasx takes only models that detect "
            "upright boxes."
        )


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence naming the choices nearest to a wrong word. Only a short list is shown whole."""
    likeness = {choice: _likeness(word.lower(), choice.lower()) for choice in choices}
    nearest = sorted(likeness, key=lambda choice: -likeness[choice])[:3]
    if not nearest:
        return ""
    best = likeness[nearest[0]]
    if best >= _ALIKE:
        names = [f"'{choice}'" for choice in nearest if likeness[choice] == best]
        return f"Did you mean {' or '.join(names)}?"
    if len(likeness) <= _FEW:
        return f"Choose from: {', '.join(likeness)}."
    return f"The nearest names are {', '.join(nearest)}."


def _likeness(word: str, choice: str) -> float:
    """From 0 to 1. A dotted key also goes by its last part, and by that part's initials."""
    section, dot, last = choice.rpartition(".")
    initials = "".join(part[:1] for part in last.split("_"))
    if "_" in last and word in (initials, section + dot + initials):
        return 1.0
    whole, partial = (SequenceMatcher(None, word, each).ratio() for each in (choice, last))
    return max(whole, 0.95 * partial)
