import csv
import math
import random
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given as for_any
from hypothesis import strategies as st

from nasx import api
from nasx.report import papers
from nasx.report import published as figures
from nasx.report.answer import baseline_verdicts
from nasx.report.effects import effects, what_mattered
from nasx.report.fronts import comparable
from nasx.search.recommendation import Adviser
from nasx.spec.space import load_space
from nasx.study.view import StudyView
from tests.support.studies import PARAMS, SETUP, finalist, given, settings_with, trial, write_study

FRONT = [trial(0, 0.1, 1), trial(1, 0.4, 2), trial(2, 0.41, 8), trial(3, 0.5, 30)]


@for_any(st.lists(st.tuples(st.integers(1, 5), st.integers(0, 4), st.booleans()), max_size=12))
def test_a_studys_front_is_the_brute_force_one(rows):
    states = ["pruned", "trained"]
    trials = [trial(n, ap / 4, ms, status=states[done]) for n, (ms, ap, done) in enumerate(rows)]
    done = [(t.latency_ms, -t.ap, t.trial) for t in trials if t.state == "complete"]
    best = [a for a in done if not any(b < a and b[1] <= a[1] for b in done)]
    assert [t.trial for t in StudyView.of_search(settings_with(), trials).front] == [
        number for *_, number in sorted(best)
    ]


def test_users_text_stays_text():
    trials = [trial(0, 0.3, 2), trial(1, None, 1, status="failed", reason="=1+1")]
    write_study("$x_^$", [*trials, given(2, 0.2, 1, "$\\frac$.onnx")])
    files = {file.name: file for file in api.write_report(api.pareto("$x_^$"))}
    with files["trials.csv"].open() as file:
        rows = list(csv.DictReader(file))
    assert (rows[0]["ap"], rows[0]["latency_ms"], rows[1]["reason"]) == ("0.3", "2.0", "'=1+1")
    assert "$x_^$: AP against latency" in files["ap_latency.svg"].read_text()
    assert files["ap_flops.pdf"].read_bytes().startswith(b"%PDF")
    assert "| 0 | 0.300 |" in files["front.md"].read_text()


@pytest.mark.parametrize(
    ("options", "number", "words"),
    [
        ({}, 1, "gains 0.100 AP, for 15.0 times the latency"),
        ({"max_latency_ms": 10}, 2, "cannot tell it from trial 1"),
        ({"min_fps": 100, "overhead_ms": 3}, 1, "most accurate of those tried within"),
        ({"min_fps": 10, "max_latency_ms": 1.5}, 0, "most accurate of those tried within"),
    ],
)
def test_the_recommendation(options, number, words):
    write_study("s", FRONT)
    advice = Adviser(api.pareto("s", **options)).recommendation
    assert advice.trial.trial == number and words in advice.reason


@pytest.mark.parametrize(
    ("ap", "recommended", "words"),
    [(0.6, 4, "keep yours"), (0.1, 1, "trial 1 gains 0.300; trial 0 matches it at 4.0 times")],
)
def test_a_baseline_that_no_trial_beats_is_on_the_front_and_wins(ap, recommended, words):
    write_study("s", [*FRONT, given(4, ap, 4)])
    adviser = Adviser(api.pareto("s", max_latency_ms=5))
    assert (4 in [t.trial for t in adviser.results.front]) == (recommended == 4)
    assert (
        adviser.recommendation.trial.trial == recommended and words in baseline_verdicts(adviser)[0]
    )


def test_effects_go_to_the_axis_that_has_them():
    trials = [
        trial(
            n,
            size / 1000,
            size / 64 * ghost,
            params=PARAMS | {"image_size": size, "ghost_ratio": ghost},
        )
        for n, (size, ghost) in enumerate((s, g) for s in (64, 128, 256, 512) for g in (1, 2))
    ]
    write_study("s", trials)
    (size,), on_latency, *_ = effects(api.pareto("s"))
    assert (size.axis, size.size) == ("image_size", pytest.approx(0.448, rel=0.1))
    assert [(each.axis, round(math.exp(each.size))) for each in on_latency] == [
        ("image_size", 8),
        ("ghost_ratio", 2),
    ]
    assert what_mattered(api.pareto("s")).startswith(
        "Taking the input size from 64 to 512 changed AP"
    )


