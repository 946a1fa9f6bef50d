"""What TensorRT's parser demands of a graph, by version, as read in onnx-tensorrt's importers."""

import math
from typing import NamedTuple

import onnx

Version = tuple[int, ...]
OLDEST: Version = (8, 0)  # JetPack 4.6's. No later version is stricter.
_ANY_AXIS_FROM: Version = (8, 2)  # Before it, a Q/DQ node with a single scale must have no axis.


class _Rule(NamedTuple):
    """An operator's input that must be an initializer."""

    operator: str
    place: int
    name: str
    lifted_in: Version | None  # None if every version demands it


_RULES = (
    _Rule("Conv", 1, "weights", (8, 5)),
    _Rule("Conv", 2, "bias", (8, 5)),
    _Rule("Resize", 2, "scales", (8, 4)),
    _Rule("Slice", 3, "axes", None),
    _Rule("Split", 1, "sizes", (8, 2)),
    _Rule("Clip", 1, "lower bound", (8, 2)),
    _Rule("Clip", 2, "upper bound", (8, 2)),
    _Rule("Pad", 1, "pads", (8, 2)),
    _Rule("Pad", 2, "value", (8, 2)),
    _Rule("QuantizeLinear", 1, "scale", None),
    _Rule("DequantizeLinear", 1, "scale", None),
)


def tensorrt_problems(model: onnx.ModelProto, version: Version = OLDEST) -> list[str]:
    """Why this version of TensorRT would reject the graph, as one sentence for each cause."""
    graph = model.graph
    makers = {output: node.op_type for node in graph.node for output in node.output}
    # A Constant counts as an initializer, and an Identity of one does not.
    fixed = {tensor.name for tensor in graph.initializer}
    fixed |= {name for name, operator in makers.items() if operator == "Constant"}
    rules = [rule for rule in _RULES if rule.lifted_in is None or version < rule.lifted_in]
    problems = []
    for node in graph.node:
        for rule in rules:
            if rule.operator != node.op_type or rule.place >= len(node.input):
                continue
            source = node.input[rule.place]
            is_quantised = rule.name == "weights" and makers.get(source) == "DequantizeLinear"
            if source and source not in fixed and not is_quantised:
                problems.append(
                    f"The {rule.name} of the node '{node.name}' must be an initializer."
                )
    return problems + _quantisation_problems(graph, version)


def _quantisation_problems(graph: onnx.GraphProto, version: Version) -> list[str]:
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    problems = []
    for node in graph.node:
        if node.op_type not in ("QuantizeLinear", "DequantizeLinear"):
            continue
        scale, zero, *_ = [*map(tensors.get, node.input[1:]), None]
        if scale and not (onnx.numpy_helper.to_array(scale) > 0).all():
            problems.append(f"The scales of the node '{node.name}' must be positive.")
        has_axis = any(attribute.name == "axis" for attribute in node.attribute)
        if version < _ANY_AXIS_FROM and has_axis and scale and math.prod(scale.dims) == 1:
            problems.append(f"The node '{node.name}' has a single scale, so it must have no axis.")
        is_int8 = zero and zero.data_type == onnx.TensorProto.INT8
        if not (zero and is_int8) or onnx.numpy_helper.to_array(zero).any():
            problems.append(f"The zero point of the node '{node.name}' must be an int8 zero.")
    return problems
