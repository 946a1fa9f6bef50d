"""--board: latencies that are predicted, and their way to being measured."""

import os
from pathlib import Path

import numpy as np
import onnx
import optuna
import pytest

from nasx import api
from nasx.deploy.onnx.batch import with_batch
from nasx.deploy.onnx.counts import count_onnx
from nasx.deploy.onnx.to_onnx import to_onnx
from nasx.devices.graph import Graph
from nasx.devices.graph_work import work_of
from nasx.devices.predicted import PredictedBoard
from nasx.models.detector import untrained
from nasx.report.tables import results_json
from nasx.search.costs.operations import Operations
from nasx.spec.candidate import Candidate
from nasx.surrogate.work import by_kind, named
from tests.support.jetson_latency import simulated_ms
from tests.support.listener import Listener

ORIN = api.DeviceOptions(board="orin-nano")


@pytest.fixture
def options(shapes, tiny_space):
    given = {"space": tiny_space, "data": str(shapes), "study": "s", "epochs": 1, "trials": 2}
    return api.SearchOptions(**given, board="orin-nano")


def parsed(graph):
    return onnx.parser.parse_model(f'<ir_version: 7, opset_import: ["" : 13]> g {graph}')


def objectives():
    return optuna.load_study(
        study_name="nasx", storage="sqlite:///studies/s/optuna.db"
    ).metric_names


def test_a_file_has_the_work_of_its_network_and_about_its_published_latency():
    spec = Candidate.preset("yolox-nano").changed({"image_size": "320x320"})
    model = to_onnx(untrained(spec, 80), list(map(str, range(80))))
    assert work_of(model) == pytest.approx(Operations.of(spec, 80).inference)
    assert PredictedBoard(ORIN).measure(Graph.of(model)).latency_ms == pytest.approx(3.2, rel=0.2)


def test_a_transposed_convolution_has_its_macs_and_is_not_taken_for_depthwise():
    shapes = "(float[1, 32, 8, 8] x) => (float[1, 16, 16, 16] y)"
    model = parsed(f"{shapes} {{ y = ConvTranspose <strides = [2, 2]> (x, w) }}")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((32, 16, 2, 2), "f"), "w"))
    assert named(work_of(model))["spatial MACs"] == count_onnx(model)[1]


def test_a_file_unlike_the_published_ones_gets_no_prediction(graph):
    batched = with_batch(onnx.load_from_string(graph.data), 2)
    plain = parsed("(float[1, 3, 8, 8] x) => (float[1, 3, 8, 8] y) { y = Relu(x) }")
    for model, message in (batched, "larger batch"), (plain, "has none"):
        with pytest.raises(api.NasxError, match=message):
            PredictedBoard(ORIN).measure(Graph.of(model))


def test_a_predicted_study_is_labelled_until_a_board_has_measured_it(sshd, jetson, options):
    results = api.search(options.changed({"max_latency": 5}))
    document = results_json(results)
    assert document["predicted"] and all(trial["predicted"] for trial in document["trials"])
    assert results.dataframe().predicted.all() and objectives() == ["ap", "predicted_latency_ms"]
    assert not list(Path(os.environ["NASX_CACHE"]).glob("latency/*"))
    api.write_report(results)
    for name in "front.md", "ap_latency.svg", "index.html":
        assert "trtutils" in Path("reports/s", name).read_text()

    # This machine's CPU is no measurement of a Jetson.
    api.profile(study="s")
    assert api.pareto("s").predicted
    jetson.plan(simulated={"seed": 1})
    api.profile(device=sshd.options(), study="s")
    measured = api.pareto("s")
    assert not measured.predicted and measured.max_latency_ms == 5
    assert [other.predicted for other in measured.other_devices] == [True, False]
    for trial in measured.trials:
        assert not trial.predicted
        assert trial.latency_ms == pytest.approx(simulated_ms(by_kind(trial.work), 1), rel=1e-4)

    going_on = api.SearchOptions(study="s", **dict(sshd.options()))
    with pytest.raises(api.NasxError, match=r"\(predicted\), now .*--remeasure"):
        api.search(going_on)
    assert not api.search(going_on.changed({"remeasure": True})).predicted
    assert objectives() == ["ap", "latency_ms"]


@pytest.mark.parametrize(
    ("goal", "is_beyond"),
    [({"max_latency": 0.5}, True), ({"max_latency": 3}, False), ({"speedup": 3}, True)],
)
def test_the_plan_says_when_the_goal_is_beyond_the_board(options, tiny_spec, goal, is_beyond):
    listener = Listener()
    plan = api.plan(options.changed(goal | {"baseline": str(tiny_spec)}), listener)
    assert ("out of this board's reach" in listener.text) == is_beyond
    assert plan.fastest_ms > plan.goal_ms if is_beyond else plan.fastest_ms is None
