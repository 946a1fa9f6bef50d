"""What a goal changes: the sampler's aim, the opening, the finalist and the answer."""

import math

import numpy as np
import pytest

from nasx import api
from nasx.common.progress import SILENT
from nasx.data.loading import load_dataset
from nasx.report.tables import results_json
from nasx.search.costs.estimates import CostEstimates
from nasx.search.parents import family_of
from nasx.search.sampling.aim import Aim
from nasx.search.sampling.opening import Openings
from nasx.search.sampling.pool import Pool
from nasx.search.sources.base import FreeSlot
from nasx.search.sources.promotions import PromotionSource, leaders
from nasx.search.sources.sampled import SampledSource
from nasx.search.user_models import UserModels
from nasx.spec.descent import RATE, is_cut
from nasx.spec.space import load_space
from nasx.study.folder import Study
from nasx.study.noise import Noise
from nasx.study.settings import Budget, SearchMethod
from nasx.study.trial import Stage
from nasx.study.view import StudyView
from tests.support.studies import SETUP, finalist, given, settings_with, trial, write_study

MINE = SearchMethod(baselines=["mine.onnx"], finalists=1)


@pytest.mark.parametrize(
    ("aim", "wanted"),
    [
        (Aim(), 3),
        (Aim(most_cost=10), 2),
        (Aim(least_score=0.3), 1),
        (Aim(yours=(10, 0.5)), 1),
    ],
)
def test_each_aim_prefers_its_own_part_of_the_front(aim, wanted):
    points = [(math.log(1), 0.02), (math.log(8), 0.4)]
    costs, scores = np.log([0.1, 3, 9.5, 20]), np.array([0.1, 0.35, 0.48, 0.7])
    gains = aim.gains(points, (costs, 0.01), (scores, 0.01), (math.log(100), 0))
    assert gains.argmax() == wanted


@pytest.mark.parametrize(("runtime", "sizes"), [("tensorrt", (256, 288)), ("onnxruntime", (320,))])
def test_the_opening_is_the_largest_input_that_fits_and_an_axis_that_does_nothing_is_hidden(
    shapes, monkeypatch, runtime, sizes
):
    monkeypatch.setattr("nasx.search.sampling.pool.DRAWS", 30)
    space = load_space("edge_detector")
    missing = ["yolox-tiny", "yolox-s"]
    settings = settings_with(space=space, small_box=0.05, missing_weights=missing, max_latency_ms=9)
    settings = settings.model_copy(update={"device": SETUP.model_copy(update={"runtime": runtime})})
    pool = Pool(settings, 1)
    costs = CostEstimates(pool, load_dataset(shapes))
    source = SampledSource(
        settings, Budget(seconds=1e6), pool, costs, Openings(Study("s"), settings, pool, costs)
    )

    def following(trials):
        return source.next_request(StudyView.of_search(settings, trials), FreeSlot(1e6)).trial

    # Objects of a twentieth of the image have 32 px from an input of 640 on.
    first = following([])
    assert first.params == {"parent": "yolox-nano", "image_size": 640}
    second = following([trial(0, None, 36, params=first.params, status="rejected")])
    # An input that may be just too slow is worth a timing, but not an engine build.
    assert second.params["parent"] == "yolox-nano" and second.params["image_size"] in sizes

    cleared = disturbed(trial(0, None, 10, params=first.params, status="rejected"), 1.2)
    assert following([cleared]).params == first.params

    parts = {"parent": "none", "backbone.name": "mobilenetv2_100", "neck.kind": "fpn"}
    shown = space.essentials(space.completed(parts))
    assert "depth" not in shown and {"neck.outputs", "image_size"} <= shown.keys()


def test_a_parent_that_knows_the_data_trains_after_the_others_and_their_rate_test(
    shapes, trained, monkeypatch
):
    monkeypatch.setattr("nasx.search.sampling.pool.DRAWS", 30)
    dataset = load_dataset(shapes)
    options = api.SearchOptions(parents=[str(trained.folder)])
    models = UserModels(dataset, unseen=False, progress=SILENT)
    space = family_of(load_space("edge_detector"), options, None, models).space
    nano = trial(0, 0.3, 4.99, params={"parent": "yolox-nano", "image_size": 256})
    missing = ["yolox-tiny", "yolox-s"]
    study = write_study("s", [nano], space=space, missing_weights=missing, max_latency_ms=5)
    settings = study.settings()
    pool = Pool(settings, 1)
    costs = CostEstimates(pool, dataset)
    openings = Openings(study, settings, pool, costs)
    view = StudyView.of_search(settings, [nano])
    costs.learn(view)

    rows = openings.to_train(view, np.ones(len(pool), bool))
    rate_test, mine, *_ = (space.essentials(pool.params[row]) for row in rows)
    assert rate_test == nano.params | {RATE: 0.0005}
    assert mine["parent"] == trained.folder.name and not is_cut(mine)


