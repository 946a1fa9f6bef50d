"""Reading ONNX files, ours and other people's. No torch here."""

import math
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from google.protobuf.message import DecodeError

from nasx.common.errors import NasxError
from nasx.deploy.onnx.metadata import Metadata
from nasx.spec.model import MAX_SIDE

_MOST_INPUT_VALUES = 3 * 2 * MAX_SIDE**2  # A frame of 8K video just fits.


class OtherSize(NasxError):
    """A file cannot take the input size that is asked for."""


class OpenSize(NasxError):
    """A file needs an input size, and has been given none."""


def read_onnx(path: Path) -> onnx.ModelProto:
    """The model as the file has it."""
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except (OSError, DecodeError) as error:
        raise NasxError(f"{path} cannot be read as ONNX: {error}") from error
    _load_external_weights(model, path)
    if not model.graph.node or not real_inputs(model):
        raise NasxError(f"{path} is not an ONNX model with inputs.")
    return model


def _load_external_weights(model: onnx.ModelProto, path: Path) -> None:
    external = [each for each in model.graph.initializer if each.external_data]
    try:
        onnx.load_external_data_for_model(model, str(path.parent))
        for tensor in external:
            # A tensor that states no length is read to the file's end, however early that comes.
            onnx.numpy_helper.to_array(tensor)
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise NasxError(
            f"{path} keeps its weights in another file, which is missing or cut short. Copy that "
            f"file beside it again. ONNX says: {error}"
        ) from error


def load_onnx(
    path: Path,
    input_wh: tuple[int, int] | None = None,
    usual_wh: tuple[int, int] | None = None,
) -> onnx.ModelProto:
    """The model with its weights, its inputs fixed to batch 1 and, if they are open, a size.

    That size is `input_wh`, or else the one in its metadata, or else `usual_wh`.
    """
    model = read_onnx(path)
    if Metadata.of(model).by_nasx and batch_of(model) > 1:
        set_batch(model, 1)
    sides = (input_wh or Metadata.of(model).input_wh or usual_wh or ())[::-1]
    for entry in real_inputs(model):
        dims = entry.type.tensor_type.shape.dim
        wanted = {0: 1} | (dict(enumerate(sides, 2)) if len(dims) == 4 else {})
        for axis, dim in enumerate(dims):
            if dim.dim_value <= 0 and axis not in wanted:
                cause = f"Axis {axis} of {path}'s input '{entry.name}' is open."
                if axis >= 2:
                    raise OpenSize(f"{cause} Give --image-size.")
                raise NasxError(f"{cause} Export it with fixed shapes.")
            if dim.dim_value <= 0:
                dim.dim_value = wanted[axis]
            elif axis == 0 and len(dims) == 4 and dim.dim_value != 1:
                raise NasxError(f"{path} takes batches of {dim.dim_value}. Export it for batch 1.")
            elif input_wh and axis >= 2 and dim.dim_value != wanted.get(axis, dim.dim_value):
                raise OtherSize(f"{path} has a fixed input size.")
        shape = [dim.dim_value for dim in dims]
        if math.prod(shape) > _MOST_INPUT_VALUES:
            raise NasxError(
                f"{path} takes an input of {'x'.join(map(str, shape))}, which is too large to run. "
                f"Export it with sides of at most {MAX_SIDE}."
            )
    return model


def real_inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    """The inputs that must be fed. Older files also list their weights as inputs."""
    weights = {tensor.name for tensor in model.graph.initializer}
    return [entry for entry in model.graph.input if entry.name not in weights]


def has_half_weights(model: onnx.ModelProto) -> bool:
    """Whether it stores float16, which it can do behind an input of float32."""
    return any(each.data_type == onnx.TensorProto.FLOAT16 for each in model.graph.initializer)


def batch_of(model: onnx.ModelProto) -> int:
    """How many images it takes at once. It is 0 if that is open."""
    dims = real_inputs(model)[0].type.tensor_type.shape.dim
    return dims[0].dim_value if len(dims) == 4 else 1


def set_batch(model: onnx.ModelProto, batch: int) -> None:
    """Change the shapes that the model states, and none of its nodes."""
    del model.graph.value_info[:]
    for entry in (*real_inputs(model), *model.graph.output):
        for dim in entry.type.tensor_type.shape.dim[:1]:
            dim.dim_value = batch


def open_session(model: onnx.ModelProto, threads: int = 0) -> Any:
    """An ONNX Runtime session on the CPU. With 0 `threads`, it has one for each core."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = threads
    # Spinning threads would take the cores from torch between two calls.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )
    except Exception as error:  # its errors share no narrower base class
        raise NasxError(f"ONNX Runtime cannot load the model: {error}") from error
