"""A trained model's folder. docs/studies.md describes what is in it."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from nasx.common.errors import NasxError
from nasx.common.files import MB, json_bytes, read_bytes, read_json
from nasx.spec.candidate import Candidate
from nasx.spec.provenance import Provenance, provenance_from_json
from nasx.spec.recipe import USUAL_FLIP

FORMAT = 4
RECORD, SPEC, HISTORY, SEEN = "model.json", "spec.yaml", "history.json", "trained_on.npy"
BEST, LAST, CHECKPOINT = "best.safetensors", "last.safetensors", "checkpoint.safetensors"
TRUNK = "trunk.safetensors"  # the checkpoint before the finish, from which a training can go on
_MAX_WEIGHTS_BYTES = 20_000 * MB


@dataclass(frozen=True)
class TrainedModel:
    """Weights that nasx trained, with all that is needed to run them."""

    folder: Path
    weights: Path
    candidate: Candidate  # with the input size and anchors that it was trained with
    classes: list[str]
    facts: dict[str, Any]  # the data, seed and compute settings of its training
    format: int = FORMAT

    @classmethod
    def read(cls, path: Path) -> Self:
        """A folder, which stands for its best weights, or one weights file in it."""
        folder = path if path.is_dir() else path.parent
        if not (folder / RECORD).is_file():
            raise NasxError(f"{folder} is not a model that nasx trained: it has no {RECORD}.")
        facts = read_json(folder / RECORD)
        if not isinstance(facts, dict) or not {"format", "classes", "data"} <= facts.keys():
            raise NasxError(f"{folder / RECORD} was not written by nasx.")
        stored_format = facts.pop("format")
        if stored_format not in range(1, FORMAT + 1):
            raise NasxError(f"{folder} was written by a newer nasx. Upgrade to open it.")
        if stored_format < 3:
            # These formats always took the top eight bits of a 16-bit image.
            facts["pixel_range"] = [0, 65535]
        if path.is_dir():
            path = folder / (BEST if (folder / BEST).exists() else LAST)
        candidate = Candidate.read(folder / SPEC)
        return cls(folder, path, candidate, facts.pop("classes"), facts, stored_format)

    def weights_bytes(self) -> bytes:
        """Its weights, as the content of a safetensors file."""
        return read_bytes(self.weights, _MAX_WEIGHTS_BYTES)

    @property
    def provenance(self) -> Provenance:
        """Formats 1 and 2 did not record it, but it is plain for a start from random weights."""
        if self.format < 3 and not (self.facts.get("init") or self.candidate.start):
            return ()
        return provenance_from_json(self.facts.get("weights_from"))

    @property
    def confidence(self) -> float | None:
        """The threshold with the best F1 on its validation split. Formats 1 and 2 have none."""
        return self.facts.get("confidence")

    @property
    def epochs_done(self) -> int:
        """How far its training has come."""
        try:
            return len(read_json(self.folder / HISTORY))
        except (NasxError, TypeError):
            # Without a history, only the checkpoint tells: it goes when a training ends.
            has_ended = self.weights.exists() and not (self.folder / CHECKPOINT).exists()
            return (self.candidate.recipe.epochs or 0) if has_ended else 0

    def history(self) -> list[dict[str, Any]]:
        """A row for each epoch. Epoch 0 is its start, if that was scored."""
        start = [self.facts["start_scores"] | {"epoch": 0}] if "start_scores" in self.facts else []
        return [*start, *read_json(self.folder / HISTORY)]

    def best_row(self) -> dict[str, Any]:
        """The row of a finished training's best weights."""
        scored = [row for row in self.history() if row["ap"] is not None]
        return max(scored, key=lambda row: row["ap"])

    @property
    def finished(self) -> bool:
        return self.epochs_done >= (self.candidate.recipe.epochs or 0)

    def check_finished(self) -> None:
        """Refuse a training that was cut short, whose weights would pass for the model's."""
        if self.finished:
            return
        message = (
            f"The training in {self.folder} has not finished: it has done {self.epochs_done} of "
            f"{self.candidate.recipe.epochs} epochs. If it is no longer running, carry on with:\n"
            f"  nasx train {shlex.quote(str(self.folder))} --resume"
        )
        if self.weights.exists():
            message += f"\nTo use the weights as they are, name their file: {self.weights}"
        raise NasxError(message)

    def candidate_to_retrain(self) -> Candidate:
        """Its spec, without its epochs, or what it only has as the default of its time."""
        candidate = self.candidate.changed({"recipe.epochs": None})
        if self.format >= 3:
            return candidate
        old_flip = 0.0 if self.facts["data"] == "nasx:demo" else USUAL_FLIP
        if candidate.recipe.augment.flip == old_flip:
            candidate = candidate.changed({"recipe.augment.flip": None})
        return candidate.for_full_training()


def model_files(candidate: Candidate, classes: list[str], **facts: object) -> dict[str, bytes]:
    """In the order to write them: a folder counts as a model once it has its record."""
    record = json_bytes({"format": FORMAT, "classes": classes, **facts})
    return {SPEC: candidate.as_file(), RECORD: record}