@pytest.mark.parametrize(("lower_rate_ap", "wanted"), [(0.29, 0.0005), (0.1, None)])
def test_the_leader_is_tried_at_the_lower_rate_and_its_cuts_get_the_rate_that_won(
    shapes, monkeypatch, lower_rate_ap, wanted
):
    monkeypatch.setattr("nasx.search.sampling.pool.DRAWS", 30)
    missing = ["yolox-tiny", "yolox-s"]
    changes = {"space": load_space("edge_detector"), "missing_weights": missing}
    changes |= {"max_latency_ms": 5, "epochs": 6}
    nano = {"parent": "yolox-nano", "image_size": 256}
    trials = [
        trial(0, 0.3, 4.99, params=nano),
        trial(1, lower_rate_ap, 4.99, params=nano | {RATE: 0.0005}),
    ]
    study = write_study("s", trials, **changes)
    settings = study.settings()
    pool = Pool(settings, 1)
    costs = CostEstimates(pool, load_dataset(shapes))
    openings = Openings(study, settings, pool, costs)

    def following(count):
        allowed = np.ones(len(pool), bool)
        allowed[[pool.row_of(each) for each in trials[:count]]] = False
        view = StudyView.of_search(settings, trials[:count])
        costs.learn(view)
        return [
            settings.space.essentials(pool.params[row]) for row in openings.to_train(view, allowed)
        ]

    assert following(1)[0] == trials[1].params
    cuts = following(2)
    assert len(cuts) == 3 and all(map(is_cut, cuts))
    assert all(cut.get(RATE) == wanted for cut in cuts)
    assert pool.candidates[pool.row_of(trials[1])].recipe.learning_rate == 0.0005


@pytest.mark.parametrize(
    ("change", "ap", "wanted"),
    [
        ({RATE: 0.0005}, 0.29, 1),
        ({RATE: 0.0005}, 0.2, 0),
        ({"child.width_32": 0.5}, 0.31, 0),
        ({"child.width_32": 0.5}, 0.4, 1),
        ({"image_size": 128}, 0.31, 1),
        ({"parent": "yolox-s", RATE: 0.0005}, 0.29, 0),
    ],
)
def test_the_higher_rate_and_a_cut_must_win_clearly_to_be_the_finalist(change, ap, wanted):
    nano = {"parent": "yolox-nano", "image_size": 256}
    trials = [trial(0, 0.3, 4, params=nano), trial(1, ap, 3, params=nano | change)]
    study = write_study("s", trials, method=MINE, max_latency_ms=5)
    view = StudyView.of_search(study.settings(), trials)
    assert leaders(view, Noise(study, view)) == [trials[wanted]]


@pytest.mark.parametrize(
    ("small_box", "cut_ap", "cut_ms", "wanted"),
    [(0.05, 0.29, 4, 1), (0.05, 0.2, 4, 0), (0.05, 0.29, 5.1, 0), (0.4, 0.29, 4, 0)],
)
def test_a_tied_cut_is_the_finalist_if_it_pays_for_pixels_that_the_objects_need(
    small_box, cut_ap, cut_ms, wanted
):
    nano = {"parent": "yolox-nano", "image_size": 224}
    cut = nano | {"image_size": 256, "child.width_32": 0.5}
    trials = [
        trial(0, 0.3, 4, params=nano, input_size="224x192"),
        trial(1, cut_ap, cut_ms, params=cut, input_size="256x192"),
    ]
    study = write_study("s", trials, method=MINE, max_latency_ms=5, small_box=small_box)
    view = StudyView.of_search(study.settings(), trials)
    assert leaders(view, Noise(study, view)) == [trials[wanted]]


def view_of(trials, **settings):
    return StudyView.of_search(settings_with(method=MINE, **settings), trials)


