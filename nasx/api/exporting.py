"""Looking at a model, and writing it out."""

from dataclasses import dataclass
from pathlib import Path

from nasx.api.models import ImageSize, resolve
from nasx.common.errors import NasxError
from nasx.common.files import write_bytes
from nasx.spec.candidate import Candidate


@dataclass(frozen=True)
class Inspection:
    spec: Candidate
    classes: int
    parameters: int
    macs: int
    parameters_by_part: dict[str, int]


@dataclass(frozen=True)
class Exported:
    path: Path
    opset: int
    input_wh: tuple[int, int]
    classes: list[str]
    trained: bool


def inspect(
    model: str | Path, *, classes: int | None = None, image_size: ImageSize = None
) -> Inspection:
    found = resolve(model, image_size)
    detector, names = found.detector(classes, "inspect")

    from nasx.export.counts import count

    counts = count(detector)
    parts = {n: sum(w.numel() for w in part.parameters()) for n, part in detector.named_children()}
    return Inspection(
        found.need_candidate("inspect"), len(names), counts.parameters, counts.macs, parts
    )


def export(
    model: str | Path,
    path: Path | None = None,
    *,
    classes: int | None = None,
    image_size: ImageSize = None,
) -> Exported:
    """Write ONNX, checked against torch. Only a `path` that is given is ever overwritten."""
    found = resolve(model, image_size)
    if path is None:
        path = Path(f"{found.slug}.onnx")
        if path.exists():
            raise NasxError(f"{path} exists. Name the file to write, or to replace, with -o.")
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise NasxError(f"{path} is not a name for an ONNX file. Give one that ends in .onnx.")
    detector, names = found.detector(classes, "export")

    from nasx.export.to_onnx import OPSET, to_onnx

    data = to_onnx(detector, names).SerializeToString()
    write_bytes(path, data)
    return Exported(path, OPSET, detector.spec.input_wh, names, found.trained is not None)
