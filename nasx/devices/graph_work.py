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
        if node.op_type == "ConvTranspose":
            # It has the MACs of a plain convolution at the resolution of its input.
            groups = written[1] // weight[1]
            weight = [written[1], read[1] // groups, *weight[2:]]
            written = [*written[:2], *read[2:]]
        work += convolution_work(weight, read[1], math.prod(written))
    return work
