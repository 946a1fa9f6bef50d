"""One trial's folder."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ConfigDict, Field, TypeAdapter

from nasx.artifacts.trained import CHECKPOINT, HISTORY, LAST, RECORD, SEEN, SPEC, TrainedModel
from nasx.common.errors import NasxError
from nasx.common.files import write_bytes
from nasx.devices.records import Record
from nasx.spec.candidate import Candidate

TRIAL, DETAILS, ONNX = "trial.json", "details.json", "model.onnx"
_T = TypeVar("_T")
SampleBox = tuple[int, float, float, float, float, float]  # label, score, and corners as shares


class Details(Record):
    """What the report shows of a trained trial, beyond its figures."""

    ap_per_class: list[float | None]
    resamples: list[float]  # the study's metric on the same resampled images for every trial
    samples: list[list[SampleBox]]  # for each of the study's sample images, what it detects
    # Format 2 has none of the following, and only the surest few detections.
    false_alarms: list[list[int]] = Field(default_factory=list)  # their places in `samples`
    misses: list[list[SampleBox]] = Field(default_factory=list)
    confidence: float | None = None  # the threshold of those three
    precision: float | None = None  # at that threshold, on the whole validation split
    recall: float | None = None
    without_near_copies: float | None = None  # the study's metric, where they are more than a few


class EpochRow(Record):
    """One epoch of a trial's history."""

    model_config = ConfigDict(extra="ignore")

    epoch: int
    box_loss: float = 0.0
    objectness_loss: float = 0.0
    class_loss: float = 0.0
    ap: float | None = None
    ap50: float | None = None
    voc_ap50: float | None = None

    @property
    def loss(self) -> float:
        return self.box_loss + self.objectness_loss + self.class_loss


_HISTORY = TypeAdapter(list[EpochRow])


@dataclass(frozen=True)
class TrialFolder:
    """A trial's files. One that a study can do without reads as absent if it is damaged."""

    path: Path

    def candidate(self) -> Candidate:
        return Candidate.read(self.path / SPEC)

    def spec_text(self) -> str | None:
        return self._optional(SPEC, bytes.decode)

    def weights(self) -> TrainedModel | None:
        """The trained model, if the trial's training ran to its end."""
        return TrainedModel.read(self.path) if (self.path / RECORD).exists() else None

    def onnx(self) -> Path | None:
        """The file of a baseline that is scored as it was given."""
        return self.path / ONNX if (self.path / ONNX).exists() else None

    def details(self) -> Details | None:
        return self._optional(DETAILS, Details.model_validate_json)

    def history(self) -> list[EpochRow]:
        return self._optional(HISTORY, _HISTORY.validate_json) or []

    def checkpoint(self) -> bytes | None:
        return self._optional(CHECKPOINT, _checked_tensors)

    def damaged_files(self, *, with_checkpoint: bool = False) -> list[Path]:
        """The files that the methods above pass over, and a spec that cannot be read as text."""
        readers: dict[str, Callable[[bytes], Any]] = {
            SPEC: bytes.decode,
            DETAILS: Details.model_validate_json,
            HISTORY: _HISTORY.validate_json,
        }
        if with_checkpoint:
            readers[CHECKPOINT] = _checked_tensors
        present = [name for name in readers if (self.path / name).exists()]
        return [self.path / name for name in present if self._optional(name, readers[name]) is None]

    def write(self, files: dict[str, bytes]) -> None:
        for name, data in files.items():
            write_bytes(self.path / name, data)

    def remove_checkpoint(self) -> None:
        (self.path / CHECKPOINT).unlink(missing_ok=True)

    def remove_weights(self) -> None:
        for name in (RECORD, LAST, SEEN):
            (self.path / name).unlink(missing_ok=True)

    def _optional(self, name: str, parse: Callable[[bytes], _T]) -> _T | None:
        try:
            return parse((self.path / name).read_bytes())
        except (FileNotFoundError, NasxError, ValueError):
            return None


def _checked_tensors(data: bytes) -> bytes:
    import safetensors

    try:
        safetensors.deserialize(data)
    except safetensors.SafetensorError as error:
        raise ValueError(error) from error
    return data
