"""What a file shows of having been quantised, by nasx or by another tool."""

import onnx
from onnx import numpy_helper

_INTEGER_OPERATORS = ("quantize", "qlinear", "integer")  # parts of their names
_REARRANGING = ("Cast", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze")


def is_quantised(model: onnx.ModelProto) -> bool:
    """Whether any of its tensors is in INT8 already."""
    operators = {node.op_type.casefold() for node in model.graph.node}
    return any(part in operator for operator in operators for part in _INTEGER_OPERATORS)


def output_step(model: onnx.ModelProto) -> float:
    """The step between the values of its first output, if all share one. Otherwise it is 0."""
    makers = {name: node for node in model.graph.node for name in node.output}
    node = makers.pop(model.graph.output[0].name, None)
    while node and node.op_type in _REARRANGING:
        node = makers.pop(node.input[0], None)
    if not node or node.op_type not in ("DequantizeLinear", "QuantizeLinear"):
        return 0.0
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    stored |= {name: x.attribute[0].t for name, x in makers.items() if x.op_type == "Constant"}
    scale = stored.get(node.input[1])
    return float(numpy_helper.to_array(scale).min()) if scale else 0.0
