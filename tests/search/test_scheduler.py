"""Whole searches with the defaults that users get, on a fake clock and in a made-up world."""

from itertools import pairwise
from pathlib import Path

import pytest

from nasx import api
from nasx.devices.records import Measurement
from nasx.search.sampling.samplers import SAMPLERS
from nasx.spec.axis import Axis
from nasx.spec.recipe import Recipe
from nasx.spec.recipes import FINETUNE
from nasx.study.trial import Stage
from tests.support import scenes
from tests.support.listener import Listener, interrupt_at
from tests.support.simulation import Simulation, World

pytestmark = pytest.mark.usual_finalists
NANO = "base: yolox-nano\nvary: {image_size: {low: 64, high: 640}}"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    splits = scenes.splits(train=400, val=40)
    return str(scenes.write_yolo(tmp_path_factory.mktemp("many"), splits))


@pytest.fixture
def search(data, monkeypatch):
    """A space other than the default has a small pool, for speed."""

    def run(world=None, progress=None, space=None, **options):
        if space:
            monkeypatch.setattr("nasx.search.sampling.pool.DRAWS", 600)
        if space and "\n" in space:
            space = str(scenes.put(Path("space.yaml"), space))
        run.simulation = Simulation(world or World())
        asked = api.SearchOptions(data=data, study="s", space=space, **options)
        return run.simulation.run(asked, progress)

    return run


def line_of(trial, results):
    """The trial, and all that its weights come from."""
    parents = [] if trial.parent is None else line_of(results.trials[trial.parent], results)
    return [trial, *parents]


def test_the_default_space_under_a_time_gives_one_long_trunk_and_the_front_below_it(search):
    results = search(max_latency=12, time=1200)
    simulation, winner = search.simulation, results.recommended
    assert 0.9 * 1200 < simulation.now <= 1200 and simulation.busy_s > 0.8 * 1200
    assert results.trials[0].trained and results.trials[0].ended_s < 120
    assert 0.75 * 12 < winner.latency_ms <= 12 and winner in results.front
    assert winner.params["parent"] == "yolox-nano" and winner.epochs_in_all >= 20
    costs = [trial.latency_ms for trial in results.choices]
    assert costs[0] < 12 / 6 and all(b / a < 2 for a, b in pairwise(costs) if a > 12 / 6)
    for limit_ms in (6, 3):
        faster = api.pareto("s", max_latency_ms=limit_ms).recommended
        assert faster.epochs_in_all >= 20
    # At a quarter of the limit, a resize of the trunk has lost too much.
    assert Stage.BRANCH in {trial.stage for trial in line_of(faster, results)}


def test_a_parent_is_tried_uncut_first_on_a_device_far_faster_than_expected(search):
    class Fast(World):
        def latency_ms(self, params, candidate):
            return super().latency_ms(params, candidate) / 6

    first = search(Fast(), space="edge_detector", max_latency=1.8, time=60).trials[0]
    assert first.trained and first.params == {"parent": "yolox-nano", "image_size": 128}


def test_more_time_carries_the_trunk_on_and_a_kill_leaves_an_answer(search):
    with pytest.raises(KeyboardInterrupt):
        search(progress=interrupt_at("Trial 3: AP"), space=NANO, max_latency=12, time=600)
    assert api.pareto("s").goal_met
    results = search()
    before = next(trial for trial in line_of(results.recommended, results) if trial.epochs)
    results = search(time=3000)
    assert before.trial in {trial.trial for trial in line_of(results.recommended, results)}
    assert results.recommended.epochs_in_all >= 3 * before.epochs_in_all


def test_a_study_keeps_its_parents_axes_and_recipe_when_a_release_changes_them(search, monkeypatch):
    asked = {"space": "edge_detector", "max_latency": 3, "time": 100}
    before = search(**asked)
    monkeypatch.setattr("nasx.spec.descent._WIDTHS", Axis(choices=(0.25, 1.0)))
    monkeypatch.setattr("nasx.spec.candidate.FINETUNE", FINETUNE.changed({"class_gain": 2}))
    after = search(**asked)
    assert after.settings.space == before.settings.space and len(after.trials) > len(before.trials)


def test_the_same_rule_tries_more_networks_on_a_larger_budget(search):
    counts = []
    for study, speed in ("cpu", 1), ("gpu", 30):
        results = search(World(speed=speed), space="yoga_scaling", max_latency=6, time=900)
        Path("studies/s").rename(f"studies/{study}")
        counts.append((len(results.searched), results.recommended.epochs_in_all))
    (few, short), (many, long) = counts
    assert many > few and long > 3 * short


