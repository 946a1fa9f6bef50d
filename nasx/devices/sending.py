"""An ONNX file in the form in which a device's setup runs it."""

import onnx

from nasx.common.errors import NasxError
from nasx.deploy.onnx.batch import with_batch
from nasx.deploy.onnx.metadata import Metadata
from nasx.deploy.onnx.quantised import is_quantised
from nasx.deploy.onnx.tensorrt_rules import tensorrt_problems
from nasx.deploy.quantisation.half import to_half
from nasx.deploy.quantisation.qdq import for_timing
from nasx.devices.records import Setup


def as_sent(file: bytes, setup: Setup) -> bytes:
    """A file that TensorRT is known to reject is refused here, without a build."""
    if (setup.runtime, setup.precision, setup.batch) == ("onnxruntime", "fp32", 1):
        return file
    model = onnx.load_from_string(file)
    if setup.runtime == "tensorrt":
        _check_for_tensorrt(model, setup)
    if setup.batch > 1:
        model = with_batch(model, setup.batch)
    if setup.precision == "int8" and not is_quantised(model):
        model = for_timing(model, setup.runtime)
    if setup.precision == "fp16" and setup.is_strongly_typed:
        model = to_half(model)
    return model.SerializeToString()


def _check_for_tensorrt(model: onnx.ModelProto, setup: Setup) -> None:
    if is_quantised(model) and setup.precision != "int8":
        raise NasxError("The file is in INT8. Add --precision int8.")
    # Another tool's file may do what the rules do not foresee, so trtexec is its judge.
    problems = tensorrt_problems(model, setup.release) if Metadata.of(model).by_nasx else []
    if problems:
        raise NasxError(
            f"TensorRT {setup.version} cannot read the model. {problems[0]} If it is a file from "
            "an earlier nasx, or one for another target, export it again."
        )
