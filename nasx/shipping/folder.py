"""The files that go beside a model in a target's folder."""

from pathlib import Path

import jinja2
import onnx

from nasx.common.files import json_bytes
from nasx.export.metadata import Metadata
from nasx.export.onnx_file import batch_of
from nasx.metrics.thresholds import USUAL_CONFIDENCE
from nasx.shipping.targets import Target
from nasx.training.detect import NMS_IOU, prediction_iou

MODEL, LABELS, SETTINGS = "model.onnx", "labels.txt", "settings.json"
_TEMPLATES = Path(__file__).with_name("templates")


def file_names(target: Target) -> list[str]:
    """Of all that is written into its folder."""
    return [MODEL, LABELS, SETTINGS, *(path.name.removesuffix(".j2") for path in _own(target))]


def folder_files(target: Target, model: onnx.ModelProto, classes: list[str]) -> dict[str, bytes]:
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
        "pad": target.habits.pad,
        "confidence": max(about.confidence or USUAL_CONFIDENCE, target.habits.least_score),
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
            files[path.stem] = template.render(settings).encode()
        else:
            files[path.name] = path.read_bytes()
    return files


def _own(target: Target) -> list[Path]:
    return sorted(path for path in (_TEMPLATES / target.name).iterdir() if path.is_file())
