"""A graph in INT8, written as pairs of QuantizeLinear and DequantizeLinear (Q/DQ)."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from nasx.deploy.onnx.graph_edits import copied, make_initializers, set_nodes
from nasx.deploy.quantisation.int8_layout import Form, Int8Layout, Range

# Without VNNI, ONNX Runtime's sums of two products overflow unless the weights keep to 7 bits.
WEIGHT_LEVELS: dict[Form, int] = {"symmetric": 127, "integer": 63}
_LEAST_SCALE = 1e-8
_MADE_UP_RANGE = (-8.0, 8.0)


def with_qdq(
    model: onnx.ModelProto,
    layout: Int8Layout,
    convolutions: Collection[int],
    ranges: Mapping[str, Range],
) -> onnx.ModelProto:
    """These convolutions in INT8. Their weights stay in float behind a pair, so they can train."""
    model = copied(model)
    graph, readers = model.graph, layout.readers(convolutions)
    ranges = layout.shared({name: ranges[name] for name in readers})
    stored = {tensor.name: tensor for tensor in graph.initializer}
    nodes: list[onnx.NodeProto] = []
    paired: set[str] = set()
    for place, node in enumerate(graph.node):
        for slot, name in enumerate(list(node.input)):
            if place in readers.get(name, ()):
                scale, zero = _activation_scale(ranges[name], layout.form)
            elif place in convolutions and slot == 1:
                scale = weight_scales(numpy_helper.to_array(stored[name]), layout.form)
                zero = np.zeros(len(scale), np.int8)
            else:
                continue
            if name not in paired:
                nodes += _pair(graph, name, scale, zero)
                paired.add(name)
            node.input[slot] = f"{name}.dq"
        nodes.append(node)
    set_nodes(graph, nodes)
    return model


def finished(model: onnx.ModelProto, form: Form) -> onnx.ModelProto:
    """TensorRT wants float weights and biases, and ONNX Runtime wants them as integers."""
    if form == "symmetric":
        return model
    model = copied(model)
    graph = model.graph
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    nodes = []
    for node in graph.node:
        if node.op_type == "QuantizeLinear" and node.input[0] in values:
            steps = values[node.input[0]] / values[node.input[1]].reshape(-1, 1, 1, 1)
            steps = np.rint(steps).clip(-WEIGHT_LEVELS[form], WEIGHT_LEVELS[form])
            graph.initializer.append(numpy_helper.from_array(steps.astype(np.int8), node.output[0]))
            continue
        if node.op_type == "Conv" and node.input[1].endswith(".dq") and node.input[2:]:
            inputs, weights = (
                values[f"{name.removesuffix('.dq')}.scale"] for name in node.input[:2]
            )
            nodes += _integer_bias(graph, node, values[node.input[2]], inputs * weights)
        nodes.append(node)
    set_nodes(graph, nodes)
    return model


def for_timing(model: onnx.ModelProto, form: Form) -> onnx.ModelProto:
    """Every layer in INT8 that can be, with made-up ranges, on which no speed depends."""
    model = copied(model)
    make_initializers(model.graph)
    layout = Int8Layout(model, form)
    ranges = dict.fromkeys(layout.readers(layout.convolutions), _MADE_UP_RANGE)
    return finished(with_qdq(model, layout, layout.convolutions, ranges), form)


def weight_scales(weights: NDArray[Any], form: Form) -> NDArray[np.float32]:
    """One for each output channel."""
    largest = np.abs(weights).reshape(len(weights), -1).max(1)
    # A channel that is all but dead would otherwise need a bias that no int32 holds.
    least = max(largest.max() * 1e-3, _LEAST_SCALE)
    return np.asarray(largest.clip(min=least) / WEIGHT_LEVELS[form], np.float32)


def _activation_scale(bounds: Range, form: Form) -> tuple[NDArray[np.float32], NDArray[Any]]:
    """TensorRT takes only ranges that are symmetric about 0. ONNX Runtime is fastest in uint8."""
    low, high = min(bounds[0], 0), max(bounds[1], 0)
    if form == "symmetric":
        return np.array(max(-low / 127, high / 127, _LEAST_SCALE), np.float32), np.array(0, np.int8)
    scale = max((high - low) / 255, _LEAST_SCALE)
    return np.array(scale, np.float32), np.array(round(-low / scale), np.uint8)


def _pair(
    graph: onnx.GraphProto, name: str, scale: NDArray[np.float32], zero: NDArray[Any]
) -> list[onnx.NodeProto]:
    if scale.size == 1:
        # TensorRT 8.0 rejects an axis beside a single scale, as of a layer with one output channel.
        scale, zero = scale.reshape(()), zero.reshape(())
    settings = [f"{name}.scale", f"{name}.zero"]
    graph.initializer.extend(map(numpy_helper.from_array, (scale, zero), settings))
    axis: dict[str, Any] = {"axis": 0} if scale.ndim else {}
    whole, real = f"{name}.q", f"{name}.dq"
    return [
        helper.make_node("QuantizeLinear", [name, *settings], [whole], whole, **axis),
        helper.make_node("DequantizeLinear", [whole, *settings], [real], real, **axis),
    ]


def _integer_bias(
    graph: onnx.GraphProto, node: onnx.NodeProto, bias: NDArray[Any], scale: NDArray[np.float32]
) -> list[onnx.NodeProto]:
    name = f"{node.output[0]}.bias"
    steps = np.rint(bias / scale).clip(-(2**30), 2**30).astype(np.int32)
    graph.initializer.append(numpy_helper.from_array(steps, f"{name}.q"))
    node.input[2] = f"{name}.dq"
    return _pair(graph, name, scale, np.zeros(scale.shape, np.int32))[1:]
