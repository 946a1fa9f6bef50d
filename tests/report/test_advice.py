"""No advice that the figures do not bear out."""

import json
import shutil
from pathlib import Path

import pytest

from nasx import api
from nasx.report.advice import Adviser
from nasx.report.tables import results_json
from nasx.study.trial import Baseline
from tests.support.constant_onnx import SIDE, constant_detector
from tests.support.scenes import CLASSES, FIXED_BOXES, put
from tests.support.studies import SETUP, given, trial, write_study


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"usual_box": 0.005, "epochs": 99}, "3 px across"),
        ({"epochs": 2, "images": {"train": 100}}, "too short a training"),
        ({"epochs": 200, "images": {"train": 20}}, "too little data"),
        ({"epochs": 99, "images": {"train": 500}}, "labels"),
    ],
)
def test_when_nothing_was_learnt_nothing_is_recommended(settings, cause):
    write_study("s", [trial(0, 0.0, 1), trial(1, 0.0004, 2)], **settings)
    document = results_json(api.pareto("s"))
    assert document["recommended"] is None and cause in document["nothing_learnt"]


def test_nor_the_only_model_within_a_budget_if_it_finds_nothing():
    write_study("s", [trial(0, 0.001, 1), trial(1, 0.4, 9)])
    adviser = Adviser(api.pareto("s", max_latency_ms=5))
    assert adviser.recommendation is None and "within 5 ms" in adviser.nothing_learnt()


def test_a_baseline_that_scores_about_zero_gets_no_verdict():
    write_study("s", [trial(0, 0.3, 1), given(1, 0.002, 9)])
    (verdict,) = Adviser(api.pareto("s")).verdicts()
    assert "nothing is compared" in verdict and "gains" not in verdict


def test_a_verdict_says_what_bends_a_baselines_score():
    origin = Baseline(name="m.onnx", content="", missing_classes=("bus",), may_have_seen_val=True)
    write_study("s", [trial(0, 0.3, 1), given(1, 0.2, 9).model_copy(update={"origin": origin})])
    (verdict,) = Adviser(api.pareto("s")).verdicts()
    assert "count as 0: bus" in verdict and "may have trained" in verdict


@pytest.mark.parametrize("x", ["latency", "params", "flops", "size", "energy"])
def test_no_axis_recommends_a_model_that_is_clearly_worse_than_the_users(x):
    points = [(0.02, 1), (0.3, 1.2), (0.32, 5)]
    searched = [
        trial(n, ap, ms, parameters=int(ms * 1e5), macs=int(ms * 1e7), size_bytes=int(ms * 1e5))
        for n, (ap, ms) in enumerate(points)
    ]
    write_study("s", [*searched, given(3, 0.437, 16, parameters=2 * 10**6, macs=10**9)])
    assert Adviser(api.pareto("s", x=x)).recommendation.trial.given


def test_an_onnx_baseline_of_format_2_gets_its_counts(pytestconfig):
    folder = Path(
        shutil.copytree(pytestconfig.rootpath / "tests/study/stored/format2", "studies/s")
    )
    record = json.loads((folder / "trials/0/trial.json").read_text())
    record |= {"key": "", "parameters": None, "macs": None, "ap": 0.437, "name": "mine.onnx"}
    put(folder / "trials/0/trial.json", json.dumps(record))
    constant_detector(folder / "trials/0/model.onnx", FIXED_BOXES, CLASSES)
    results = api.pareto("s", x="params")
    assert (results.baselines[0].parameters, results.baselines[0].macs) == (108, 108 * SIDE**2)
    assert Adviser(results).recommendation.trial.given


def test_near_copies_are_counted_in_the_json_and_the_page():
    write_study("s", [trial(0, 0.3, 1)], near_copies={"val": 12, "test": 0})
    *_, results, page = api.write_report(api.pareto("s"))
    assert json.loads(results.read_text())["near_copies"] == {"val": 12, "test": 0}
    assert "12 val images" in page.read_text()


def test_the_page_names_no_login_and_no_folder_of_an_error():
    device = SETUP.model_copy(update={"remote": "ada@lab-nano"})
    reason = "On ada@lab-nano: /home/ada/my data/a.jpg and /opt/private/b.so are missing."
    write_study(
        "s",
        [trial(0, None, 1, status="failed", reason=reason)],
        device=device,
        data="/home/ada/my data",
    )
    page = api.write_report(api.pareto("s"))[-1].read_text()
    assert "a.jpg and b.so are missing" in page and "ada@" not in page and "/home" not in page


def test_results_as_a_dataframe():
    write_study("s", [trial(0, 0.3, 2), trial(1, None, None, status="failed", parameters=None)])
    table = api.pareto("s").dataframe().set_index("trial")
    assert table.loc[0, ["ap", "latency_ms", "ghost_ratio"]].tolist() == [0.3, 2, 1]
    assert (
        table["state"].tolist() == ["complete", "failed"] and table["parameters"].dtype == "Int64"
    )
