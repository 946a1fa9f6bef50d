"""Reading ONNX files, ours and other people's. No torch here."""

import ast
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from nasx.common.errors import NasxError


def load_onnx(path: Path, input_wh: tuple[int, int] | None = None) -> onnx.ModelProto:
    """The model with its weights, its inputs fixed to batch 1 and, if they are open, a size."""
    try:
        model = onnx.load(path, format="protobuf")
    except (OSError, DecodeError, onnx.checker.ValidationError) as error:
        raise NasxError(f"{path} cannot be read as ONNX: {error}") from error
    if not model.graph.node or not real_inputs(model):
        raise NasxError(f"{path} is not an ONNX model with inputs.")
    stored = _metadata(model, "imgsz")
    sides = input_wh[::-1] if input_wh else stored if isinstance(stored, list) else []
    for entry in real_inputs(model):
        dims = entry.type.tensor_type.shape.dim
        wanted = {0: 1} | (dict(enumerate(sides, 2)) if len(dims) == 4 else {})
        for axis, dim in enumerate(dims):
            if dim.dim_value <= 0 and axis not in wanted:
                remedy = "Give --image-size" if axis >= 2 else "Export it with fixed shapes"
                raise NasxError(f"Axis {axis} of {path}'s input '{entry.name}' is open. {remedy}.")
            if dim.dim_value <= 0:
                dim.dim_value = wanted[axis]
            elif axis == 0 and len(dims) == 4 and dim.dim_value != 1:
                raise NasxError(f"{path} takes batches of {dim.dim_value}. Export it for batch 1.")
            elif input_wh and axis >= 2 and dim.dim_value != wanted.get(axis, dim.dim_value):
                raise NasxError(f"{path} has a fixed input size. Leave out --image-size.")
    return model


def real_inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    weights = {tensor.name for tensor in model.graph.initializer}
    return [entry for entry in model.graph.input if entry.name not in weights]


def open_session(model: onnx.ModelProto) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Spinning threads would take the cores from torch between two calls.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )
    except Exception as error:  # its errors share no narrower base class
        raise NasxError(f"ONNX Runtime cannot load the model: {error}") from error


def _metadata(model: onnx.ModelProto, key: str) -> object:
    text = next((entry.value for entry in model.metadata_props if entry.key == key), "")
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return None


class OnnxDetector:
    """A file in the layout of nasx, YOLOv8 and YOLO11: [1, 3, H, W] to [1, 4 + classes, boxes]."""

    def __init__(self, path: Path, input_wh: tuple[int, int] | None = None) -> None:
        model = load_onnx(path, input_wh)
        self._session = open_session(model)
        first, *others = self._session.get_inputs()
        wrong = NasxError(
            f"{path} is not a detector from [1, 3, H, W] to [1, 4 + classes, boxes], as nasx, "
            "YOLOv8 and YOLO11 export them. Export it for detection, without NMS."
        )
        if others or len(first.shape) != 4 or first.shape[1] != 3 or "float" not in first.type:
            raise wrong
        self._input, self.input_wh = first.name, (first.shape[3], first.shape[2])
        self.precision = "fp16" if "float16" in first.type else "fp32"
        names = _metadata(model, "names")
        if isinstance(names, dict):
            names = [names[key] for key in sorted(names, key=int)]
        self.names = [str(name) for name in names] if isinstance(names, list) else None
        output = self(np.zeros(first.shape, np.float32))
        if output.ndim != 3 or output.shape[1] < 5:
            raise wrong
        self.classes = output.shape[1] - 4
        if self.classes != len(self.names) if self.names else output.shape[1] > output.shape[2]:
            raise wrong

    def __call__(self, image: NDArray[np.float32]) -> NDArray[np.float32]:
        typed = np.ascontiguousarray(image, np.float16 if self.precision == "fp16" else np.float32)
        return np.asarray(self._session.run(None, {self._input: typed})[0], np.float32)
