"""Another tool's trained detector, once it has been read into one of nasx's own networks."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from nasx.artifacts.trained import TrainedModel
from nasx.data.seen import SeenImages
from nasx.deploy.onnx.metadata import Metadata
from nasx.spec.candidate import Candidate
from nasx.spec.provenance import Provenance, WeightsSource, provenance_as_json


@dataclass(frozen=True)
class ImportedModel(TrainedModel):
    """It stands in for a trained model's folder. `folder` and `weights` are both its file."""

    content: bytes = field(default=b"", repr=False)  # of a safetensors file
    seen: SeenImages = field(default_factory=SeenImages.none)

    @classmethod
    def of(
        cls, file: Path, candidate: Candidate, class_count: int, content: bytes, about: Metadata
    ) -> Self:
        """`about` is what the file says of itself."""
        width, height = about.input_wh or candidate.input_wh
        # As for a preset, one number lets a training follow the shape of its images.
        changes = {
            "image_size": width if width == height else f"{width}x{height}",
            "recipe.nms_iou": about.nms_iou or candidate.recipe.nms_iou,
        }
        candidate = candidate.changed(changes, file)
        classes = about.names or [str(label) for label in range(class_count)]
        facts = {
            "size_is_guess": about.input_wh is None,
            "data": None,
            "aspect": width / height,
            "confidence": about.confidence,
            "pixel_range": about.pixel_range,
            "weights_from": provenance_as_json(_provenance(file, about)),
        }
        seen = about.seen_by_model(classes)
        return cls(file, file, candidate, classes, facts, content=content, seen=seen)

    @classmethod
    def holding(cls, model: TrainedModel, seen: SeenImages) -> Self:
        """A model with its weights in memory, so that it can travel to another machine."""
        about = model.folder, model.weights, model.candidate, model.classes, model.facts
        return cls(*about, model.format, content=model.weights_bytes(), seen=seen)

    def weights_bytes(self) -> bytes:
        return self.content

    @property
    def finished(self) -> bool:
        return True


def _provenance(file: Path, about: Metadata) -> Provenance:
    if about.by_nasx:
        return about.provenance
    return (WeightsSource(file.name, str(about.licence)),)
