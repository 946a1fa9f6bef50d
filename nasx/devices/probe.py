"""A tiny graph with every operator of nasx's networks. A board builds it in little time."""

import numpy as np
import onnx

_TEXT = """
<ir_version: 7, opset_import: ["" : 13]>
probe (float[1, 3, 32, 32] images) => (float[1, 16, 256] output0)
<
    int64[2] starts = {0, 0}, int64[2] ends = {32, 32}, int64[2] axes = {2, 3},
    int64[2] steps = {2, 2}, int64[2] halves = {8, 8}, int64[3] table = {1, 16, 256},
    int64[1] last = {2}, float[4] twice = {1, 1, 2, 2}, float low = {0}, float high = {6}
>
{
    sliced = Slice(images, starts, ends, axes, steps)
    stem = Conv <pads = [1, 1, 1, 1]> (sliced, stem_weights, stem_bias)
    gate = Sigmoid(stem)
    silu = Mul(stem, gate)
    left, right = Split <axis = 1> (silu, halves)
    depthwise = Conv <pads = [1, 1, 1, 1], group = 8> (left, depthwise_weights)
    clipped = Clip(depthwise, low, high)
    leaky = LeakyRelu(right)
    largest = MaxPool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (leaky)
    halved = AveragePool <kernel_shape = [2, 2], strides = [2, 2]> (largest)
    doubled = Resize <
        coordinate_transformation_mode = "asymmetric", mode = "nearest", nearest_mode = "floor"
    > (halved, , twice)
    joined = Concat <axis = 1> (clipped, doubled)
    normal = BatchNormalization(joined, scale, shift, mean, variance)
    positive = Relu(normal)
    pooled = GlobalAveragePool(positive)
    averaged = ReduceMean <axes = [2, 3]> (positive)
    squeezed = Sub(pooled, averaged)
    excited = HardSigmoid(squeezed)
    fused = Add(positive, excited)
    rows = Reshape(fused, table)
    columns = Transpose <perm = [0, 2, 1]> (rows)
    likeness = MatMul(rows, columns)
    attention = Softmax <axis = 2> (likeness)
    attended = MatMul(attention, rows)
    grown = Exp(attended)
    total = ReduceSum(grown, last)
    output0 = Div(grown, total)
}
"""
_WEIGHTS = {
    "stem_weights": (16, 3, 3, 3),
    "depthwise_weights": (8, 1, 3, 3),
    **dict.fromkeys(("stem_bias", "scale", "shift", "mean", "variance"), (16,)),
}


def probe_model() -> onnx.ModelProto:
    """A board that cannot build and time this cannot take part in a search."""
    model, rng = onnx.parser.parse_model(_TEXT), np.random.default_rng(0)
    for name, shape in _WEIGHTS.items():
        values = rng.uniform(0.01, 0.1, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return model
