"""Files that Ultralytics and YOLOX wrote give their own boxes and scores in nasx."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from nasx import api
from nasx.artifacts.lookup import resolve
from nasx.artifacts.weights import load_detector
from nasx.models.detector import Deployed
from nasx.spec.model import StagesSpec

KINDS = [".pt", "-plain.onnx", "-simplified.onnx", "-dynamic.onnx", "-half.onnx", "-nms.onnx"]
FILES = [(name, kind) for name in ("yolov8n", "yolo11n", "yolo26n") for kind in KINDS]
FILES += [(name, kind) for name in ("yolov5nu", "linear_sppf") for kind in KINDS[:3:2]]
RESCALED = ["yolov8_scaled", "yolo11_scaled", "yolo11_nested"]
RESCALED += ["yolov8n-p2", "yolo26n-p2", "yolov8n-p2-p4"]
FILES += [(name, kind) for name in RESCALED for kind in KINDS[:3:2]]
FILES += [("yolox_nano", kind) for kind in (".pth", "-decoded.onnx", "-undecoded.onnx")]
FILES += [("yolo11m", ".pt"), ("yolox_tiny", "-undecoded.onnx"), ("yolox_s", ".pth")]


def output_of(model, folder, size="own"):
    image = torch.from_numpy(np.load(folder / "images.npz")[size])
    with torch.no_grad():
        return model.predictor().network(image).numpy()


def assert_same(found, wanted, half=False):
    assert wanted[:, 4:].std() > 0.02, "The peer's network is dead, so any reading would pass."
    factor = 20 if half else 1
    np.testing.assert_allclose(found[:, 4:], wanted[:, 4:], atol=2e-4 * factor)
    np.testing.assert_allclose(found[:, :4], wanted[:, :4], atol=0.02 * factor, rtol=5e-4 * factor)


@pytest.mark.parametrize(("name", "kind"), FILES)
def test_a_file_gives_the_peers_output_at_its_own_size_and_at_another(peer_files, name, kind):
    file, wanted = peer_files / f"{name}{kind}", np.load(peer_files / f"{name}.npz")
    own = resolve(file, 128 if kind == ".pth" else None)
    assert_same(output_of(own, peer_files), wanted["own"], "half" in kind)
    other = resolve(file, "160x96").as_network("test")
    assert_same(output_of(other, peer_files, "other"), wanted["other"], "half" in kind)
    assert other.classes == (["0", "1", "2"] if "yolox" in name else ["green", "red", "blue"])


def test_the_multiples_are_read_off_the_shapes(peer_files):
    spec = api.inspect(peer_files / "yolov8_scaled.pt").spec
    made_as = spec.changed({"depth": 0.6, "width": 0.2, "max_channels": 768})
    assert spec.architecture() == made_as.architecture() and spec.stages == StagesSpec()


def test_an_end_to_end_file_keeps_its_one_to_one_branch(peer_files):
    model = resolve(peer_files / "yolo26n-end_to_end.onnx")
    listed = output_of(model, peer_files)[0]
    imported = model.as_network("test")
    found = output_of(imported, peer_files)[0]
    best = np.argsort(-found[4:].ravel())[:20]
    np.testing.assert_allclose(listed[4:, :20].max(0), found[4:].ravel()[best], atol=1e-4)
    np.testing.assert_allclose(listed[:4, :20], found[:4, best % found.shape[1]], atol=0.02)
    assert imported.predictor().nms_iou == model.predictor().nms_iou == 1

    # The checkpoint holds that branch too.
    both = resolve(peer_files / "yolo26n.pt").trained
    assert imported.candidate.head.end_to_end and not both.candidate.head.end_to_end
    network = load_detector(replace(both, candidate=imported.candidate))
    image = torch.from_numpy(np.load(peer_files / "images.npz")["own"])
    assert_same(Deployed(network)(image).detach().numpy(), found[None])


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("relu.pt", "model.3 has ReLU, where yolov8-n has SiLU"),
        ("relu-simplified.onnx", r"model.3/conv/Conv has Relu, where yolov8-n has SiLU"),
        ("wider.pt", "model.6.cv1 has a 1x1 kernel from 160 to 128 channels, where YOLOv8 has"),
        ("wider-simplified.onnx", "model.6/cv1/conv/Conv has a 1x1 kernel from 160 to 128"),
        ("rewired.pt", r"model.11 takes \[-1, 5\], where yolov8-n's takes \[-1, 6\]"),
        ("rewired-simplified.onnx", "the layers of yolov8-n, but gives other values"),
        ("seg.pt", "a model for segmentation"),
        ("seg-simplified.onnx", "a model for segmentation"),
        ("pose.pt", "a model for pose"),
        ("pose-simplified.onnx", "a model for pose"),
    ],
)
def test_another_network_is_refused_by_what_does_not_fit(peer_files, file, message):
    with pytest.raises(api.NasxError, match=message):
        api.inspect(peer_files / file)


def test_but_as_onnx_it_is_still_scored_and_timed(peer_files):
    wanted = np.load(peer_files / "wider.npz")["own"]
    assert_same(output_of(resolve(peer_files / "wider-simplified.onnx"), peer_files), wanted)
    listed = output_of(resolve(peer_files / "wider-nms.onnx"), peer_files)
    top = np.unravel_index(wanted[0, 4:].argmax(), wanted[0, 4:].shape)[1]
    np.testing.assert_allclose(listed[0, :4, 0], wanted[0, :4, top], atol=0.02)
    assert listed[0, 4:, 0].max() == pytest.approx(wanted[0, 4:].max(), abs=1e-4)
    assert api.profile([peer_files / "wider-nms.onnx"]).results[0].measurement.latency_ms > 0
    with pytest.raises(api.NasxError, match=r"model.6.*cannot change the fixed input size"):
        resolve(peer_files / "wider-simplified.onnx", 160)
