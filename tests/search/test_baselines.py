"""The user's own models in a search."""

from pathlib import Path

import pytest

from nasx import api
from nasx.report.answer import baseline_verdicts
from nasx.search.recommendation import Adviser
from tests.support import scenes
from tests.support.constant_onnx import constant_detector
from tests.support.listener import Listener
from tests.support.scenes import CLASSES, FIXED_BOXES


def test_a_trained_model_is_scored_as_it_is_on_images_that_it_has_not_seen(
    tiny_spec, tiny_space, tmp_path
):
    members = scenes.splits(train=40)["train"]
    mine = api.train(tiny_spec, scenes.write_yolo(tmp_path / "a", {"train": members}), epochs=15)
    renamed = [one._replace(name=f"new{one.name[::-1]}") for one in members]
    data = str(scenes.write_yolo(tmp_path / "b", {"train": renamed}))
    options = api.SearchOptions(
        space=tiny_space, data=data, epochs=1, trials=1, baseline=[str(mine.folder)]
    )
    results = api.search(options)
    (baseline,) = results.baselines
    assert baseline.given and baseline.ap == pytest.approx(mine.ap, abs=0.002)
    counted = api.inspect(mine.folder)
    assert (baseline.macs, baseline.parameters) == (
        counted.macs,
        pytest.approx(counted.parameters, rel=0.01),
    )
    assert Adviser(api.pareto(x="params")).recommendation.trial.given
    assert api.evaluate("run1:1").scores.ap == pytest.approx(results.trials[1].ap, abs=1e-6)
    assert len(api.search(api.SearchOptions(study="run1", trials=2)).trials) == 3


def test_a_replaced_file_is_scored_anew_and_stays_out_of_the_page(tiny_space, tmp_path):
    data = str(scenes.write_yolo(tmp_path / "data", scenes.fixed_splits(train=8, val=6)))
    (tmp_path / "secret client").mkdir()
    file = tmp_path / "secret client/mine.onnx"
    options = api.SearchOptions(
        space=tiny_space, data=data, epochs=1, trials=1, study="s", baseline=[str(file)]
    )

    constant_detector(file, FIXED_BOXES, CLASSES, corners=True)
    with pytest.raises(api.NasxError, match="corners"):
        api.search(options)
    assert not Path("studies").exists()

    constant_detector(file, FIXED_BOXES[:1], CLASSES)
    assert [trial.ap for trial in api.search(options).baselines] == [pytest.approx(0.5)]
    constant_detector(file, FIXED_BOXES, CLASSES, fractions=True)
    listener = Listener()
    results = api.search(options, listener)
    assert [trial.ap for trial in results.baselines] == [pytest.approx(1)]
    assert len(baseline_verdicts(Adviser(results))) == 1 and "AP 1.000" in listener.text

    page = api.write_report(results)[-1].read_text()
    assert "mine.onnx" in page and "secret client" not in page and tmp_path.name not in page
    assert "data:image" not in page and Path("reports/s/samples/0.jpg").exists()


def test_models_of_a_study_file_keep_their_own_epochs(shapes):
    small = {"base": "yolov5-n", "width": 0.06, "depth": 0.1, "image_size": 32}
    models = {"own": {"recipe.epochs": 2}, "usual": {"recipe.batch_size": 2}}
    results = api.search(api.SearchOptions(data=str(shapes), models=models, set=small))
    histories = [
        Path(f"studies/run1/trials/{t.trial}/history.json").read_text() for t in results.trials
    ]
    assert [history.count('"epoch"') for history in histories] == [2, 19]


def test_an_error_names_the_baseline_as_it_was_typed(shapes, tiny_space):
    constant_detector(Path("mine.onnx"), scenes.FIXED_BOXES, scenes.CLASSES)
    for name in ("mine.onnx@256", "mine.onnx@10"):
        with pytest.raises(api.NasxError, match=r"mine\.onnx") as caught:
            api.plan(api.SearchOptions(space=tiny_space, data=str(shapes), baseline=[name]))
        assert "--image-size" not in str(caught.value)
