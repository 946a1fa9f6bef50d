"""The work of an ONNX file, as a search counts it for a network."""

import math

import onnx

from nasx.deploy.onnx.counts import tensor_shapes
from nasx.deploy.onnx.file import real_inputs
from nasx.surrogate.encoding import Floats
from nasx.surrogate.work import by_kind, convolution_work


def work_of(model: onnx.ModelProto) -> Floats | None:
    """By kind. None unless it has convolutions, and the graph tells the shapes of them all."""
    shapes = tensor_shapes(model)
    image = shapes.get(real_inputs(model)[0].name, [])
    convolutions = [node for node in model.graph.node if node.op_type in ("Conv", "ConvTranspose")]
    if len(image) != 4 or not convolutions:
        return None
    # The channels may come first or last.
    work = by_kind({"pixels": math.prod(image) / min(image[1:])})
    for node in convolutions:
        read, weight, written = (shapes.get(name, []) for name in (*node.input[:2], node.output[0]))
        if not len(read) == len(weight) == len(written) == 4:
            return None
        # A transposed convolution applies its kernel once for each input value.
        values = math.prod(written if node.op_type == "Conv" else read)
        work += convolution_work(weight, read[1], values)
    return work
