"""What TensorRT 8.0 is known to parse."""

import onnx

from nasx.deploy.onnx.tensorrt_rules import tensorrt_problems
from nasx.devices.probe import probe_model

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


def assert_tensorrt_takes_int8(model):
    """NVIDIA's advice on Q/DQ, beyond the parser's own demands."""
    assert (model.opset_import[0].version, model.ir_version) == (13, 7)
    assert tensorrt_problems(model) == []
    nodes = model.graph.node
    stored = {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}
    makers = {name: node for node in nodes for name in node.output}
    scales = {n.input[0]: stored[n.input[1]] for n in nodes if n.op_type == "QuantizeLinear"}
    gated = {node.input[0] for node in nodes if node.op_type == "Sigmoid"}
    assert all(scale.dtype == "float32" for scale in scales.values())
    for node in nodes:
        if node.op_type == "Concat":
            tensors = [name for name in (*node.input, *node.output) if name in scales]
            assert len({float(scales[name]) for name in tensors}) <= 1
        if node.op_type != "Conv" or node.input[1] in stored:
            continue
        inputs, weights = (makers[makers[name].input[0]] for name in node.input[:2])
        kernels = stored[weights.input[0]]
        assert inputs.op_type == "QuantizeLinear" and scales[inputs.input[0]].shape == ()
        assert scales[weights.input[0]].size == len(kernels)
        assert [each.i for each in weights.attribute] == ([0] if len(kernels) > 1 else [])
        assert all(stored[name].dtype == "float32" for name in (weights.input[0], *node.input[2:]))
        assert not (node.output[0] in gated and (node.output[0] in scales or kernels.shape[1] == 1))
    assert makers[model.graph.output[0].name].op_type != "DequantizeLinear"
