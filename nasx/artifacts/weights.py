"""A trained model's weights: storing and loading them, and what is known of them."""

from collections.abc import Mapping
from dataclasses import replace

import safetensors.numpy
import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from nasx.artifacts.imported import ImportedModel
from nasx.artifacts.trained import SEEN, TrainedModel
from nasx.common.errors import NasxError
from nasx.data.pixel_range import PixelRange
from nasx.data.seen import SeenImages
from nasx.deploy.onnx.metadata import Metadata
from nasx.models.detector import Detector
from nasx.spec.provenance import has_foreign_file


def tensor_bytes(tensors: Mapping[str, Tensor]) -> bytes:
    """Tensors as the content of a safetensors file."""
    # With hundreds of small tensors, the writer for torch spends most of its time on checks.
    arrays = {name: tensor.contiguous().numpy(force=True) for name, tensor in tensors.items()}
    return safetensors.numpy.save(arrays)


def tensors_of(trained: TrainedModel) -> dict[str, Tensor]:
    """A trained model's weights, by their names."""
    try:
        return safetensors.torch.load(trained.weights_bytes())
    except SafetensorError as error:
        raise NasxError(f"Cannot read the weights in {trained.weights}: {error}.") from error


def load_detector(trained: TrainedModel) -> Detector:
    """A trained model's network, ready for inference."""
    detector = Detector(trained.candidate, len(trained.classes))
    try:
        detector.load_state_dict(tensors_of(trained))
    except RuntimeError as error:
        raise NasxError(f"{trained.weights} does not fit the spec.yaml beside it.") from error
    return detector.eval()


def seen_by(trained: TrainedModel) -> SeenImages:
    """The images that it trained on, as far as they are known."""
    if isinstance(trained, ImportedModel):
        return trained.seen
    file = trained.folder / SEEN
    if not file.exists():
        # Formats 1 and 2 have no record, but the same data gives the split that they had.
        return SeenImages.none(is_partial=True, apart_from=trained.facts.get("fingerprint"))
    seen = SeenImages.read(file)
    if trained.format < 4:
        return replace(seen, is_partial=has_foreign_file(trained.provenance))
    return seen


def pixel_range_of(trained: TrainedModel) -> PixelRange | None:
    """How it reads 16-bit images. None if it was trained on none."""
    stored = trained.facts.get("pixel_range")
    return PixelRange(*stored) if stored else None


def export_metadata(trained: TrainedModel) -> Metadata:
    """What an exported file carries of the model's training."""
    return Metadata(
        pixel_range=pixel_range_of(trained),
        nms_iou=trained.candidate.scoring_nms_iou,
        confidence=trained.confidence,
        seen=seen_by(trained),
        provenance=trained.provenance,
    )
