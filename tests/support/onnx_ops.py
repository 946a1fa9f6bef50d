"""What TensorRT 8.0 is known to parse."""

TENSORRT_8 = {"Add", "AveragePool", "BatchNormalization", "Clip", "Concat", "Conv", "Div", "Exp"}
TENSORRT_8 |= {"GlobalAveragePool", "HardSigmoid", "Identity", "LeakyRelu", "MaxPool", "Mul"}
TENSORRT_8 |= {"ReduceMean", "ReduceSum", "Relu", "Reshape", "Resize", "Sigmoid", "Slice", "Split"}
TENSORRT_8 |= {"MatMul", "Softmax", "Sub", "Transpose"}


def assert_tensorrt_8_reads(model):
    assert (model.opset_import[0].version, model.ir_version) == (13, 7)
    initializers = {tensor.name for tensor in model.graph.initializer} | {""}
    for node in model.graph.node:
        assert node.op_type in TENSORRT_8
        if node.op_type in ("Clip", "Resize", "Slice", "Split"):
            assert set(node.input[1:]) <= initializers, node
        for attribute in node.attribute:
            assert (
                attribute.name != "coordinate_transformation_mode" or attribute.s == b"asymmetric"
            )
