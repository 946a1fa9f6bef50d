"""A graph in half precision. Its input, its output and its box decoding stay in float32."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from nasx.deploy.onnx.graph_edits import copied, make_initializers, network_nodes, set_nodes

_LARGEST = float(np.finfo(np.float16).max)


def to_half(model: onnx.ModelProto) -> onnx.ModelProto:
    """Half precision steps by half a pixel from 512 on, which is too coarse for a box."""
    model = copied(model)
    graph = model.graph
    make_initializers(graph)
    floats = _float_tensors(model)
    initializers = {tensor.name: tensor for tensor in graph.initializer}
    in_network = network_nodes(graph)
    read_as_float = {entry.name for entry in graph.output}
    for node, is_inside in zip(graph.node, in_network, strict=True):
        if not is_inside:
            read_as_float.update(node.input)

    nodes: list[onnx.NodeProto] = []
    halved: set[str] = set()
    for node, is_inside in zip(graph.node, in_network, strict=True):
        if not is_inside:
            nodes.append(node)
            continue
        # Resize takes its scales in float32, whatever it resizes.
        for place, name in enumerate(node.input[:1] if node.op_type == "Resize" else node.input):
            if name not in floats:
                continue
            node.input[place] = _half(name)
            if name in initializers and name not in halved:
                graph.initializer.append(_halved(initializers[name]))
            elif name not in halved:
                nodes.append(_cast(name, _half(name), TensorProto.FLOAT16))
            halved.add(name)
        nodes.append(node)
        for place, name in enumerate(list(node.output)):
            if name not in floats:
                continue
            node.output[place] = _half(name)
            halved.add(name)
            if node.op_type == "Cast":
                next(each for each in node.attribute if each.name == "to").i = TensorProto.FLOAT16
            if name in read_as_float:
                nodes.append(_cast(_half(name), name, TensorProto.FLOAT))
    set_nodes(graph, nodes)
    return model


def _float_tensors(model: onnx.ModelProto) -> set[str]:
    graph = onnx.shape_inference.infer_shapes(model).graph
    entries = [*graph.input, *graph.value_info, *graph.output]
    types = {entry.name: entry.type.tensor_type.elem_type for entry in entries}
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    return {name for name, kind in types.items() if kind == TensorProto.FLOAT}


def _half(name: str) -> str:
    return f"{name}.half"


def _halved(tensor: TensorProto) -> TensorProto:
    values = numpy_helper.to_array(tensor).clip(-_LARGEST, _LARGEST)
    return numpy_helper.from_array(np.asarray(values, np.float16), _half(tensor.name))


def _cast(source: str, target: str, kind: int) -> onnx.NodeProto:
    return helper.make_node("Cast", [source], [target], f"{target}.cast", to=kind)