def test_noise_and_single_trials_are_no_effects():
    space, rng = load_space("yoga_scaling"), random.Random(0)
    points = [space.draw(rng) | {"neck.fusion": "concat"} for _ in range(20)]
    trials = [
        trial(n, rng.gauss(0.3, 0.03), rng.uniform(4, 5), params=p) for n, p in enumerate(points)
    ]
    write_study("s", [*trials, trial(20, 0.9, 4.5, params=PARAMS | {"neck.fusion": "iaff"})])
    text = what_mattered(api.pareto("s"))
    assert text.startswith("These show no effect") and text.endswith("enough to tell: fusion.")


def test_resizes_and_long_trainings_count_for_what_mattered():
    trials = [
        make(n, size / 1000 + gain, size / 64, params=PARAMS | {"image_size": size})
        for make, gain, first in ((partial(trial, stage="inherited"), 0, 0), (finalist, 0.1, 4))
        for n, size in enumerate((128, 192, 256, 320), first)
    ]
    write_study("s", trials)
    text = what_mattered(api.pareto("s"))
    assert "input size from 128 to 320 changed AP by +0.19" in text and "epochs from 1 to 9" in text


def test_the_figure_shows_the_budget_and_the_front_beyond_it():
    write_study("s", FRONT)
    files = {file.name: file for file in api.write_report(api.pareto("s", max_latency_ms=5))}
    figure = files["ap_latency.svg"].read_text()
    assert "Budget, 5 ms" in figure and "Pareto front" in figure
    assert "Other trials" not in figure


def test_a_notebook_gets_a_table_and_a_plot():
    write_study("s", [*FRONT, given(4, 0.3, 9, "<b>.onnx")])
    results = api.pareto("s", min_fps=100, overhead_ms=1)
    shown = results._repr_html_()
    assert len(repr(results)) < 150 and "Recommended: trial 2" in repr(results)
    assert "<table" in shown and "data:image/png" in shown and "<b>" not in shown


def test_only_comparable_studies_and_papers_share_axes():
    coco = {"classes": list(map(str, range(80))), "images": {"val": 5000}}
    changes = {
        "a": {},
        "b": {"epochs": 9},
        "board": {"device": SETUP.model_copy(update={"threads": 2})},
        "metric": {"metric": "ap50"},
        "coco": {"fingerprint": "other", **coco},
    }
    for name, change in changes.items():
        write_study(name, FRONT, **change)
    studies = [api.pareto(name) for name in changes]
    assert [len(group) for group in comparable(studies, "latency")] == [2, 1, 1, 1]
    assert [len(group) for group in comparable(studies, "params")] == [3, 1, 1]
    shared = [figures.beside_study(s, x)[1] for s in studies[::4] for x in ("params", "latency")]
    assert shared == [False, False, True, False]
    assert "not measured here" in api.write_overlay(studies[3:], published=True)[1].read_text()


def test_the_reproduction_is_the_one_in_the_repository(monkeypatch, pytestconfig):
    some = [row for row in figures.published() if row.model in ("YOGA-n", "YOLO-ReT-M0.75 320")]
    monkeypatch.setattr(figures, "published", lambda: some)
    yoga, ret = (model["counted"] for model in api.reproduce().models)
    assert (yoga["parameters"], round(yoga["folded_parameters"], -3)) == (1_972_806, 1_966_000)
    assert yoga["thop_gflops"] == pytest.approx(4.9, rel=0.03) and round(ret["size_mib"], 1) == 7.2
    kept = (pytestconfig.rootpath / "reports/papers/counts.csv").read_text().splitlines()
    assert set(Path("reports/papers/counts.csv").read_text().splitlines()) <= set(kept)


def test_a_study_file_runs_small_and_stands_beside_the_paper(shapes, pytestconfig):
    options = api.SearchOptions.read(pytestconfig.rootpath / "studies/yoga_ablation.yaml")
    models = dict(list(options.models.items())[:1])
    small = {"data": str(shapes), "epochs": 1, "image_size": 32, "seeds": [3, 4], "models": models}
    results = api.search(options.model_copy(update=small))
    weights = {file.read_bytes() for file in Path("studies").rglob("last.safetensors")}
    assert len(weights) == 2 and len({t.graph for t in results.trials}) == 1
    _, row = papers.study_table(results)
    assert row[3] == "2" and "28.4 AP on COCO at 640 px (other data or metric)" in row[-1]