def test_the_finalist_is_the_likeliest_to_answer_the_question():
    resized = trial(1, 0.3, 4, from_finished=True, stage=Stage.INHERITED)
    trials = [given(0, 0.4, 10), resized, trial(2, 0.2, 4.5), trial(3, 0.35, 9), trial(4, 0.5, 30)]

    def leader(others=trials, **goal):
        view = view_of(others, **goal)
        return [each.trial for each in leaders(view, Noise(Study("s"), view))]

    assert leader(speedup=2) == [2]
    assert leader([*trials[:2], trial(2, 0.1, 4.5)], speedup=2) == [1]
    assert leader() == [3]
    assert leader(min_ap=0.25) == [1]
    assert leader(min_ap=0.9) == [3]


def test_a_finalist_gets_the_epochs_that_fit_and_a_smaller_input_if_it_is_just_too_slow():
    trials = [given(0, 0.4, 10), trial(1, 0.3, 5.2, input_size="640x640")]
    study = write_study("s", trials, method=MINE, speedup=2, images={"train": 400})
    view = StudyView.of_search(study.settings(), trials)
    source = PromotionSource(study, Budget(seconds=1000), lambda each: 20 * each.recipe.epochs)
    assert source.kept_back_s(view) == 650
    promoted = source.next_request(view, FreeSlot(400)).trial
    assert (promoted.epochs, promoted.input_size, promoted.graph) == (20, "608x608", None)


def disturbed(each, slowdown):
    changes = {"flags": ("disturbed",), "slowdown": slowdown}
    return each.model_copy(update={"measurement": each.measurement.model_copy(update=changes)})


def test_a_disturbed_timing_neither_shrinks_the_finalist_nor_eases_the_goal():
    trials = [disturbed(given(0, 0.4, 15), 1.5), disturbed(trial(1, 0.3, 7.2), 1.5)]
    study = write_study("s", trials, method=MINE, speedup=2, images={"train": 400})
    view = StudyView.of_search(study.settings(), trials)
    assert view.max_latency_ms == 5
    source = PromotionSource(study, Budget(seconds=1000), lambda each: 20 * each.recipe.epochs)
    unchanged = study.trial_folder(1).candidate().image_size
    assert source.next_request(view, FreeSlot(400)).trial.input_size == str(unchanged)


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


def test_a_quick_finalist_for_a_goal_takes_its_whole_share_of_the_time():
    trials = [trial(0, 0.3, 4)]
    study = write_study("s", trials, method=MINE, images={"train": 400})
    source = PromotionSource(study, Budget(seconds=1000), lambda each: 4 * each.recipe.epochs)
    views = [
        StudyView.of_search(
            settings_with(method=MINE, images={"train": 400}, max_latency_ms=ms), trials
        )
        for ms in (None, 5)
    ]
    assert list(map(source.kept_back_s, views)) == [pytest.approx(220), 650]


def answer_for(trials, **goal):
    write_study("s", trials, method=MINE, **goal)
    return results_json(api.pareto("s"))


def test_the_answer_gives_the_gain_with_its_interval_and_prefers_the_faster_of_equals():
    trials = [given(0, 0.4, 10), finalist(1, 0.3, 5), finalist(2, 0.295, 4), trial(3, 0.29, 3)]
    document = answer_for(trials, speedup=2)
    assert document["recommended"]["commands"] == ["nasx export s:2 -o model.onnx"]
    assert "Against mine.onnx it loses 0.105 AP (95% interval -0.1" in document["answer"]
    assert "at 2.50 times the speed. It went on to a long training, of 9" in document["answer"]


@pytest.mark.parametrize(
    ("goal", "wanted"),
    [
        ({"speedup": 9}, "No model meets the goal (9 times the speed of mine.onnx). The nearest"),
        ({"min_ap": 0.6}, "No model meets the goal (AP 0.6 or more). The nearest is mine.onnx"),
        ({"min_ap": 0.15}, "The goal (AP 0.15 or more) is met by trial 1"),
        ({"max_latency_ms": 4}, "It had only a short training, of 2 epochs"),
    ],
)
def test_the_answer_says_what_comes_nearest_and_how_far_it_was_trained(goal, wanted):
    assert wanted in answer_for([given(0, 0.4, 10), trial(1, 0.2, 3, epochs=2)], **goal)["answer"]


@pytest.mark.parametrize("limit_ms", [33, 100])
def test_a_replay_with_a_limit_finds_the_best_row_within_it(shared, limit_ms):
    table = shared / "yolobench/voc_nano.csv"
    found = api.replay(table, trials=25, seeds=3, max_latency_ms=limit_ms)
    assert found.shortfall[3] > 0.02 and found.shortfall[-1] <= 0.005
