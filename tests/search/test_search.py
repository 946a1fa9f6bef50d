import shutil
from pathlib import Path

import numpy as np
import optuna
import pytest

from nasx import api
from nasx.search.sampler import added_area, choose
from nasx.search.surrogate import encode
from nasx.spec.space import load_space
from nasx.study.folder import Study
from tests.support import scenes
from tests.support.listener import Listener, interrupt_at
from tests.support.studies import trial


@pytest.fixture
def options(shapes, tiny_space):
    return api.SearchOptions(space=tiny_space, data=str(shapes), epochs=2, trials=2)


def test_a_study_is_interrupted_moved_and_continued_to_the_end_of_its_space(options, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        api.search(options, interrupt_at("Trial 1: epoch 2"))
    before = api.pareto("run1").trials
    assert [t.state for t in before] == ["complete", "stopped"]

    shutil.move("studies/run1", "studies/new name?")
    listener = Listener()
    results = api.search(api.SearchOptions(study="new name?", trials=9), listener)
    done = [t for t in results.trials if t.state == "complete"]
    assert len({t.key for t in done}) == len(done) == 4 and "Every candidate" in listener.text
    assert done[0].ap == before[0].ap and results.front

    stored = optuna.load_study(
        study_name="nasx",
        storage=f"sqlite:///{shutil.copy('studies/new name?/optuna.db', tmp_path)}",
    )
    told = {t.number: (t.values[0], t.params) for t in stored.trials if t.state.name == "COMPLETE"}
    assert told == {t.trial: (t.ap, t.params) for t in done}
    assert api.evaluate("new name?:0").scores.ap == pytest.approx(done[0].ap, abs=1e-6)
    assert api.train("new name?:0", epochs=2).last_ap == done[0].ap

    other = scenes.write_yolo(tmp_path / "other", scenes.splits(train=3, val=3))
    for change, message in [
        ({"epochs": 3}, "epochs 2, not 3"),
        ({"space": "yoga_scaling", "max_params": 0.001}, "another space"),
        ({"data": str(other)}, "other images"),
    ]:
        with pytest.raises(api.NasxError, match=message):
            api.search(api.SearchOptions(study="new name?", **change))
    with Study("new name?").locked(), pytest.raises(api.NasxError, match="Another search"):
        api.search(api.SearchOptions(study="new name?"))


def test_a_plan_for_the_demo_says_what_it_is_and_writes_nothing():
    listener = Listener()
    plan = api.plan(api.SearchOptions(space="yoga_scaling"), listener)
    assert (plan.study, plan.settings.epochs, plan.budget.seconds) == ("run1", 4, 360)
    assert plan.settings.space.vary["image_size"].high == 192
    for words in ("generated", "small candidates", "this machine", "Expect"):
        assert words in listener.text
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": "60s", "epochs": 100_000}, "No candidate can finish"),
        ({"max_params": 0.001}, "smallest"),
    ],
)
def test_a_budget_that_nothing_fits_is_said_at_once(options, change, message):
    with pytest.raises(api.NasxError, match=message):
        api.search(options.changed(change))
    assert not Path("studies").exists()


def test_a_candidate_over_the_latency_budget_costs_no_training(options):
    results = api.search(options.changed({"max_latency": 0.001, "max_params": 0.2}))
    assert [t.state for t in results.trials] == ["over_budget"] * 2 and not results.front
    assert not list(Path("studies").rglob("*.safetensors"))


def test_a_diverging_candidate_fails_alone(options):
    space = "base: yolov5-n\nset: {width: 0.1, image_size: 64}\n"
    space += "vary: {recipe.learning_rate: [0.01, 1e30]}"
    results = api.search(options.changed({"space": str(scenes.put(Path("s.yaml"), space))}))
    good, bad = sorted(results.trials, key=lambda t: t.state)
    assert (good.state, bad.state, bad.ap) == ("complete", "failed", None) and "NaN" in bad.reason


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("20 min", 1200), ("1h30m", 5400)])
def test_durations(text, seconds):
    assert api.SearchOptions(time=text).time == seconds


def test_study_files(pytestconfig):
    options = api.SearchOptions.read(pytestconfig.rootpath / "studies/small_and_fast.yaml")
    assert (options.time, options.max_params) == (3600, 1)
    with pytest.raises(api.NasxError, match="with a unit"):
        api.SearchOptions.read(scenes.put(Path("s.yaml"), "time: 20"))


def test_added_area():
    costs, qualities = np.array([0, 2, 2, 9.0]), np.array([0.25, 0.4, 1, 1])
    assert added_area([(1, 0.5), (3, 0.75)], costs, qualities, 5).tolist() == [0.25, 0, 1, 0]


def test_the_sampler_learns_which_choice_is_worthless():
    space = load_space("yoga_scaling")
    base = {"depth": 0.5, "width": 0.25, "neck.fusion": "aff"}
    tried = [
        trial(
            0,
            size / 1000 * (ghost == 1),
            size / 100 * ghost,
            params=base | {"image_size": size, "ghost_ratio": ghost},
        )
        for size in (64, 640)
        for ghost in (1, 2)
    ]
    points = encode(space, [base | {"image_size": 256, "ghost_ratio": ghost} for ghost in (2, 1)])
    assert choose(space, points, np.ones(2), tried, None, np.random.default_rng(0)) == 1
