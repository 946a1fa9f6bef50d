import numpy as np
import onnx
import pytest

from nasx.deploy.onnx.file import open_session
from nasx.deploy.onnx.graph_edits import make_initializers
from nasx.deploy.onnx.tensorrt_rules import tensorrt_problems
from nasx.deploy.quantisation.half import to_half
from nasx.devices.probe import probe_model
from tests.support.onnx_ops import assert_tensorrt_8_reads, through_identity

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
