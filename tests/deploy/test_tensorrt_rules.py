import numpy as np
import onnx
import pytest

from nasx.artifacts.lookup import resolve
from nasx.deploy.onnx.file import open_session
from nasx.deploy.onnx.graph_edits import make_initializers
from nasx.deploy.onnx.tensorrt_rules import tensorrt_problems
from nasx.deploy.quantisation.half import to_half
from nasx.deploy.quantisation.qdq import for_timing
from nasx.devices.probe import probe_model
from tests.support.onnx_ops import (
    assert_tensorrt_8_reads,
    assert_tensorrt_takes_int8,
    through_identity,
)

VERSIONS = [(8, 0, 1), (8, 2, 1), (8, 4, 1), (8, 5, 2), (11, 1, 0)]


@pytest.mark.parametrize(
    ("tensor", "rejecting"),
    [
        ("stem_bias", 3),
        ("stem_weights", 3),
        ("twice", 2),
        ("halves", 1),
        ("low", 1),
        ("high", 1),
        ("axes", 5),
        ("table", 0),
    ],
)
def test_each_rule_holds_up_to_its_version_and_is_mended(tensor, rejecting):
    model = through_identity(probe_model(), tensor)
    rejected = [version for version in VERSIONS if tensorrt_problems(model, version)]
    assert rejected == VERSIONS[:rejecting]
    make_initializers(model.graph)
    assert_tensorrt_8_reads(model)


def one_channel_network():
    """Like YOLOX's objectness, its first convolution has a single output channel."""
    text = """<ir_version: 7, opset_import: ["" : 13]>
    g (float[1, 2, 1, 1] images) => (float[1, 2, 1, 1] output0)
    <float[1, 2, 1, 1] narrow = {1, -0.5}, float[1] bias = {0.25}, float[2, 1, 1, 1] wide = {1, 2}>
    {
        hidden = Conv(images, narrow, bias)
        output0 = Conv(hidden, wide)
    }"""
    return onnx.parser.parse_model(text)


def test_an_axis_beside_a_single_scale_is_rejected_by_8_0_only():
    model = for_timing(one_channel_network(), "symmetric")
    assert tensorrt_problems(model) == []
    single = next(node for node in model.graph.node if node.name == "narrow.q")
    single.attribute.append(onnx.helper.make_attribute("axis", 0))
    assert [version for version in VERSIONS if tensorrt_problems(model, version)] == VERSIONS[:1]


@pytest.mark.parametrize("form", ["symmetric", "integer"])
def test_a_layer_with_one_channel_runs_in_int8(form):
    model = for_timing(one_channel_network(), form)
    onnx.checker.check_model(model, full_check=True)
    (found,) = open_session(model).run(None, {"images": np.float32([[[[2]], [[1]]]])})
    assert found.ravel().tolist() == pytest.approx([1.75, 3.5], abs=0.1)


def test_tensorrt_8_0_reads_yolox_in_int8():
    model = resolve("yolox-nano", 64).as_onnx(classes=1)
    assert_tensorrt_takes_int8(for_timing(model, "symmetric"))


def test_half_precision_leaves_the_decoding_exact():
    text = """<ir_version: 7, opset_import: ["" : 13]>
    g (float[1, 1, 1, 2] images) => (float[1, 1, 1, 2] output0)
    <float[1, 1, 1, 1] weight = {2}, float centre = {1200.125}>
    {
        offsets = Conv(images, weight)
        output0 = Add(offsets, centre)
    }"""
    half = to_half(onnx.parser.parse_model(text))
    onnx.checker.check_model(half, full_check=True)
    kinds = {tensor.name: tensor.data_type for tensor in half.graph.initializer}
    assert kinds == {"weight.half": onnx.TensorProto.FLOAT16, "centre": onnx.TensorProto.FLOAT}
    (found,) = open_session(half).run(None, {"images": np.float32([[[[0.125, 0.5]]]])})
    assert found.ravel().tolist() == [1200.375, 1201.125]
