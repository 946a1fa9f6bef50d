"""A model's classes are paired with a dataset's wherever that is unambiguous."""

import numpy as np
import pytest

from nasx import api
from nasx.data.class_pairs import ClassPairs
from nasx.data.dataset import BOX, Split
from nasx.metrics.detections import DETECTION
from nasx.metrics.misreads import other_class_order
from tests.support import scenes
from tests.support.constant_onnx import constant_output
from tests.support.listener import Listener
from tests.support.scenes import FIXED_BOXES, put


def detector(names, labels):
    """It finds the fixed boxes, and gives them these labels."""
    output = np.zeros((1, 4 + len(names), 21))
    for column, (label, (_, x0, y0, x1, y1)) in enumerate(zip(labels, FIXED_BOXES, strict=False)):
        output[0, :4, column] = (x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0
        output[0, 4 + label, column] = 0.9
    return constant_output("m.onnx", output, names)


@pytest.fixture
def nameless(tmp_path):
    return scenes.write_yolo(tmp_path / "data", scenes.fixed_splits(train=2, val=3), config=False)


@pytest.fixture
def named(tmp_path):
    return scenes.write_yolo(tmp_path / "data", scenes.fixed_splits(train=2, val=3))


@pytest.mark.parametrize(
    ("dataset", "model", "pairs"),
    [
        (["pothole", "Hard-Hat"], ["hardhat", "potholes"], {0: 1, 1: 0}),
        (["car", "cars"], ["cars", "bus"], {1: 0}),
        (["As", "10s", "1-2", "A-", "glass"], ["A", "10", "12", "glas"], {}),
        (["cat"], ["item"], {0: 0}),
        (["cat"], ["dog"], {}),
        (["0", "1"], ["cat", "dog", "fox"], {}),
    ],
)
def test_what_carries_over_to_a_training(dataset, model, pairs):
    found = ClassPairs.shared(dataset, model)
    assert dict(zip(found.in_dataset, found.in_model, strict=True)) == pairs


@pytest.mark.parametrize("name", ["potholes", "damage"])
def test_a_lone_class_is_scored_under_any_name(tmp_path, name):
    splits = scenes.fixed_splits(train=2, val=3)
    splits = {k: [x._replace(boxes=FIXED_BOXES[:1]) for x in v] for k, v in splits.items()}
    root = scenes.write_yolo(tmp_path / "data", splits, config=False)
    put(root / "classes.txt", "pothole\n")
    listener = Listener()
    assert api.evaluate(detector([name], [0]), root, progress=listener).scores.ap == pytest.approx(
        1
    )
    assert f"'{name}' of m.onnx is taken to be the dataset's 'pothole'" in listener.text


def test_nameless_labels_may_use_only_the_first_classes(nameless):
    found = api.evaluate(detector(["cat", "dog", "fox"], [0, 1]), nameless)
    assert found.scores.ap == pytest.approx(1)


@pytest.mark.parametrize(
    ("labels", "message"), [([0, 2], "order, which differs"), ([], "List its names")]
)
def test_but_the_labels_must_confirm_that(nameless, labels, message):
    with pytest.raises(api.NasxError, match=message):
        api.evaluate(detector(["cat", "dog", "fox"], labels), nameless)


def test_a_single_cls_model_is_scored_with_the_classes_merged(named):
    model, listener = detector(["item"], [0, 0]), Listener()
    with pytest.raises(api.NasxError, match="single_cls"):
        api.compare([model, model], named)
    assert api.evaluate(model, named, progress=listener).scores.ap == pytest.approx(1)
    assert "2 classes are merged" in listener.text


@pytest.mark.parametrize(("images", "order"), [([0] * 12, None), (range(12), [0, 2, 1])])
def test_one_image_of_mistaken_objects_is_no_other_class_order(images, order):
    rows = [(image, 0) for image in range(30)] + [(image, 1) for image in images]
    boxes, found = np.zeros(len(rows), BOX), np.zeros(len(rows), DETECTION)
    boxes["image"], boxes["label"] = np.transpose(sorted(rows))
    boxes["xyxy"] = np.arange(len(rows))[:, None] * 10 + [0, 0, 9, 9]
    found["image"], found["xyxy"], found["score"] = boxes["image"], boxes["xyxy"], 0.9
    found["label"] = boxes["label"] * 2
    split = Split([""] * 30, list(range(30)), [0, 1, 2], np.full((30, 2), 500), boxes)
    assert other_class_order(found, split) == order
