"""The parameters and multiply-accumulates of an ONNX file, as `counts` gives them for a network."""

import math

import onnx

# For each kind of convolution, the places of its weight and its bias among the node's inputs.
_CONVOLUTIONS = {
    "Conv": (1, 2),
    "ConvInteger": (1, None),
    "ConvTranspose": (1, 2),
    "QLinearConv": (3, 8),
}
_WEIGHTED = ("BatchNormalization", "Gemm", "MatMul")  # These count as parameters only.


def count_onnx(model: onnx.ModelProto) -> tuple[int | None, int | None]:
    """Its layers' weights, and its convolutions' MACs. None where the graph does not tell."""
    shapes = tensor_shapes(model)
    stored = {tensor.name for tensor in model.graph.initializer}
    parameters = 0
    macs: list[int | None] = []
    for node in model.graph.node:
        if node.op_type in _WEIGHTED:
            weights = [name for name in node.input[:3] if name in stored]
        elif node.op_type in _CONVOLUTIONS:
            places = _CONVOLUTIONS[node.op_type]
            weights = [name for place, name in enumerate(node.input) if place in places]
            macs.append(_macs(node, shapes.get(weights[0]), shapes))
        else:
            continue
        parameters += sum(math.prod(shapes[name]) for name in weights if name in shapes)
    known = [each for each in macs if each is not None]
    return parameters or None, sum(known) if known and len(known) == len(macs) else None


def convolution_macs(model: onnx.ModelProto) -> dict[int, int]:
    """The MACs of each Conv of a float graph, by its place among the nodes."""
    shapes = tensor_shapes(model)
    return {
        place: _macs(node, shapes.get(node.input[1]), shapes) or 0
        for place, node in enumerate(model.graph.node)
        if node.op_type == "Conv"
    }


def _macs(
    node: onnx.NodeProto, weight: list[int] | None, shapes: dict[str, list[int]]
) -> int | None:
    # A transposed convolution applies its kernel once for each input value, and not each output.
    values = shapes.get(node.input[0] if node.op_type == "ConvTranspose" else node.output[0])
    return math.prod(values) * math.prod(weight[1:]) if values and weight else None


def tensor_shapes(model: onnx.ModelProto) -> dict[str, list[int]]:
    """Of every tensor whose shape is fully known."""
    bare = onnx.ModelProto()
    bare.CopyFrom(model)
    # A file with an open input size stores open shapes inside too, which inference would keep.
    del bare.graph.value_info[:]
    graph = onnx.shape_inference.infer_shapes(bare, data_prop=True).graph
    shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    for entry in (*graph.input, *graph.value_info, *graph.output):
        sides = [dim.dim_value for dim in entry.type.tensor_type.shape.dim]
        if sides and all(sides):
            shapes[entry.name] = sides
    return shapes
