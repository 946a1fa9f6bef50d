"""One small network of each family, through every form in which it can ship."""

from functools import cache

import numpy as np
import pytest
import torch

from nasx.export.half import to_half
from nasx.export.onnx_file import open_session
from nasx.export.to_onnx import to_onnx
from nasx.models.detector import untrained
from nasx.spec.candidate import Candidate
from tests.support.onnx_ops import assert_tensorrt_8_reads, structure_of

FAMILIES = [
    *("yoga-n", "yolov5-n", "yolov5u-n", "yolov8-n", "yolo11-n", "yolo26-n", "yolox-nano"),
    *("yolo-ret-m0.75", "yolo-ret-eb3", "yolov4-tiny"),
]
IMAGE = {"images": np.random.default_rng(0).random((1, 3, 64, 96), np.float32)}
pytestmark = pytest.mark.parametrize("family", FAMILIES)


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
