"""The files that go beside a model in a target's folder."""

import itertools
from pathlib import Path

import jinja2
import onnx

from nasx.common.files import json_bytes
from nasx.common.outputs import write_together
from nasx.common.progress import Progress
from nasx.deploy.onnx.decoding import DECODING_NAMES
from nasx.deploy.onnx.file import batch_of
from nasx.deploy.onnx.metadata import Metadata
from nasx.deploy.targets.target import TARGETS, Target
from nasx.devices.runtimes.tensorrt import PRECISION_FLAGS, float32_flags
from nasx.inference.detect import NMS_IOU, prediction_iou
from nasx.metrics.thresholds import USUAL_CONFIDENCE

MODEL, LABELS, SETTINGS = "model.onnx", "labels.txt", "settings.json"
_TEMPLATES = Path(__file__).with_name("templates")


def file_names(target: Target) -> list[str]:
    """Of all that is written into its folder."""
    return [MODEL, LABELS, SETTINGS, *(path.name.removesuffix(".j2") for path in _own(target))]


def write_folder(folder: Path, files: dict[str, bytes], progress: Progress) -> None:
    """Write a target's files, and leave nothing in use that was made for an earlier model."""
    model = folder / MODEL
    is_same_model = model.is_file() and model.read_bytes() == files[MODEL]
    for built in () if is_same_model else _built_from_model(folder):
        names = (built.with_name(f"{built.name}.old{n or ''}") for n in itertools.count())
        aside = next(name for name in names if not name.exists())
        built.rename(aside)
        progress.note(
            f"{built} was built from the earlier model, so it is now {aside.name}. Build it again."
        )
    of_other_targets = {name for target in TARGETS for name in file_names(target)} - files.keys()
    paths = {folder / name: content for name, content in files.items()}
    write_together(paths, obsolete=[folder / name for name in of_other_targets])


def _built_from_model(folder: Path) -> list[Path]:
    """The engine that the README has users build, and those that DeepStream builds by itself."""
    return [*folder.glob("model.engine"), *folder.glob(f"{MODEL}*.engine")]


def folder_files(
    target: Target, model: onnx.ModelProto, classes: list[str], engine_precision: str = "fp16"
) -> dict[str, bytes]:
    """Their contents, by name."""
    about = Metadata.of(model)
    assert about.input_wh
    # A name must stay one line, and DeepStream would split it at a semicolon.
    labels = [" ".join(name.replace(";", ",").split()) for name in classes]
    settings = {
        "width": about.input_wh[0],
        "height": about.input_wh[1],
        "batch": batch_of(model),
        "colour": "RGB",
        "scale": 1 / 255,
        "pad": target.pipeline.pad,
        "confidence": max(about.confidence or USUAL_CONFIDENCE, target.pipeline.least_score),
        "nms_iou": prediction_iou(about.nms_iou or NMS_IOU),
        "precision": about.precision or "fp32",
        "labels": labels,
    }
    # Frigate would read a name that begins with a number as that label's index.
    lines = [f"{i} {name}" for i, name in enumerate(labels)] if target.name == "frigate" else labels
    files = {
        MODEL: model.SerializeToString(),
        LABELS: "".join(f"{line}\n" for line in lines).encode(),
        SETTINGS: json_bytes(settings),
    }
    build = {"engine": engine_precision, "build_flags": _build_flags(model, engine_precision)}
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False}
    for path in _own(target):
        if path.suffix == ".j2":
            template = environment.get_template(f"{target.name}/{path.name}")
            files[path.stem] = template.render(settings | build).encode()
        else:
            files[path.name] = path.read_bytes()
    return files


def _build_flags(model: onnx.ModelProto, precision: str) -> list[str]:
    """trtexec's, for an engine in this precision."""
    if precision == "fp32":
        return []
    decoding = [node.name for node in model.graph.node if node.name in DECODING_NAMES]
    return [" ".join(PRECISION_FLAGS[precision]), *float32_flags(decoding)]


def _own(target: Target) -> list[Path]:
    return sorted(path for path in (_TEMPLATES / target.name).iterdir() if path.is_file())
