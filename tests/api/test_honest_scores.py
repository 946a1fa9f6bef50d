"""A score is of a finished model, read rightly, on images that it has not seen."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from nasx import api
from tests.support import scenes
from tests.support.constant_onnx import constant_detector
from tests.support.listener import interrupt_at
from tests.support.scenes import CLASSES, FIXED_BOXES, put


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    return scenes.write_yolo(tmp_path_factory.mktemp("fixed"), scenes.fixed_splits(train=8, val=6))


@pytest.fixture(scope="module")
def unsplit(tmp_path_factory, tiny_spec):
    """Fifty scenes without a val split, and a model that was trained on them."""
    members = scenes.splits(train=50)["train"]
    root = scenes.write_yolo(tmp_path_factory.mktemp("unsplit"), {"train": members})
    return members, api.train(tiny_spec, root, epochs=15, out=tmp_path_factory.mktemp("model"))


def under_new_names(members, root):
    return scenes.write_yolo(
        root, {"train": [x._replace(name=f"new{x.name[::-1]}") for x in members]}
    )


def test_renamed_files_get_the_score_that_they_had(unsplit, tmp_path):
    members, model = unsplit
    root = under_new_names(members, tmp_path / "renamed")
    for each in (model.folder, api.export(model.folder).path):
        found = api.evaluate(each, root)
        assert (found.images, found.scores.ap) == (10, pytest.approx(model.ap, abs=0.002))
    assert api.evaluate(model.folder, root, split="all").trained_on == 40


def test_so_do_files_that_were_saved_again(unsplit, tmp_path):
    members, model = unsplit
    root = under_new_names(members, tmp_path / "jpeg")
    # A few files keep their pixels, which must not hide the others.
    for file in sorted(root.rglob("*.png"))[5:]:
        Image.open(file).save(file.with_suffix(".jpg"), quality=95, subsampling=0)
        file.unlink()
    for each in (model.folder, api.export(model.folder).path):
        assert api.evaluate(each, root, split="all").trained_on == 40
        assert api.evaluate(each, root).scores.ap == pytest.approx(model.ap, abs=0.03)


def test_a_baseline_knows_its_images_when_they_were_saved_again(unsplit, tiny_space, tmp_path):
    members, model = unsplit
    root = under_new_names(members, tmp_path / "jpeg")
    for file in list(root.rglob("*.png")):
        Image.open(file).save(file.with_suffix(".jpg"), quality=95, subsampling=0)
        file.unlink()
    options = api.SearchOptions(
        space=tiny_space, data=str(root), epochs=1, trials=1, baseline=[str(model.folder)]
    )
    (baseline,) = api.search(options).baselines
    assert baseline.ap == pytest.approx(api.evaluate(model.folder, root).scores.ap, abs=0.002)


def test_a_split_of_the_users_loses_what_the_model_trained_on(trained, tmp_path):
    seen, new = scenes.splits(train=5)["train"], [scenes.scene(700 + i) for i in range(5)]
    root = scenes.write_yolo(
        tmp_path / "a", {"train": new[:2], "val": seen[:3] + new[2:], "test": seen[3:]}
    )
    assert api.evaluate(trained.folder, root).images == 3
    with pytest.raises(api.NasxError, match="trained on every image"):
        api.evaluate(trained.folder, root, split="test")


def test_a_model_inherits_what_its_start_trained_on(unsplit, tiny_spec, tmp_path):
    members, model = unsplit
    root = under_new_names(members, tmp_path / "renamed")
    with pytest.raises(KeyboardInterrupt):
        api.train(
            tiny_spec, root, epochs=2, init=model.folder, progress=interrupt_at("Epoch 2 of 2")
        )
    child = api.train(tiny_spec, resume=True)
    assert api.evaluate(child.folder, split="all").trained_on == 40
    assert api.evaluate(child.folder).scores.ap == pytest.approx(child.ap, abs=1e-6)


def test_a_model_without_such_a_record_is_not_scored_on_another_draw(unsplit, tmp_path):
    members, model = unsplit
    folder = shutil.copytree(model.folder, tmp_path / "old")
    (folder / "trained_on.npy").unlink(missing_ok=True)
    root = under_new_names(members, tmp_path / "renamed")
    record = json.loads((folder / "model.json").read_text()) | {"format": 2, "data": str(root)}
    put(folder / "model.json", json.dumps(record))
    with pytest.raises(api.NasxError, match="no record of the images"):
        api.evaluate(folder)


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"fractions": True},
        {"corners": True, "grid": True},
        {"corners": True, "fractions": True, "grid": True},
        {"grid": True},
    ],
)
def test_an_onnx_files_boxes_are_read_as_it_writes_them(fixed, form):
    file = constant_detector(Path("m.onnx"), FIXED_BOXES, CLASSES, **form)
    assert api.evaluate(file, fixed).scores.ap == pytest.approx(1)
    (found,) = api.predict(file, [fixed / "images/val/s100.png"])
    assert sorted(box.box_xyxy for box in found.detections) == [
        list(box[1:]) for box in FIXED_BOXES
    ]


def test_or_refused_where_only_the_labels_show_it(fixed):
    file = constant_detector(Path("m.onnx"), FIXED_BOXES, CLASSES, corners=True)
    with pytest.raises(api.NasxError, match="seem to be corners"):
        api.evaluate(file, fixed)


def test_nameless_classes_in_another_order_are_refused(fixed):
    assert api.evaluate(
        constant_detector(Path("a.onnx"), FIXED_BOXES, None), fixed
    ).scores.ap == pytest.approx(1)
    swapped = [(1 - label, *edges) for label, *edges in FIXED_BOXES]
    with pytest.raises(api.NasxError, match="seem to be red, green"):
        api.evaluate(constant_detector(Path("b.onnx"), swapped, None), fixed)


def test_a_score_of_about_zero_is_not_left_to_speak_for_itself(fixed):
    file = constant_detector(Path("m.onnx"), [(0, 100, 5, 120, 15)], CLASSES)
    assert "misread" in api.evaluate(file, fixed).doubt


@pytest.mark.parametrize(
    ("category", "bbox", "message"),
    [
        (1, [10, 10, 40, 40], "ids count from 1"),
        (0, [10 / 128, 10 / 128, 40 / 128, 40 / 128], "fractions"),
        (0, [30, 30, 40, 40], "centre and size"),
        (1, [70, 60, 100, 120], "corners"),
    ],
)
def test_a_results_file_in_another_convention_is_refused(fixed, category, bbox, message):
    rows = [
        {"image_id": f"s{100 + i}", "category_id": category, "bbox": bbox, "score": 0.9}
        for i in range(6)
    ]
    with pytest.raises(api.NasxError, match=message):
        api.evaluate(data=fixed, detections=put(Path("r.json"), json.dumps(rows)))


def test_an_unfinished_training_is_no_model(shapes, tiny_spec):
    with pytest.raises(KeyboardInterrupt):
        api.train(
            tiny_spec, shapes, epochs=20, out=Path("my model"), progress=interrupt_at("Epoch 2 of")
        )
    image = shapes / "images/val/s100.png"
    for use in (api.export, api.evaluate, lambda model: api.predict(model, [image])):
        with pytest.raises(
            api.NasxError, match=r"(?s)1 of 20 epochs.*nasx train 'my model' --resume"
        ):
            use("my model")
        assert use("my model/last.safetensors")


def test_nor_is_a_trial_without_weights(pytestconfig):
    shutil.copytree(pytestconfig.rootpath / "tests/study/stored/format2", "studies/s")
    for name in ("model.json", "last.safetensors"):
        Path("studies/s/trials/1", name).unlink()
    with pytest.raises(api.NasxError, match="nasx train s:1"):
        api.export("s:1")
