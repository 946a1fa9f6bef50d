import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from nasx import api
from tests.support import scenes


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    return api.export(trained.folder, tmp_path_factory.mktemp("onnx") / "model.onnx").path


def test_the_exported_file_scores_as_torch_does(trained, exported, shapes):
    in_torch = api.evaluate(trained.folder).scores.ap
    assert in_torch == pytest.approx(trained.ap, abs=1e-6)
    assert api.evaluate(exported, shapes).scores.ap == pytest.approx(in_torch, abs=0.002)


def test_classes_are_matched_by_name(trained, exported, tmp_path):
    root = scenes.write_coco(tmp_path / "a", scenes.splits(train=1, val=12), category_ids=(9, 3))
    found = api.evaluate(exported, root)
    assert found.classes == ["red", "green"]
    assert found.scores.ap == pytest.approx(trained.ap, abs=0.002)
    other = scenes.write_yolo(tmp_path / "b", scenes.splits(train=1, val=1), config=False)
    scenes.put(other / "classes.txt", "cat\ndog\n")
    with pytest.raises(api.NasxError, match="match none"):
        api.evaluate(exported, other)


def test_a_split_without_labels_gets_a_results_file(exported, tmp_path):
    root = scenes.write_coco(tmp_path / "set", scenes.splits(train=2, val=2))
    one = scenes.scene(7)
    document = scenes.coco_document([one], first_id=77)
    del document["annotations"]
    scenes.put(root / "annotations/image_info_test-dev2017.json", json.dumps(document))
    scenes.put(root / "test2017" / f"{one.name}.png", one.image)
    with pytest.raises(api.NasxError, match="no labels"):
        api.evaluate(exported, root, split="test")
    assert api.evaluate(exported, root, split="test", save_detections=Path("r.json")).scores is None
    assert {row["image_id"] for row in json.loads(Path("r.json").read_text())} == {77}
    with pytest.raises(api.NasxError, match="not a results file"):
        api.evaluate(exported, root, save_detections=root / "annotations/instances_val2017.json")


def test_predict_finds_the_objects_and_draws_them(trained, exported):
    one = scenes.scene(900)
    for folder in ("in/a", "in/b"):
        scenes.put(Path(folder) / "same name.png", one.image.resize((640, 480)))
    scenes.put(Path("in/broken.jpg"), "not an image")
    first, second = api.predict(trained.folder, ["in"], compare=exported, heatmaps=True)
    for label, *box in one.boxes:
        best = next(b for b in first.detections if b.label == scenes.CLASSES[label])
        np.testing.assert_allclose(best.box_xyxy, np.array(box) * 5, atol=35)
    assert len(first.compared) == len(first.detections)
    assert first.picture != second.picture
    assert Image.open(first.picture).width > 2 * 640
    assert len(list(Path("predictions").glob("*.heatmaps.png"))) == 2


def test_export_replaces_only_a_file_that_was_named(tiny_spec):
    Path("tiny.onnx").write_text("mine")
    with pytest.raises(api.NasxError, match="exists"):
        api.export(tiny_spec)
    assert Path("tiny.onnx").read_text() == "mine"
