"""Whole searches from a trained model towards a goal."""

import shutil
from pathlib import Path

import pytest

from nasx import api
from nasx.artifacts.trained import TrainedModel
from nasx.common.errors import NasxError
from nasx.data.loading import load_dataset
from nasx.report.tables import results_json
from nasx.search.tasks.study_data import StudyData
from nasx.search.tasks.training import Train
from nasx.spec.candidate import Candidate
from nasx.spec.recipes import REFINE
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

    mine, whole, *cuts, short, finalist = results.trials
    assert mine.given and results.max_latency_ms == pytest.approx(5 * mine.likely_ms)
    assert whole.params == {"parent": "mine", "image_size": 96}
    assert whole.ap == pytest.approx(mine.ap, abs=0.002)
    assert len(cuts) == 5 and {trial.stage for trial in (whole, *cuts)} == {Stage.INHERITED}
    assert all(cut.macs < whole.macs and cut.epochs_done == 0 for cut in cuts)
    assert (short.stage, finalist.stage) == (Stage.SHORT, Stage.FULL)
    refined = TrainedModel.read(Path(f"studies/s/trials/{short.trial}")).candidate.recipe
    assert refined.learning_rate == REFINE.learning_rate
    assert finalist.ap >= results.trials[finalist.origin.parent].ap - 0.002

    document = results_json(results)
    assert document["answer"].startswith("The goal (0.2 times the speed of mine) is met by")
    assert api.export(f"s:{document['recommended']['trial']}").path.exists()
    assert api.evaluate(f"s:{cuts[0].trial}").scores.ap == pytest.approx(cuts[0].ap, abs=0.002)
    listener = Listener()
    api.train(f"s:{cuts[0].trial}", epochs=1, progress=listener)
    assert "fitted to those of" in listener.text and "studies/s/parents/" in listener.text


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
    *_, made, done = Train(candidate, data, 0, "ap", [], 30, seconds=1e-6).run()
    TrialFolder(Path("trial")).write(made.files)
    assert done.value.epochs_done == 1 and TrainedModel.read(Path("trial")).finished
