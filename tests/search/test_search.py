import json
import shutil
from pathlib import Path

import optuna
import pytest

from nasx import api
from nasx.search.budget import choose_budget, request_of
from nasx.search.recommendation import Adviser
from nasx.spec.space import load_space
from nasx.study.folder import Study
from nasx.study.settings import Budget
from tests.support import scenes
from tests.support.listener import Listener, interrupt_at
from tests.support.steady import steady_plans
from tests.support.studies import SETUP
from tests.support.trainers import trained_alone


@pytest.fixture
def options(shapes, tiny_space):
    return api.SearchOptions(space=tiny_space, data=str(shapes), epochs=2, trials=2)


def test_a_study_is_interrupted_moved_and_continued_to_the_end_of_its_space(options, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        api.search(options, interrupt_at("Trial 1: epoch 1"))
    before = api.pareto("run1").trials
    assert [t.state for t in before] == ["complete", "stopped"]

    shutil.move("studies/run1", "studies/new name?")
    listener = Listener()
    results = api.search(api.SearchOptions(study="new name?", trials=9), listener)
    done = [t for t in results.trials if t.state == "complete"]
    assert (
        len({str(t.params) for t in done}) == len(done) == 4 and "Every candidate" in listener.text
    )
    assert len(results.trials) == 4
    assert done[0].ap == before[0].ap and results.front

    stored = optuna.load_study(
        study_name="nasx",
        storage=f"sqlite:///{shutil.copy('studies/new name?/optuna.db', tmp_path)}",
    )
    told = {t.number: (t.values[0], t.params) for t in stored.trials if t.state.name == "COMPLETE"}
    assert told == {t.trial: (t.ap, t.params) for t in done}
    assert api.evaluate("new name?:0").scores.ap == pytest.approx(done[0].ap, abs=1e-6)
    assert trained_alone("new name?", 0).last_ap == done[0].ap

    other = scenes.write_yolo(tmp_path / "other", scenes.splits(train=3, val=3))
    for change, message in [
        ({"epochs": 3}, "epochs 2, not 3"),
        ({"space": "yoga_scaling", "max_params": 0.001}, "another space"),
        ({"metric": "ap50"}, "metric ap, not ap50"),
        ({"data": str(other)}, "other images"),
    ]:
        with pytest.raises(api.NasxError, match=message):
            api.search(api.SearchOptions(study="new name?", **change))
    with Study("new name?").locked(), pytest.raises(api.NasxError, match="Another search"):
        api.search(api.SearchOptions(study="new name?"))


def test_a_plan_for_the_demo_says_what_it_is_and_writes_nothing(monkeypatch):
    steady_plans(monkeypatch)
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
        ({"max_flops": 1e-6}, "smallest found has .* GFLOPs"),
    ],
)
def test_a_budget_that_nothing_fits_is_said_at_once(options, change, message):
    with pytest.raises(api.NasxError, match=message):
        api.search(options.changed(change))
    assert not Path("studies").exists()


def test_a_candidate_over_the_latency_budget_costs_no_training(options):
    results = api.search(options.changed({"max_latency": 0.001, "max_params": 0.2, "trials": 1}))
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
    assert api.SearchOptions.read(scenes.put(Path("s.yaml"), "study:\ndata:")).study is None
    with pytest.raises(api.NasxError, match="with a unit"):
        api.SearchOptions.read(scenes.put(Path("s.yaml"), "time: 20"))


@pytest.mark.real_workers
def test_baselines_finalists_test_scores_and_another_objective(
    options, trained, tiny_spec, tmp_path
):
    data = scenes.write_yolo(tmp_path / "data", scenes.splits(train=16, val=12, test=6))
    mine = api.export(trained.folder, Path("mine.onnx")).path
    asked = {"data": str(data), "baseline": [str(mine), f"{tiny_spec}@32"], "sampler": "tpe"}
    asked |= {"finalists": 1, "finalist_epochs": 3, "objective": "params", "metric": "voc_ap50"}
    results = api.search(options.changed(asked | {"workers": 2}))
    roles = ["baseline"] * 2 + ["search"] * 2 + ["finalist"]
    assert [(t.role, t.state) for t in results.trials] == [(role, "complete") for role in roles]
    (yours, preset), (finalist,) = results.baselines, results.finalists
    assert results.x == "params"
    assert (preset.input_size, finalist.params) == (
        "32x32",
        results.front_of(results.sampled)[-1].params,
    )
    assert len(json.loads(Path("studies/run1/trials/4/history.json").read_text())) == 3
    assert yours.voc_ap50 == pytest.approx(api.evaluate(mine, data).scores.voc_ap50)
    assert yours.test_score == pytest.approx(api.evaluate(mine, data, split="test").scores.voc_ap50)
    assert all(t.test_score is not None for t in [*results.front, finalist, preset])
    assert api.search(api.SearchOptions(study="run1")).trials[-1].trial == finalist.trial
    assert Adviser(api.pareto(x="latency", max_latency_ms=1e9)).recommendation.trial.given


def test_a_trunk_is_carried_on_from_its_finished_weights(options, monkeypatch):
    space = "base: yolov5-n\nset: {width: 0.06}\nvary: {image_size: [32]}"
    asked = {"space": str(scenes.put(Path("s.yaml"), space)), "epochs": 10, "finalists": 1}
    monkeypatch.setattr("nasx.spec.recipe.Recipe.full_epochs", lambda *_: 1)
    _, longer = api.search(options.changed(asked)).trials
    assert (longer.epochs_before, longer.epochs_done) == (10, 20)
    first, more = (Study("run1").trial_folder(number).history() for number in (0, 1))
    assert abs(more[0].loss - first[-1].loss) < abs(more[0].loss - first[0].loss)


def test_a_backbone_without_weights_fails_once_and_is_not_started_at_random(options):
    space = "base: yolo-ret-m0.75\nset: {backbone.pretrained_blocks: null, image_size: 32}\n"
    space = str(scenes.put(Path("s.yaml"), space + "vary: {neck.kind: [none, fpn]}"))
    (only,) = api.search(options.changed({"space": space})).trials
    assert only.state == "failed" and "no ImageNet weights" in only.reason and only.resumable


def test_what_is_left_of_a_budget_carries_over():
    def after(stored, **given):
        asked = api.SearchOptions(**given)
        budget = choose_budget(asked, stored, load_space("yoga_scaling"), "data", SETUP)
        return budget.trials, budget.seconds, budget.spent_s

    job = {"time": 100, "config": "job.yaml"}
    cut = Budget(seconds=100, spent_s=40, request=request_of(api.SearchOptions(**job)))
    assert after(cut) == after(cut, **job) == (None, 100, 40)
    assert after(cut, time=100) == (None, 100, 0)
    done = cut.model_copy(update={"finished": True})
    assert after(done) == (None, 1800, 0) and after(done, finalists=1) == (None, 100, 40)
    assert after(Budget(trials=7, finished=True)) == (7, None, 0)
