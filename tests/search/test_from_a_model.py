"""Whole searches from a trained model towards a goal."""

import shutil
from pathlib import Path

import pytest

from nasx import api
from nasx.artifacts.trained import TrainedModel
from nasx.common.errors import NasxError
from nasx.data.loading import load_dataset
from nasx.report.tables import results_json
from nasx.search.scheduling.options import Options
from nasx.search.scheduling.scheduler import Scheduler
from nasx.search.tasks.study_data import StudyData
from nasx.search.tasks.training import Train
from nasx.spec.candidate import Candidate
from nasx.study.folder import Study
from nasx.study.trial import Stage
from nasx.study.trial_folder import TrialFolder
from tests.support.listener import Listener, interrupt_at
from tests.support.scenes import put
from tests.support.steady import steady_latencies, steady_plans


@pytest.fixture
def options(trained, shapes):
    shutil.copytree(trained.folder, "mine")
    space = put(Path("space.yaml"), "base: yolov5-n\nvary: {image_size: [96]}")
    return api.SearchOptions(
        space=str(space), data=str(shapes), parents=["mine"], study="s", trials=1, epochs=1
    )


@pytest.mark.usual_finalists
def test_it_scores_then_trains_then_carries_on_and_outlives_a_kill_and_its_parent(
    options, trained, monkeypatch
):
    steady_latencies(monkeypatch)
    options = options.changed({"only_descendants": True, "speedup": 0.2, "finalist_epochs": 2})
    with pytest.raises(KeyboardInterrupt):
        api.search(options, interrupt_at("Trial 2: timing"))
    shutil.rmtree("mine")
    results = api.search(api.SearchOptions(study="s"))

    mine, whole, first, finalist = results.trials
    assert mine.given and results.max_latency_ms == pytest.approx(5 * mine.likely_ms)
    assert (whole.stage, whole.params) == (Stage.INHERITED, {"parent": "mine", "image_size": 96})
    assert whole.ap == pytest.approx(mine.ap, abs=0.002)
    assert (first.stage, finalist.stage) == (Stage.SHORT, Stage.FULL)
    # The rate follows what the model already scores, and so its training does it no harm.
    assert first.start_ap50 == pytest.approx(mine.ap50, abs=0.01)
    assert finalist.ap >= mine.ap - 0.05

    document = results_json(results)
    assert document["answer"].startswith("The goal (0.2 times the speed of mine) is met by")
    assert api.export(f"s:{document['recommended']['trial']}").path.exists()
    assert api.evaluate(f"s:{whole.trial}").scores.ap == pytest.approx(whole.ap, abs=0.002)
    listener = Listener()
    api.train(f"s:{whole.trial}", epochs=1, progress=listener)
    assert "studies/s/parents/" in listener.text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"parents": ["yolov5-n"]}, "--from needs trained weights"),
        ({"parents": None, "only_descendants": True}, "needs a model to descend from"),
        ({"parents": None, "speedup": 2}, "--speedup needs a model to compare with"),
        ({"min_ap": 40}, "min_ap"),
    ],
)
def test_a_goal_or_a_parent_that_cannot_work_is_refused_before_any_study(options, changes, message):
    with pytest.raises(NasxError, match=message):
        api.search(options.changed(changes))
    assert not Study("s").exists


def test_with_data_the_default_space_has_cocos_families_and_says_which_it_lacks(
    parents, shapes, monkeypatch
):
    steady_plans(monkeypatch)
    listener = Listener()
    plan = api.plan(api.SearchOptions(data=str(shapes), min_fps=50), listener)
    settings = plan.settings
    assert (settings.space_name, settings.max_latency_ms) == ("edge_detector", 20)
    assert settings.missing_weights == ["yolox-tiny", "yolox-s"]
    assert "with the descendants of yolox-nano\n" in listener.text
    assert listener.text.count("yolox_s.onnx") == 1


def test_a_finalist_drops_epochs_to_end_in_time_and_still_counts_as_finished(shapes, tiny_spec):
    dataset = load_dataset(shapes)
    data = StudyData(str(shapes), dataset.fingerprint, dataset.contents)
    candidate = Candidate.read(tiny_spec).changed({"recipe.epochs": 50})
    *_, made, done = Train(candidate, data, 0, "ap", 30, seconds=1e-6).run()
    TrialFolder(Path("trial")).write(made.files)
    assert done.value.epochs_done == 1 and TrainedModel.read(Path("trial")).finished


def test_a_training_that_loses_to_its_start_ends_with_its_own_weights(shapes, trained):
    dataset, parent = load_dataset(shapes), TrainedModel.read(trained.folder)
    data = StudyData(str(shapes), dataset.fingerprint, dataset.contents)
    harmful = parent.candidate.changed({"recipe.epochs": 1, "recipe.learning_rate": 0.5})
    *_, resized = Train(harmful, data, 0, "ap", 30, parent=parent, untrained=True).run()
    *_, wrecked = Train(harmful, data, 0, "ap", 30, parent=parent).run()
    assert (resized.value.epochs_done, wrecked.value.epochs_done) == (0, 1)
    assert wrecked.value.ap < resized.value.ap / 2


@pytest.mark.usual_finalists
def test_with_the_defaults_a_trunk_is_resized_with_its_own_anchors(shapes, monkeypatch):
    steady_latencies(monkeypatch)
    monkeypatch.setattr(Scheduler, "_spent", lambda _, view: (1e3 * (len(view.trials) < 3), 0))
    monkeypatch.setattr(Options, "best_trunk", lambda _: None)
    space = "base: yolov5-n\nset: {width: 0.125}\nvary: {image_size: [64, 96]}"
    space = str(put(Path("s.yaml"), space + "\nstart: [{image_size: 96}]"))
    asked = api.SearchOptions(space=space, data=str(shapes), trials=1, epochs=25, study="s")
    _, *others = api.search(asked).trials
    (resize,) = (trial for trial in others if trial.stage is Stage.INHERITED)
    assert (resize.parent, resize.input_size, resize.epochs_in_all) == (0, "64x64", 25)
    by_hand = api.evaluate("s:0", image_size=resize.input_size).scores.ap
    assert resize.ap == pytest.approx(by_hand, abs=0.002) and by_hand > 0.05
    assert api.export(f"s:{resize.trial}").path.exists()
