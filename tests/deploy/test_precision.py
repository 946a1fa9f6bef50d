import json
import shutil
from pathlib import Path

import onnx
import pytest
import torch

from nasx import api
from nasx.common.progress import SILENT
from nasx.data.loading import load_dataset
from nasx.deploy.quantisation import int8, interpreter, tuning
from nasx.deploy.quantisation.calibration import Calibration, traits
from nasx.deploy.quantisation.half import to_half
from nasx.deploy.quantisation.int8_layout import Int8Layout
from nasx.deploy.quantisation.interpreter import Interpreter
from nasx.deploy.quantisation.lowering import lowered
from nasx.deploy.quantisation.qdq import with_qdq
from nasx.deploy.quantisation.scoring import Scorer
from nasx.inference.frames import as_input
from tests.support.onnx_ops import assert_tensorrt_takes_int8

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def _brief(monkeypatch):
    monkeypatch.setattr(int8, "CALIBRATION_IMAGES", 8)
    monkeypatch.setattr(tuning, "STEPS", 30)


@pytest.fixture
def scorer(shapes):
    return Scorer(load_dataset(shapes), "model")


def scale_first_channel(model, factor):
    """The same function, but for one channel between the first two convolutions."""
    graph = model.graph
    first, second = [node for node in graph.node if node.op_type == "Conv"][:2]
    stored = {tensor.name: tensor for tensor in graph.initializer}
    scales = torch.ones(1, stored[first.input[1]].dims[0], 1, 1).numpy()
    scales[0, 0] = factor
    weights = stored[second.input[1]]
    values = onnx.numpy_helper.to_array(weights) / scales
    weights.CopyFrom(onnx.numpy_helper.from_array(values, weights.name))
    graph.initializer.append(onnx.numpy_helper.from_array(scales, "scales"))
    scaling = onnx.helper.make_node("Mul", [second.input[0], "scales"], ["scaled"])
    second.input[0] = "scaled"
    graph.node.insert(list(graph.node).index(second), scaling)
    return model


@pytest.mark.parametrize("target", ["tensorrt", "onnxruntime"])
def test_int8_is_scored_before_it_is_written(trained, shapes, target):
    done = api.export(trained.folder, Path("out"), precision="int8", target=target, tolerance=0.05)
    found, scored = done.accuracy, api.evaluate(done.path, shapes)
    assert found.int8_share >= 0.8 and found.float_ap - found.ap <= 0.05
    assert (scored.precision, scored.scores.ap) == ("int8", pytest.approx(found.ap))
    assert scored.at_threshold == scored.best_f1 == found.best_f1
    if target == "tensorrt":
        assert_tensorrt_takes_int8(onnx.load(done.path))
    assert (done.speed is None) == (target == "tensorrt")


def test_a_sensitive_layer_stays_in_float(shipped, scorer):
    model = scale_first_channel(onnx.load(shipped), 1000)
    float_ap, quantiser = scorer.scores(model).ap, int8.Quantiser(model, "symmetric", scorer)
    assert scorer.scores(quantiser.whole()).ap < float_ap - 0.1
    found = quantiser.within(float_ap, 0.05)
    assert 0.5 < found.share < 1 and found.ap >= float_ap - 0.05
    assert "scaled" in {node.input[0] for node in found.model.graph.node if node.op_type == "Conv"}


def test_a_fine_tuning_brings_int8_nearer_to_float(shipped, scorer):
    model = onnx.load(shipped)
    layout, predictor = Int8Layout(model, "integer"), scorer.predictor(model)
    train, val = (predictor.frames(scorer.dataset.split(name)) for name in ("train", "val"))
    ranges = Calibration.of(
        model, layout, list(map(as_input, train.images(train.in_order(1)[:4])))
    ).ranges
    before = with_qdq(model, layout, layout.convolutions, ranges)
    after = tuning.tuned(before, model, train, CPU, SILENT)
    images = as_input(next(val.images(val.in_order(12))))
    exact, *found = (Interpreter(each, CPU)(images) for each in (model, before, after))
    errors = [(traits(each, exact) - traits(exact, exact)).norm() for each in found]
    assert errors[1] < errors[0]


def test_fp16_loses_next_to_nothing_and_an_overflow_is_refused(shipped, scorer):
    _, found = lowered(onnx.load(shipped), "fp16", "symmetric", scorer, 0.01, SILENT)
    assert found.ap == pytest.approx(found.float_ap, abs=0.01)
    with pytest.raises(api.NasxError, match="overflows in FP16"):
        lowered(
            scale_first_channel(onnx.load(shipped), 60000),
            "fp16",
            "symmetric",
            scorer,
            0.01,
            SILENT,
        )


def test_fp16_is_rounded_alike_whether_or_not_an_operator_is_widened(shipped, monkeypatch):
    half = Interpreter(to_half(onnx.load(shipped)), CPU)
    images = torch.rand(2, 3, 96, 96, generator=torch.Generator().manual_seed(0))
    direct = half(images)
    monkeypatch.setattr(interpreter, "_ROUNDED_ONCE", {"Cast"})
    torch.testing.assert_close(direct, half(images), atol=1e-3, rtol=1e-3)


def test_a_lower_precision_needs_data(trained):
    record = Path(shutil.copytree(trained.folder, "moved"), "model.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"data": "/gone"}))
    with pytest.raises(api.NasxError, match="Give --data"):
        api.export("moved", Path("lower.onnx"), precision="int8")
    assert not Path("lower.onnx").exists()


def test_a_search_in_int8_scores_its_front_in_int8(shapes, tiny_space):
    given = {"space": tiny_space, "data": str(shapes), "epochs": 1, "trials": 1}
    results = api.search(api.SearchOptions(**given, precision="int8", batch=2))
    assert "INT8, batch 2" in str(results.device)
    assert results.front[0].int8_score == pytest.approx(results.front[0].ap, abs=0.05)
