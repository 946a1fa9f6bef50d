"""What every family must do, the parts in the docs included: train, resize and ship."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
import torch
import yaml

from nasx import api
from nasx.deploy.onnx.batch import with_batch
from nasx.deploy.onnx.counts import count_onnx
from nasx.deploy.onnx.file import open_session
from nasx.deploy.onnx.quantised import is_quantised
from nasx.deploy.onnx.to_onnx import to_onnx
from nasx.deploy.quantisation.half import to_half
from nasx.deploy.quantisation.interpreter import Interpreter
from nasx.deploy.quantisation.qdq import for_timing
from nasx.models.counts import count
from nasx.models.detector import Decoding, untrained
from nasx.models.families import BACKBONES, FAMILIES, HEADS, NECKS
from nasx.spec.candidate import Candidate
from nasx.spec.custom import REGISTERED
from tests.support import examples
from tests.support.onnx_ops import assert_tensorrt_8_reads, assert_tensorrt_takes_int8, structure_of
from tests.support.trainers import trainer_for

# A new family joins by itself, through its first preset.
MODELS = {each.title: (next(iter(each.presets)), {}) for each in FAMILIES if each.presets} | {
    "EfficientNet, FPN": ("yolo-ret-eb3", {"neck.kind": "fpn", "backbone.truncate": 8}),
    "BiFPN, anchor-free": ("yolov5-n", {"neck.kind": "bifpn", "head.kind": "anchor_free"}),
    "no neck": ("yolov4-tiny", {"neck.kind": "none", "head.max_stride": 16, "head.kind": "yolox"}),
    "the docs' parts": ("yolov5-n", yaml.safe_load(examples.SPACE)["set"]),
}
SMALL = {"image_size": "96x64", "width": 0.25, "depth": 0.33, "coco_weights": None}
IMAGE = {"images": np.random.default_rng(0).random((1, 3, 64, 96), np.float32)}


@pytest.fixture(scope="module", params=MODELS)
def family(request):
    """Its scope keeps a family's tests together, so that one worker exports it for all."""
    examples.run(examples.PARTS)
    yield request.param
    REGISTERED.clear()


def spec_of(family, **changes):
    preset, own = MODELS[family]
    return Candidate.preset(preset).changed(SMALL | own | changes)


def network(family, **changes):
    return untrained(spec_of(family, **changes), 2)


@cache
def exported(family):
    model = to_onnx(network(family), ["a", "b"])
    return model, open_session(model).run(None, IMAGE)[0]


def test_every_part_is_among_the_models():
    specs = list(map(spec_of, MODELS))
    assert {spec.backbone.name for spec in specs} >= BACKBONES.keys()
    assert {spec.neck.kind for spec in specs} >= NECKS.keys()
    assert {spec.head.kind for spec in specs} >= HEADS.keys()


def test_steps_on_one_batch_reach_every_weight_and_lower_its_loss(family, shapes):
    preset, own = MODELS[family]
    still = {"flip": 0, "scale": 1, "shift": 0, "colour": 0, "mosaic": 0, "black_padding": 0}
    recipe = {"recipe.batch_size": 2, "recipe.augment": still, "recipe.learning_rate": 0.005}
    trainer, batch = trainer_for(shapes, preset, **SMALL | own | recipe), np.arange(2)
    (pixels,) = trainer.train.images([batch])
    losses = [trainer.step(batch, pixels, i, np.random.default_rng(0)).sum() for i in range(6)]
    assert losses[-1] < losses[0]
    assert all(weight.grad is not None for weight in trainer.model.parameters())


def test_it_runs_at_another_size_as_if_built_for_that(family):
    image = torch.rand(1, 3, 160, 128, generator=torch.Generator().manual_seed(0))
    own, built_for_it = Decoding(network(family)), Decoding(network(family, image_size="128x160"))
    own(torch.from_numpy(IMAGE["images"]))
    found = own(image)
    assert torch.equal(found, built_for_it(image))
    cells = sum(128 * 160 // stride**2 for stride in own.detector.spec.strides)
    assert found.shape == (1, 6, cells * own.detector.head.per_cell)
    # The last box is that of the cell at the bottom right.
    assert (found[0, :2, -1] - torch.tensor([128, 160])).abs().max() < 64


def test_its_graph_has_the_macs_that_nasx_reports(family):
    # The graph also averages a box's bins by a convolution.
    assert count(network(family)).macs == pytest.approx(count_onnx(exported(family)[0])[1], 0.001)


def test_its_export_is_read_back(family):
    model, expected = exported(family)
    onnx.save(model, Path("model.onnx"))
    spec = spec_of(family)
    if spec.backbone.from_timm or spec.custom_parts:
        with pytest.raises(api.NasxError, match="only the trained model's folder"):
            api.load("model.onnx")
        return
    loaded = api.load("model.onnx")
    assert loaded.detector.spec.network() == spec.network()
    found = loaded(torch.from_numpy(IMAGE["images"])).detach()
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3)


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
    for_tensorrt = for_timing(model, "symmetric")
    assert_tensorrt_takes_int8(for_tensorrt)
    for quantised in for_tensorrt, for_timing(model, "integer"):
        (found,) = open_session(quantised).run(None, IMAGE)
        assert is_quantised(quantised) and found.shape == expected.shape
