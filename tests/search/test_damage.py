"""A damaged file, or data that changes, costs a study no more than it must."""

import shutil
from pathlib import Path

import pytest

from nasx import api
from tests.support import scenes
from tests.support.listener import Listener, interrupt_at
from tests.support.scenes import put


@pytest.fixture
def stored(pytestconfig):
    return Path(shutil.copytree(pytestconfig.rootpath / "tests/study/stored/format2", "studies/s"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("trial.json", ""),
        ("trial.json", "[]"),
        ("details.json", '{"ap'),
        ("history.json", "[1]"),
        ("spec.yaml", b"\xff"),
    ],
)
def test_the_report_does_without_a_damaged_file_and_names_it(stored, name, content):
    file = put(stored / "trials/2" / name, content)
    results = api.pareto("s")
    page = api.write_report(results)[-1].read_text()
    assert results.damaged == (file,) and f"trials/2/{name}" in page
    assert len(results.trials) == (3 if name == "trial.json" else 4)


def test_so_does_a_search(shapes, tiny_space):
    options = api.SearchOptions(
        space=tiny_space, data=str(shapes), epochs=3, trials=3, study="s", checkpoint_every=0
    )
    with pytest.raises(KeyboardInterrupt):
        api.search(options, interrupt_at("Trial 1: epoch 3"))
    names = "trials/0/trial.json", "trials/1/checkpoint.safetensors", "optuna.db", "budget.json"
    files = [put(Path("studies/s") / name, "") for name in names]
    listener = Listener()
    results = api.search(options.changed({"trials": 2}), listener)
    assert all(f"{file} is damaged" in listener.text for file in files)
    assert [(t.trial, t.state) for t in results.trials] == [(1, "complete"), (2, "complete")]
    assert Path("studies/s/trials/0/last.safetensors").exists()


def test_data_that_changes_in_mid_search_stops_it_and_loses_no_trial(tiny_space, tmp_path):
    root = scenes.write_yolo(tmp_path / "data", scenes.splits(train=16, val=4))
    image = root / "images/train/s003.png"
    original = image.read_bytes()
    options = api.SearchOptions(space=tiny_space, data=str(root), epochs=1, trials=2, study="s")
    with pytest.raises(api.NasxError, match="dataset changed during the search") as stop:
        api.search(options, Listener(lambda note: note.startswith("Trial 0") and image.unlink()))
    assert "machine" not in str(stop.value)
    put(image, scenes.scene(77).image)
    with pytest.raises(api.NasxError, match="other images or labels"):
        api.search(options)
    put(image, original)
    assert [trial.state for trial in api.search(options).trials] == ["complete"] * 2


def test_a_backbone_without_weights_uses_up_no_trial(shapes):
    space = """
        base: yolov5-n
        set: {width: 0.1, image_size: 32}
        vary: {backbone.name: [mobilenetv2_075, csp], head.scales: [2, 3]}
        start: [{backbone.name: mobilenetv2_075}]
    """
    file = put(Path("s.yaml"), space)
    results = api.search(api.SearchOptions(space=str(file), data=str(shapes), epochs=1, trials=2))
    assert [trial.state for trial in results.trials] == ["failed", "complete", "complete"]
