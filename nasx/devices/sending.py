"""An ONNX file in the form in which a device's setup runs it."""

import onnx

from nasx.deploy.onnx.batch import with_batch
from nasx.deploy.onnx.quantised import is_quantised
from nasx.deploy.quantisation.half import to_half
from nasx.deploy.quantisation.qdq import for_timing
from nasx.devices.runtimes.base import Runtime


def as_sent(file: bytes, runtime: Runtime) -> bytes:
    """The file with the setup's batch and precision."""
    setup = runtime.setup
    if (setup.precision, setup.batch) == ("fp32", 1) and not runtime.builds_engine:
        return file
    model = onnx.load_from_string(file)
    runtime.check(model)
    if setup.batch > 1:
        model = with_batch(model, setup.batch)
    if setup.precision == "int8" and not is_quantised(model):
        model = for_timing(model, runtime.int8_form)
    if setup.precision == "fp16" and runtime.is_strongly_typed:
        model = to_half(model)
    return model.SerializeToString()
