"""What a goal changes: what a point is worth, the front, and the answer."""

import json
import math

import numpy as np
import optuna
import pytest
from typer.testing import CliRunner

from nasx import api
from nasx.cli.main import app
from nasx.report.answer import verdict
from nasx.report.outlook import outlook
from nasx.report.tables import results_json
from nasx.search.goal import Goal
from nasx.search.recommendation import Adviser
from nasx.study.ledger import Ledger
from nasx.study.optuna_mirror import OptunaMirror
from nasx.study.settings import SearchMethod
from nasx.study.view import StudyView
from tests.support.fakes import timed
from tests.support.studies import finalist, given, settings_with, trial, write_study

MINE = SearchMethod(baselines=["mine.onnx"], finalists=1)
POINTS, EXTENT = [(math.log(1), 0.02), (math.log(8), 0.4)], (math.log(0.05), math.log(100))


@pytest.mark.parametrize(
    ("goal", "wanted"),
    [(Goal(), 3), (Goal(most_cost=10), 2), (Goal(least_score=0.3), 1), (Goal(your_cost=10), 1)],
)
def test_each_goal_prefers_its_own_part_of_the_front(goal, wanted):
    costs, scores = np.log([0.1, 6, 9.5, 20]), np.array([0.05, 0.35, 0.52, 0.7])
    assert goal.gains(POINTS, (costs, 0.01), (scores, 0.01), EXTENT, 0).argmax() == wanted


def test_the_marks_are_densest_at_the_goal_and_reach_from_the_users_cost_to_an_eighth():
    costs, weights, for_newcomers = Goal(most_cost=8, your_cost=16).marks(POINTS, EXTENT)
    assert np.exp(costs[[0, weights.argmax(), -1]]) == pytest.approx([2 * 2**0.25, 8, 16])
    assert (weights.sum(), for_newcomers.sum()) == pytest.approx((1.4, 1.02))


def view_of(trials, **settings):
    return StudyView.of_search(settings_with(method=MINE, **settings), trials)


def disturbed(each, slowdown):
    changes = {"flags": ("disturbed",), "slowdown": slowdown}
    return each.model_copy(update={"measurement": each.measurement.model_copy(update=changes)})


def test_a_disturbed_timing_does_not_ease_the_goal():
    assert view_of([disturbed(given(0, 0.4, 15), 1.5)], speedup=2).max_latency_ms == 5


@pytest.mark.parametrize(
    ("slowdown", "goal", "meets"),
    [
        (1.5, {"speedup": 2}, True),
        (1, {"speedup": 2}, False),
        (1.5, {"speedup": 2, "max_latency_ms": 6}, False),
        (1.5, {"max_latency_ms": 6}, False),
    ],
)
def test_only_a_speed_up_is_met_by_a_model_that_was_slowed_with_its_baseline(slowdown, goal, meets):
    trials = [disturbed(given(0, 0.4, 15), 1.5), disturbed(trial(1, 0.3, 7.2), slowdown)]
    assert view_of(trials, **goal).within_limit(trials[1]) is meets


def answer_for(trials, **goal):
    write_study("s", trials, method=MINE, **goal)
    return results_json(api.pareto("s"))


def test_the_winner_uses_its_budget_and_the_answer_gives_the_loss_with_its_interval():
    trials = [given(0, 0.4, 10), finalist(1, 0.3, 5), finalist(2, 0.295, 4), trial(3, 0.2, 3)]
    document = answer_for(trials, speedup=2)
    assert document["recommended"]["commands"] == ["nasx export s:1 -o model.onnx"]
    assert "Against mine.onnx it loses 0.100 AP (95% interval -0.1" in document["answer"]
    assert "at 2.00 times the speed." in document["answer"] and document["goal_met"] is True
    assert "It trained for 9 epochs." in document["answer"]


def test_there_is_one_front_even_after_a_new_timing():
    trials = [trial(0, 0.2, 3), finalist(1, 0.3, 3.1), given(2, 0.4, 10), trial(3, 0.35, 7)]
    trials += [trial(4, 0.25, 4), given(5, 0.9, 1, "old.onnx"), given(6, 0.1, 9, "old.onnx")]
    study = write_study("s", trials, method=MINE, speedup=2)
    mirror = OptunaMirror(study, study.settings(), study.stored_trials())
    Ledger(study, study.settings(), mirror).add_measurement("4", timed(2))
    mirror.close()
    results = api.pareto("s")
    stored = optuna.load_study(study_name="nasx", storage="sqlite:///studies/s/optuna.db")
    assert [each["trial"] for each in results_json(results)["front"]] == [4, 1, 3, 2]
    assert {each.number for each in stored.best_trials} == {4, 1, 3, 2}
    assert [results.recommended] == results.finalists == [results.front[1]]


