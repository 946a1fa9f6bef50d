"""What TensorRT 8.0 is known to parse."""

import onnx

from nasx.devices.probe import probe_model
from nasx.export.tensorrt_rules import tensorrt_problems

TENSORRT_8 = {"Add", "AveragePool", "BatchNormalization", "Clip", "Concat", "Conv", "Div", "Exp"}
TENSORRT_8 |= {"GlobalAveragePool", "HardSigmoid", "LeakyRelu", "MaxPool", "Mul"}
TENSORRT_8 |= {"ReduceMean", "ReduceSum", "Relu", "Reshape", "Resize", "Sigmoid", "Slice", "Split"}
TENSORRT_8 |= {"MatMul", "Softmax", "Sub", "Transpose"}


def assert_tensorrt_8_reads(model):
    assert (model.opset_import[0].version, model.ir_version) == (13, 7)
    assert tensorrt_problems(model) == []
    probed = {node.op_type for node in probe_model().graph.node}
    for node in model.graph.node:
        assert node.op_type in TENSORRT_8 & probed
        for attribute in node.attribute:
            assert (
                attribute.name != "coordinate_transformation_mode" or attribute.s == b"asymmetric"
            )


def through_identity(model, tensor):
    """The model as torch writes it when this tensor equals another."""
    next(each for each in model.graph.initializer if each.name == tensor).name = "shared"
    model.graph.node.insert(0, onnx.helper.make_node("Identity", ["shared"], [tensor]))
    return model


def structure_of(model):
    nodes = [(node.op_type, list(node.input), list(node.output)) for node in model.graph.node]
    return nodes, {tensor.name: list(tensor.dims) for tensor in model.graph.initializer}
