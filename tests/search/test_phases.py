"""Whole searches through their later phases: the time budget, re-timing, finalists, and the log."""

import time
from pathlib import Path

import pytest

from nasx import api
from nasx.common.errors import NasxError
from nasx.search.tasks.training import Train
from nasx.study.folder import Study
from nasx.study.settings import Budget
from tests.support import scenes
from tests.support.constant_onnx import constant_detector
from tests.support.listener import Listener, interrupt_at
from tests.support.scenes import CLASSES, FIXED_BOXES, put


@pytest.fixture
def options(shapes, tiny_space):
    return api.SearchOptions(space=tiny_space, data=str(shapes), epochs=1, study="s")


def test_a_time_budget_ends_a_search_and_pauses_what_is_running(options, monkeypatch):
    """The clock is moved by hand, so that a busy machine changes nothing."""
    skipped, real = [0], time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: real() + skipped[0])

    def skip_to_the_end(status):
        if status.startswith("Trial 1: epoch 2 of 4; the search has") and not skipped[0]:
            skipped[0] = 100 * 3600

    changes = {"time": "100h", "epochs": 4, "checkpoint_every": 0}
    results = api.search(options.changed(changes), Listener(on_status=skip_to_the_end))
    assert [(t.state, t.resumable) for t in results.trials] == [
        ("complete", False),
        ("stopped", True),
    ]
    assert Study("s").budget().finished and Study("s").trial_folder(1).checkpoint()


def test_the_contenders_are_timed_again_together_and_several_finalists_train(options):
    statuses = []
    asked = {
        "trials": 3,
        "epochs": 12,
        "objective": "flops",
        "finalists": 2,
        "finalist_epochs": 2,
        "sampler": "grid",
        "stopping": False,
    }
    results = api.search(options.changed(asked), Listener(on_status=statuses.append))
    assert any("again, side by side" in status for status in statuses)
    lines = Study("s").measurements()
    assert (
        len(lines) > 3 and lines[-1].measurement.reference_ms == lines[-2].measurement.reference_ms
    )
    front = results.front_of(results.sampled)
    assert len(front) >= 2 and [t.state for t in results.promoted] == ["complete"] * 2
    assert front[-1].trial in {trial.origin.parent for trial in results.promoted}


def test_without_an_objective_trials_that_share_a_network_are_timed_once(options):
    space = "base: yolov5-n\nset: {width: 0.06, image_size: 32}\nobjective: none\n"
    space += "vary: {recipe.learning_rate: {low: 0.001, high: 0.05, log: true}}"
    results = api.search(options.changed({"space": str(put(Path("s.yaml"), space)), "trials": 6}))
    assert [trial.state for trial in results.trials] == ["complete"] * 6
    assert [trial.ap for trial in results.front] == [max(trial.ap for trial in results.trials)]
    assert len({line.graph for line in Study("s").measurements()}) == 1


def test_energy_needs_a_jetson(options):
    with pytest.raises(NasxError, match="power readings"):
        api.search(options.changed({"objective": "energy"}))


def test_a_finalist_that_met_a_bug_is_logged_and_tried_again(options, monkeypatch):
    def broken(task, real=Train._train):
        return 1 / 0 if task.candidate.recipe.epochs == 2 else real(task)

    listener = Listener()
    with monkeypatch.context() as patch:
        patch.setattr(Train, "_train", broken)
        results = api.search(
            options.changed({"trials": 1, "finalists": 1, "finalist_epochs": 2}), listener
        )
    assert [trial.state for trial in results.trials] == ["complete", "failed"]
    log = Path("studies/s/search.log").read_text()
    assert "studies/s/search.log" in listener.text and "in broken" in log
    assert (
        "Schedule  1 epoch for a new candidate" in log
        and "Trial 0 goes from running to trained" in log
    )
    again = api.search(api.SearchOptions(study="s"))
    assert [trial.state for trial in again.trials] == ["complete"] * 2


def test_trials_that_ran_out_of_time_go_on_and_added_finalists_are_only_finished(options):
    api.search(options.changed({"trials": 1}))
    study, again = Study("s"), api.SearchOptions(study="s")
    study.save_budget(Budget(trials=2, seconds=60, spent_s=60, finished=True))
    assert len(api.search(again).trials) == 2

    study.save_budget(Budget(seconds=60, spent_s=60, finished=True))
    with pytest.raises(KeyboardInterrupt):
        adding = again.changed({"finalists": 1, "finalist_epochs": 2})
        api.search(adding, interrupt_at("Trial 2: epoch 2 of 2"))
    assert [trial.role for trial in api.search(again).trials] == ["search"] * 2 + ["finalist"]


def test_test_scores_follow_corrected_test_labels(options, tmp_path):
    root = scenes.write_yolo(tmp_path / "data", scenes.fixed_splits(train=8, val=4, test=4))
    names = [
        str(constant_detector(Path(name), FIXED_BOXES, CLASSES)) for name in ("a.onnx", "b.onnx")
    ]
    first = api.search(options.changed({"data": str(root), "trials": 1, "baseline": names}))
    assert [trial.test_score for trial in first.baselines] == [pytest.approx(1)]

    for labels in (root / "labels/test").iterdir():
        labels.write_text(labels.read_text().splitlines()[0] + "\n1 0.1 0.9 0.1 0.1\n")
    # The second name of the same file was never entered, so its loss must not block the study.
    Path("b.onnx").unlink()
    second = api.search(api.SearchOptions(study="s"))
    assert [trial.test_score for trial in second.baselines] == [pytest.approx(0.5)]
