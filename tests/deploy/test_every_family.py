"""One small network of each family, through every form in which it can ship."""

from functools import cache

import cv2
import numpy as np
import pytest
import torch

from nasx.deploy.onnx.batch import with_batch
from nasx.deploy.onnx.file import open_session
from nasx.deploy.onnx.quantised import is_quantised
from nasx.deploy.onnx.to_onnx import to_onnx
from nasx.deploy.quantisation.half import to_half
from nasx.deploy.quantisation.interpreter import Interpreter
from nasx.deploy.quantisation.qdq import for_timing
from nasx.models.detector import untrained
from nasx.spec.candidate import Candidate
from tests.support.onnx_ops import assert_tensorrt_8_reads, assert_tensorrt_takes_int8, structure_of

FAMILIES = [
    *("yoga-n", "yolov5-n", "yolov5u-n", "yolov8-n", "yolo11-n", "yolo26-n", "yolox-nano"),
    *("yolo-ret-m0.75", "yolo-ret-eb3", "yolov4-tiny"),
]
IMAGE = {"images": np.random.default_rng(0).random((1, 3, 64, 96), np.float32)}


@pytest.fixture(scope="module", params=FAMILIES)
def family(request):
    """Its scope keeps a family's tests together, so that one worker exports it for all."""
    return request.param


def network(family):
    return untrained(Candidate.preset(family).changed({"image_size": "96x64"}), 2)


@cache
def exported(family):
    model = to_onnx(network(family), ["a", "b"])
    return model, open_session(model).run(None, IMAGE)[0]


def test_the_timed_graph_has_the_trained_ones_structure(family):
    """Training leaves no two tensors equal, and neither does this noise."""
    trained, rng = network(family), torch.Generator().manual_seed(0)
    for weight in trained.parameters():
        weight.data += 1e-3 * torch.randn(weight.shape, generator=rng)
    timed, shipped = exported(family)[0], to_onnx(trained, ["a", "b"])
    assert_tensorrt_8_reads(timed)
    assert structure_of(timed) == structure_of(shipped)


def test_half_precision_gives_the_same_boxes(family):
    model, expected = exported(family)
    (found,) = open_session(to_half(model)).run(None, IMAGE)
    assert not np.array_equal(found, expected)
    np.testing.assert_allclose(found, expected, rtol=0.02, atol=0.2)


def test_opencv_gives_the_same_output(family):
    model, expected = exported(family)
    network = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
    network.setInput(IMAGE["images"])
    np.testing.assert_allclose(network.forward(), expected, rtol=1e-3, atol=1e-2)


def test_a_batch_gives_each_image_its_own_output(family):
    model, expected = exported(family)
    images = np.concatenate([IMAGE["images"] / 2, IMAGE["images"]])
    (found,) = open_session(with_batch(model, 2)).run(None, {"images": images})
    np.testing.assert_allclose(found[1:], expected, rtol=1e-3, atol=1e-3)
    interpreted = Interpreter(model, torch.device("cpu"))(torch.from_numpy(images))
    np.testing.assert_allclose(interpreted, found, rtol=1e-3, atol=1e-2)


def test_both_forms_of_int8_run(family):
    model, expected = exported(family)
    for_tensorrt = for_timing(model, "tensorrt")
    assert_tensorrt_takes_int8(for_tensorrt)
    for quantised in for_tensorrt, for_timing(model, "onnxruntime"):
        (found,) = open_session(quantised).run(None, IMAGE)
        assert is_quantised(quantised) and found.shape == expected.shape
