"""Small steps that several rewrites of an ONNX graph share."""

import numpy as np
import onnx


def copied(model: onnx.ModelProto) -> onnx.ModelProto:
    """A model that can be changed without changing the original."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    return copy


def set_nodes(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> None:
    """Give the graph these nodes, and drop the initializers that none of them reads."""
    rebuilt = onnx.GraphProto(node=nodes)
    read = {name for node in nodes for name in node.input}
    read |= {entry.name for entry in [*graph.input, *graph.output]}
    rebuilt.initializer.extend(tensor for tensor in graph.initializer if tensor.name in read)
    for field in ("node", "initializer", "value_info"):
        graph.ClearField(field)
    graph.MergeFrom(rebuilt)


def make_initializers(graph: onnx.GraphProto) -> None:
    """Turn each Constant, and each Identity of an initializer, into an initializer of its own.

    torch routes equal tensors, such as untrained biases, through Identity nodes, which TensorRT 8
    rejects. Without them, the graph's structure no longer depends on its weights.
    """
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    kept = []
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            source = node.attribute[0].t
        elif node.op_type == "Identity" and node.input[0] in tensors:
            source = tensors[node.input[0]]
        else:
            kept.append(node)
            continue
        graph.initializer.append(source)
        graph.initializer[-1].name = node.output[0]
        tensors[node.output[0]] = graph.initializer[-1]
    set_nodes(graph, kept)


def network_nodes(graph: onnx.GraphProto) -> list[bool]:
    """By node, whether it works on the image before the last learnt convolutions are done.

    The other nodes decode the boxes, or only compute shapes.
    """
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    from_image = _from_image(graph)
    needed: set[str] = set()
    found = []
    for node in reversed(graph.node):
        is_learnt = node.op_type == "Conv" and not _averages_bins(tensors.get(node.input[1]))
        is_needed = is_learnt or bool(needed.intersection(node.output))
        found.append(is_needed and node.output[0] in from_image)
        if found[-1]:
            needed.update(node.input)
    return found[::-1]


def decoding_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Those that turn the last learnt convolutions' outputs into boxes and scores."""
    from_image = _from_image(graph)
    nodes = zip(graph.node, network_nodes(graph), strict=True)
    return [node for node, is_inside in nodes if not is_inside and node.output[0] in from_image]


def _from_image(graph: onnx.GraphProto) -> set[str]:
    """The tensors that depend on the image's pixels."""
    names = {entry.name for entry in graph.input} - {tensor.name for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type not in ("Shape", "Size") and names.intersection(node.input):
            names.update(node.output)
    return names


def _averages_bins(weights: onnx.TensorProto | None) -> bool:
    """YOLOv8's head turns a side's bins into a distance with the fixed weights 0, 1, 2 and on."""
    if weights is None or weights.dims[0] != 1:
        return False
    values = onnx.numpy_helper.to_array(weights).ravel()
    return np.array_equal(values, np.arange(len(values)))
