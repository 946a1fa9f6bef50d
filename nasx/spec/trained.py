"""A trained model's folder: spec.yaml, model.json, history.json and the weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from nasx.common.errors import NasxError
from nasx.common.files import json_bytes, read_json
from nasx.spec.candidate import Candidate

FORMAT = 2
BEST, LAST, CHECKPOINT = "best.safetensors", "last.safetensors", "checkpoint.safetensors"
HISTORY = "history.json"


@dataclass(frozen=True)
class TrainedModel:
    folder: Path
    weights: Path
    candidate: Candidate  # with the input size and anchors that it was trained with
    classes: list[str]
    facts: dict[str, Any]  # the data, seed and compute settings of its training

    @classmethod
    def read(cls, path: Path) -> Self:
        """A folder, which stands for its best weights, or one weights file in it."""
        folder = path if path.is_dir() else path.parent
        if not (folder / "model.json").is_file():
            raise NasxError(f"{folder} is not a model that nasx trained: it has no model.json.")
        facts = read_json(folder / "model.json")
        if not isinstance(facts, dict) or not {"format", "classes"} <= facts.keys():
            raise NasxError(f"{folder / 'model.json'} was not written by nasx.")
        if facts.pop("format") not in range(1, FORMAT + 1):
            raise NasxError(f"{folder} was written by a newer nasx. Upgrade to open it.")
        if path.is_dir():
            path = folder / (BEST if (folder / BEST).exists() else LAST)
        return cls(folder, path, Candidate.read(folder / "spec.yaml"), facts.pop("classes"), facts)


def model_files(candidate: Candidate, classes: list[str], **facts: object) -> dict[str, bytes]:
    """In the order to write them: a folder counts as a model once it has model.json."""
    record = json_bytes({"format": FORMAT, "classes": classes, **facts})
    return {"spec.yaml": candidate.as_file(), "model.json": record}
