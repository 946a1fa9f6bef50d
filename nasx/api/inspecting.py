"""Looking at a model."""

from dataclasses import dataclass
from pathlib import Path

from nasx.artifacts.lookup import ImageSize, resolve
from nasx.spec.candidate import Candidate
from nasx.spec.provenance import Provenance


@dataclass(frozen=True)
class Inspection:
    """A model's shape and size."""

    spec: Candidate
    classes: int
    parameters: int
    macs: int
    parameters_by_part: dict[str, int]
    weights_from: Provenance = None  # Without trained weights, it is where a training would start.
    size_is_guess: bool = False  # Its file stores no input size.


def inspect(
    model: str | Path, *, classes: int | None = None, image_size: ImageSize = None
) -> Inspection:
    """Count a model's parameters and MACs."""
    found = resolve(model, image_size).as_network("inspect")
    spec, names = found.need_candidate(), found.class_names(classes)

    from nasx.artifacts.importing.layers import new_network
    from nasx.models.counts import count
    from nasx.training.start import provenance_of, usual_start

    # The counts need no weights. Only a folder's are loaded, since they may not fit its spec.
    is_folder = found.trained and not found.is_imported
    detector = found.detector(classes)[0] if is_folder else new_network(spec, len(names))
    counts = count(detector)
    parts = {n: sum(w.numel() for w in part.parameters()) for n, part in detector.named_children()}
    weights_from = (
        found.trained.provenance if found.trained else provenance_of(usual_start(spec), spec)
    )
    return Inspection(
        spec, len(names), counts.parameters, counts.macs, parts, weights_from, found.size_is_guess
    )
