"""No advice that the figures do not bear out."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given as for_any
from hypothesis import strategies as st

from nasx import api
from nasx.report.answer import baseline_verdicts, nothing_learnt, verdict, verdicts_by_budget
from nasx.report.outlook import outlook
from nasx.report.tables import results_json
from nasx.search.recommendation import Adviser
from nasx.spec.candidate import Candidate
from nasx.spec.descent import Parent
from nasx.spec.space import load_space
from nasx.study.results import Results
from nasx.study.settings import SearchMethod
from nasx.study.trial import Baseline
from nasx.study.words import model_name
from tests.support.constant_onnx import SIDE, constant_detector
from tests.support.scenes import CLASSES, FIXED_BOXES, put
from tests.support.studies import SETUP, finalist, given, settings_with, trial, write_study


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
    assert adviser.recommendation is None and "within 5 ms" in nothing_learnt(adviser)


def test_a_baseline_that_scores_about_zero_gets_no_verdict():
    write_study("s", [trial(0, 0.3, 1), given(1, 0.002, 9)])
    (text,) = baseline_verdicts(Adviser(api.pareto("s")))
    assert "nothing is compared" in text and "gains" not in text


def test_a_verdict_says_what_bends_a_baselines_score():
    origin = Baseline(name="m.onnx", content="", missing_classes=("bus",), may_have_seen_val=True)
    write_study("s", [trial(0, 0.3, 1), given(1, 0.2, 9).model_copy(update={"origin": origin})])
    (text,) = baseline_verdicts(Adviser(api.pareto("s")))
    assert "count as 0: bus" in text and "may have trained" in text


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
    assert "12 validation images are nearly the same" in page.read_text()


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


@for_any(
    st.lists(
        st.tuples(
            st.integers(1, 9),
            st.integers(0, 5),
            st.integers(1, 3),
            st.sampled_from([trial, trial, finalist, given]),
        ),
        max_size=8,
    ),
    st.sampled_from(["latency", "params"]),
    st.integers(1, 10),
)
def test_the_pages_steps_give_the_terminals_verdict_at_every_budget(rows, x, limit_ms):
    trials = [make(n, ap / 10, ms, parameters=size) for n, (ms, ap, size, make) in enumerate(rows)]
    results = Results(
        study="s",
        settings=settings_with(),
        device=SETUP,
        trials=trials,
        x=x,
        max_latency_ms=limit_ms,
    )
    wanted = verdict(Adviser(results))
    steps = [found for ms, found in verdicts_by_budget(Adviser(results)) if ms <= limit_ms]
    assert steps[-1] == wanted if steps else wanted.trial is None


def test_a_large_loss_is_called_one_and_more_of_the_same_search_is_not_advised():
    write_study("s", [trial(0, 0.128, 5, epochs=5), given(1, 0.437, 16.1)])
    adviser = Adviser(api.pareto("s", max_latency_ms=5.37))
    found, advice = verdict(adviser), outlook(adviser)
    assert "keeps 29% of your model's AP" in found.warning and "Recommended" not in found.headline
    assert "loses 0.309" in found.lines[1] and "trained for 5 epochs" in found.lines[3]
    assert "0.309 AP behind" in advice.text and "--from mine.onnx" in advice.command


def test_models_have_names_that_a_person_would_use():
    parent = Parent(spec=Candidate.preset("yolov8-n"), baseline="a/best.pt", content="1")
    space = load_space("edge_detector").with_parents({"best.pt": parent}, alone=False)
    settings = settings_with(space=space, method=SearchMethod(baselines=["a/best.pt"]))
    names = {
        "yours at 640x480, narrower deep layers": {"parent": "best.pt", "child.width_16": 0.5},
        "yours at 640x480, narrower last stage": {"parent": "best.pt", "child.width_32": 0.5},
        "yolox-nano at 640x480": {"parent": "yolox-nano", "image_size": 640},
        "csp at 640x480, width 0.333, fpn neck": {
            "parent": "none",
            "backbone.name": "csp",
            "width": 1 / 3,
            "rfcr.inputs": 0,
            "neck.kind": "fpn",
        },
    }
    for name, params in names.items():
        assert model_name(trial(0, 0.1, 1, params=params), settings) == name
