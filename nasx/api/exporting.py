"""Looking at a model, and writing it out."""

from dataclasses import dataclass
from pathlib import Path

from nasx.common.errors import NasxError
from nasx.common.files import write_bytes
from nasx.common.outputs import may_write
from nasx.lookup.model import ImageSize, resolve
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


@dataclass(frozen=True)
class Exported:
    """The ONNX file that `export` wrote."""

    path: Path
    opset: int
    input_wh: tuple[int, int]
    classes: list[str]
    trained: bool
    weights_from: Provenance = None


def inspect(
    model: str | Path, *, classes: int | None = None, image_size: ImageSize = None
) -> Inspection:
    """Count a model's parameters and MACs."""
    found = resolve(model, image_size).as_network("inspect")
    detector, names = found.detector(classes)

    from nasx.export.counts import count
    from nasx.training.start import provenance_of, usual_start

    counts = count(detector)
    parts = {n: sum(w.numel() for w in part.parameters()) for n, part in detector.named_children()}
    spec = found.need_candidate()
    weights_from = (
        found.trained.provenance if found.trained else provenance_of(usual_start(spec), spec)
    )
    return Inspection(spec, len(names), counts.parameters, counts.macs, parts, weights_from)


def export(
    model: str | Path,
    path: Path | None = None,
    *,
    classes: int | None = None,
    image_size: ImageSize = None,
) -> Exported:
    """Write ONNX, checked against torch.

    It replaces a file only if that is an export of nasx's and is named as `path`.
    """
    found = resolve(model, image_size)
    found.check_finished()
    if path is None:
        path = Path(f"{found.slug}.onnx")
        if path.exists():
            raise NasxError(f"{path} exists. Name the file to write, or to replace, with -o.")
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise NasxError(f"{path} is not a name for an ONNX file. Give one that ends in .onnx.")

    from nasx.export.onnx_file import written_by_nasx

    if not may_write(path) and not written_by_nasx(path):
        raise NasxError(f"{path} exists, and nasx did not write it. Choose another name with -o.")
    found = found.as_network("export")

    from nasx.export.metadata import Metadata
    from nasx.export.to_onnx import OPSET

    graph = found.as_onnx(classes)
    write_bytes(path, graph.SerializeToString())
    about, input_wh = Metadata.of(graph), found.need_candidate().input_wh
    return Exported(path, OPSET, input_wh, about.names or [], bool(found.trained), about.provenance)
