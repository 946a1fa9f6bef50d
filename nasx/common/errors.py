"""The error that users are meant to read."""

import difflib
from collections.abc import Iterable


class NasxError(Exception):
    """Something that the user can put right. The message names the cause and the remedy."""


class NoWeights(NasxError):
    """Pretrained weights cannot be had at present."""


class OtherTask(NasxError):
    """A model does something else than detect upright boxes."""

    def __init__(self, model: object, task: str) -> None:
        words = {"segment": "segmentation", "obb": "oriented boxes", "classify": "classification"}
        super().__init__(
            f"{model} is a model for {words.get(task, task)}. nasx takes only models that detect "
            "upright boxes."
        )


def suggest(word: str, choices: Iterable[str], *, list_all: bool = True) -> str:
    """A sentence naming the choice nearest to a wrong word, or all of them if none is near."""
    options = list(choices)
    if nearest := difflib.get_close_matches(word, options, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(options)}." if options and list_all else ""
