"""The VGG Image Annotator's files."""

import json

import pytest

from nasx.common.errors import NasxError
from nasx.data.loading import load_dataset
from tests.support import formats, scenes
from tests.support.scenes import assert_holds, put

SCENES = scenes.splits(train=4, val=2)
RECT = {"name": "rect", "x": 10, "y": 10, "width": 40, "height": 40}


def read(root, shapes, attributes):
    regions = {
        str(number): {"shape_attributes": shape, "region_attributes": attributes}
        for number, shape in enumerate(shapes)
    }
    project = {"_via_img_metadata": {"a.png1": {"filename": "a.png", "regions": regions}}}
    put(root / "val/a.png", scenes.scene(0).image)
    put(root / "project.json", json.dumps(project))
    return load_dataset(root)


def test_every_shape(tmp_path):
    shapes = [
        RECT,
        {"name": "circle", "cx": 50, "cy": 50, "r": 5},
        {"name": "ellipse", "cx": 50, "cy": 50, "rx": 20, "ry": 10, "theta": 1.570796},
        {"name": "polygon", "all_points_x": [10, 30, 40], "all_points_y": [20, 5, 25]},
        {"name": "polyline", "all_points_x": [5, 60, 60, 6], "all_points_y": [5, 5, 70, 9]},
        {"name": "polyline", "all_points_x": [5, 30, 60], "all_points_y": [5, 40, 70]},
        {"name": "point", "cx": 5, "cy": 5},
    ]
    dataset = read(tmp_path / "set", shapes, {})
    assert dataset.split("val").boxes["xyxy"].round(3).tolist() == [
        [10, 10, 50, 50],
        [45, 45, 55, 55],
        [40, 30, 60, 70],
        [10, 5, 40, 25],
        [5, 5, 60, 70],
    ]
    assert (dataset.classes, len(dataset.problems)) == (["object"], 2)


@pytest.mark.parametrize(
    "attributes",
    [
        {"animal": "cat", "note": ""},
        {"animal": {"dog": False, "cat": True}},
        {"pose": "asleep", "Class": "cat"},
    ],
)
def test_the_attribute_that_holds_the_class(tmp_path, attributes):
    assert read(tmp_path / "set", [RECT], attributes).classes == ["cat"]


def test_is_not_guessed(tmp_path):
    with pytest.raises(NasxError, match=r"attributes animal, pose\. In VIA, rename"):
        read(tmp_path / "set", [RECT], {"animal": "cat", "pose": "asleep"})


def test_one_export_copied_into_each_splits_folder(tmp_path):
    whole = formats.via_json(SCENES["train"] + SCENES["val"])
    root = formats.write_via(tmp_path / "set", SCENES, text=lambda members: whole)
    assert_holds(load_dataset(root), SCENES)


def with_version_1s_header(members):
    header, rows = formats.via_csv(members).split("\n", 1)
    return f"#{header.title()}\n{rows}"


def test_version_1s_csv_given_as_a_file(tmp_path):
    root = formats.write_via(tmp_path / "set", SCENES, "via_{}.csv", with_version_1s_header)
    assert_holds(load_dataset(root / "via_train.csv"), SCENES)
