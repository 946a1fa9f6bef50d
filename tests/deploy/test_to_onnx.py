import onnx
import pytest

from nasx.common.errors import NasxError
from nasx.deploy.onnx.detector import OnnxDetector
from nasx.deploy.onnx.file import load_onnx, open_session
from nasx.deploy.onnx.to_onnx import to_onnx
from nasx.devices.graph import Graph
from nasx.models.detector import Deployed, Detector, untrained
from nasx.spec.candidate import Candidate
from tests.support.scenes import put

TINY = Candidate(width=0.0625, depth=0.1, image_size="96x64")


def test_an_export_that_differs_from_torch_is_refused(monkeypatch):
    right = Deployed.forward
    monkeypatch.setattr(Deployed, "forward", lambda self, images: right(self, images.flip(1)))
    with pytest.raises(NasxError, match="differs from torch"):
        to_onnx(untrained(TINY, 1), ["a"])


def test_a_graphs_key_ignores_weights_but_not_shapes():
    def key(detector):
        return Graph.of(to_onnx(detector, ["a"])).key

    other_anchors = TINY.changed({"head.anchors": [[[5, 7]] * 3] * 3})
    assert key(untrained(TINY, 1)) == key(Detector(other_anchors, 1))
    assert key(untrained(TINY, 1)) != key(untrained(TINY.changed({"image_size": 64}), 1))


def test_the_file_carries_names_and_size(tmp_path):
    names = ["it's", 'a "b"', "é\n"]
    onnx.save(to_onnx(untrained(TINY, 3), names), tmp_path / "m.onnx")
    model = OnnxDetector(load_onnx(tmp_path / "m.onnx"), "m.onnx")
    assert (model.metadata.names, model.input_wh) == (names, (96, 64))
    session = open_session(load_onnx(tmp_path / "m.onnx"))
    assert session.get_inputs()[0].shape == [1, 3, 64, 96]
    assert session.get_outputs()[0].shape == [1, 4 + 3, 63 * 96 * 64 // 1024]


def test_other_peoples_files(tmp_path):
    text = '<ir_version: 7, opset_import: ["" : 13]> g (float[N,3,H,W] x) => (float[N,3,H,W] y) {y = Relu(x)}'  # noqa: E501
    file = put(tmp_path / "open.onnx", onnx.parser.parse_model(text).SerializeToString())
    with pytest.raises(NasxError, match="Give --image-size"):
        load_onnx(file)
    assert open_session(load_onnx(file, (64, 32))).get_inputs()[0].shape == [1, 3, 32, 64]
    with pytest.raises(NasxError, match="not a detector"):
        OnnxDetector(load_onnx(file, (64, 32)), file)
    with pytest.raises(NasxError, match="ONNX"):
        load_onnx(put(tmp_path / "page.onnx", "<html>not found</html>"))