def test_the_luckiest_of_many_equals_is_reported_near_their_true_score():
    rng = np.random.default_rng(0)
    trials = [trial(number, round(0.3 + 0.02 * rng.normal(), 4), 5) for number in range(100)]
    best = max(each.ap for each in trials)
    document = answer_for(trials, max_latency_ms=5)
    assert best > 0.335 and document["recommended"]["score_without_luck"] == pytest.approx(
        0.3, abs=0.012
    )
    assert "some luck, so expect 0.3" in document["answer"]


@pytest.mark.parametrize(
    ("flags", "status", "met", "number"),
    [
        ([], 0, True, 1),
        (["--speedup", "4"], 0, True, 2),
        (["--speedup", "9"], 3, False, None),
        (["--min-ap", "0.35"], 0, True, 0),
        (["--min-ap", "0.9"], 3, False, 0),
        (["--min-ap", "0.35", "--speedup", "2"], 3, False, 1),
    ],
)
def test_a_readers_goal_decides_the_answer_and_the_exit_status(
    flags, status, met, number, monkeypatch
):
    monkeypatch.setattr("nasx.api.write_report", lambda *_, **__: [])
    trials = [given(0, 0.4, 10), trial(1, 0.3, 5), trial(2, 0.2, 2)]
    write_study("s", trials, method=MINE, speedup=2)
    run = CliRunner().invoke(app, ["pareto", "--json", "--require-goal", *flags])
    document = json.loads(run.stdout)
    assert (run.exit_code, document["goal_met"]) == (status, met)
    assert (document["recommended"] or {}).get("trial") == number
    assert document["answer"].startswith("The goal" if met else "No model meets the goal")


def test_a_missed_goal_comes_first_and_there_is_none_to_miss_without_one():
    write_study("s", [given(0, 0.4, 10), trial(1, 0.3, 5)], method=MINE)
    assert api.pareto("s").goal_met is None
    missed = verdict(Adviser(api.pareto("s", min_ap=0.9)))
    assert missed.headline == "No model meets the goal. The nearest: mine.onnx"
    with pytest.raises(api.NasxError, match="needs a goal"):
        CliRunner().invoke(app, ["pareto", "--require-goal"], catch_exceptions=False)


def test_without_a_model_of_the_users_a_tighter_budget_names_its_loss():
    write_study("s", [trial(0, 0.4, 10), trial(1, 0.395, 5)])
    text = " ".join(verdict(Adviser(api.pareto("s", max_latency_ms=5))).lines)
    assert text.startswith("It meets the goal") and "That loss is within noise." in text
    assert "Against the most accurate, trial 0, it loses 0.005 AP" in text


@pytest.mark.parametrize(
    ("longer_ap", "limit_ms", "words"),
    [(0.3, 5, "add about 0.058"), (0.202, 5, "next to nothing"), (0.3, 1, "makes none faster")],
)
def test_the_trunks_curve_says_what_more_time_would_buy(longer_ap, limit_ms, words):
    write_study("s", [trial(0, 0.2, 5, epochs=3), finalist(1, longer_ap, 5)])
    assert words in outlook(Adviser(api.pareto("s", max_latency_ms=limit_ms))).text


@pytest.mark.parametrize(
    ("goal", "wanted"),
    [
        ({"speedup": 9}, "No model meets the goal (9 times the speed of mine.onnx). The nearest"),
        ({"min_ap": 0.6}, "No model meets the goal (AP 0.6 or more). The nearest is mine.onnx"),
        ({"min_ap": 0.15}, "The goal (AP 0.15 or more) is met by trial 1"),
        ({"max_latency_ms": 4}, "It trained for 2 epochs"),
    ],
)
def test_the_answer_says_what_comes_nearest_and_how_far_it_was_trained(goal, wanted):
    assert wanted in answer_for([given(0, 0.4, 10), trial(1, 0.2, 3, epochs=2)], **goal)["answer"]


@pytest.mark.parametrize("limit_ms", [33, 100])
def test_a_replay_with_a_limit_finds_the_best_row_within_it(shared, limit_ms):
    table = shared / "yolobench/voc_nano.csv"
    found = api.replay(table, trials=25, seeds=3, max_latency_ms=limit_ms)
    assert found.shortfall[3] > 0.02 and found.shortfall[-1] <= 0.005