def test_long_engine_builds_leave_time_to_train_and_the_workers_go_on_meanwhile(search):
    world = World(timing_s=270, is_remote=True, speed=3)
    results = search(world, space=NANO, max_latency=12, time=1800)
    assert results.promoted and results.recommended.epochs_in_all >= 27
    assert search.simulation.now <= 1800


def test_no_training_leaves_the_given_input_or_the_limit(search):
    results = search(space="yoga_scaling", image_size=160, max_latency=3, time=600)
    assert results.promoted and {trial.long_side for trial in results.trials} == {160}
    assert all(trial.latency_ms <= 3 for trial in results.trials if trial.epochs_done)


def test_a_least_score_is_met_by_a_small_model(search):
    results = search(space=NANO, min_ap=0.15, time=1200)
    faster = [trial for trial in results.front if trial.latency_ms < results.recommended.latency_ms]
    assert results.goal_met and faster[-1].latency_ms > results.recommended.latency_ms / 1.7


def test_a_limit_that_nothing_meets_ends_after_three_timings(search):
    listener = Listener()
    results = search(progress=listener, space="yoga_scaling", max_latency=0.001, time=600)
    assert [trial.state for trial in results.trials] == ["over_budget"] * 3
    assert "fast enough" in listener.text and results.goal_met is False


def test_a_device_that_the_latency_model_keeps_misjudging_still_gets_an_answer(search):
    class Erratic(World):
        def latency_ms(self, params, candidate):
            usual_ms = super().latency_ms(params, candidate)
            return usual_ms if usual_ms < 1.5 else max(usual_ms, 6.1)

    results = search(Erratic(speed=10), space="yoga_scaling", max_latency=6, time=300)
    assert sum(trial.state == "over_budget" for trial in results.trials) > 3 and results.goal_met


def test_no_long_training_is_staked_on_a_disturbed_timing(search, monkeypatch):
    def disturbed_if_slow(latency_ms, **others):
        doubts = {"flags": ("disturbed",), "slowdown": latency_ms / 11} if latency_ms > 12 else {}
        return Measurement(latency_ms=latency_ms, **others, **doubts)

    monkeypatch.setattr("tests.support.simulation.Measurement", disturbed_if_slow)
    results = search(space=NANO, max_latency=12, time=3000)
    assert any(trial.disturbed and trial.epochs_done for trial in results.trials)
    assert results.promoted and not any(trial.disturbed for trial in results.promoted)


def test_a_number_of_trials_comes_first_and_the_long_trainings_take_at_most_as_long(search):
    results = search(space="yoga_scaling", trials=8, epochs=5)
    first, later = results.trials[:8], results.trials[8:]
    assert {(t.stage, t.epochs_done, t.parent) for t in first} == {(Stage.SHORT, 5, None)}
    assert results.finalists and not any(trial.searched for trial in later)
    assert search.simulation.now < 2.2 * first[-1].ended_s
    assert search().trials == results.trials


def test_finalists_by_number_also_on_a_finished_study_and_a_lone_one_gets_all_cores(search):
    world = World(workers=2)
    assert not search(world, space="yoga_scaling", trials=8, finalists=0).promoted
    (only,) = search(world, finalists=1).promoted
    best = max(api.pareto("s").sampled, key=lambda trial: trial.ap)
    usual = Recipe().full_epochs(api.pareto("s").settings.images["train"])
    assert (only.parent, only.epochs_in_all) == (best.trial, usual)
    assert search.simulation.alone == [only.trial]
    _, *others = search(world, finalists=2, finalist_epochs=7).promoted
    assert [trial.epochs_done for trial in others] == [7, 7] and not search.simulation.alone


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_every_sampler_covers_a_space_within_its_limits_without_a_repeat(search, sampler):
    listener = Listener()
    space = "base: yolov5-n\nvary: {width: [0.0625, 0.125], image_size: [64, 96]}"
    asked = {"sampler": sampler, "max_params": 0.2, "trials": 9, "finalists": 0}
    results = search(progress=listener, space=space, **asked)
    assert sorted(tuple(t.params.values()) for t in results.trials) == [(0.0625, 64), (0.0625, 96)]
    assert "Every candidate" in listener.text
