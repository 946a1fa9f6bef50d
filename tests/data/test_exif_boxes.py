"""Boxes of images with an EXIF rotation, drawn before it or after it."""

import json

import pytest
from PIL import Image

from nasx.common.errors import NasxError
from nasx.data.folders import Folders
from nasx.data.loading import index
from tests.support import formats, scenes
from tests.support.scenes import put

# The images are stored as 160x100, and a quarter turn shows them as 100x160.
EITHER, UPRIGHT_ONLY, STORED_ONLY = (10, 20, 50, 60), (10, 110, 50, 150), (110, 50, 150, 90)
EITHER_TURNED = (40, 10, 80, 50)


def written(root, write, turns=None, **boxes):
    splits = {
        split: [
            scenes.scene(number, (160, 100))._replace(name=f"{split}{number}", boxes=[(0, *box)])
            for number, box in enumerate(own)
        ]
        for split, own in boxes.items()
    }
    for file in write(root, splits).rglob("*.png"):
        exif = Image.Exif()
        exif[0x0112] = (turns or {}).get(file.stem, 6)
        Image.open(file).copy().save(file, exif=exif)
    return root


def boxes_in(root):
    boxes = index(str(root), Folders()).dataset.split("all").boxes
    return list(map(tuple, boxes["xyxy"].tolist()))


WRITERS = [scenes.write_coco, scenes.write_voc, formats.write_csv, formats.write_kitti]


@pytest.mark.parametrize("write", WRITERS)
def test_one_upright_box_shows_that_all_are_even_in_another_split(tmp_path, write):
    root = written(tmp_path / "set", write, train=[EITHER] * 4, val=[UPRIGHT_ONLY])
    assert boxes_in(root) == [EITHER] * 4 + [UPRIGHT_ONLY]


@pytest.mark.parametrize("write", WRITERS)
def test_one_box_from_before_the_rotation_turns_them_all(tmp_path, write):
    root = written(tmp_path / "set", write, train=[STORED_ONLY], val=[EITHER])
    assert boxes_in(root) == [UPRIGHT_ONLY, EITHER_TURNED]


@pytest.mark.parametrize(
    ("turn", "box"), [(2, (110, 20, 150, 60)), (3, (110, 40, 150, 80)), (4, (10, 40, 50, 80))]
)
def test_also_where_the_rotation_keeps_the_size(tmp_path, turn, box):
    root = written(
        tmp_path / "set", scenes.write_voc, {"val0": turn}, train=[STORED_ONLY], val=[EITHER]
    )
    assert boxes_in(root) == [UPRIGHT_ONLY, box]


@pytest.mark.parametrize("others", [[], [UPRIGHT_ONLY, STORED_ONLY]])
def test_without_proof_or_with_both_nothing_is_guessed(tmp_path, others):
    root = written(tmp_path / "set", scenes.write_coco, train=[EITHER] * 4 + others)
    with pytest.raises(NasxError, match="before or after it"):
        boxes_in(root)


def by_label_studio(root, boxes):
    written(root, scenes.write_coco, train=boxes)
    (file,) = root.rglob("*.json")
    put(file, json.dumps(json.loads(file.read_text()) | {"info": {"contributor": "Label Studio"}}))
    return root


def test_label_studios_boxes_are_never_turned(tmp_path):
    with pytest.raises(NasxError, match="before or after it"):
        boxes_in(by_label_studio(tmp_path / "set", [STORED_ONLY]))


def test_a_known_tool_needs_no_proof(tmp_path):
    assert boxes_in(by_label_studio(tmp_path / "studio", [EITHER])) == [EITHER]
    assert boxes_in(written(tmp_path / "cvat", formats.write_cvat, train=[EITHER])) == [
        EITHER_TURNED
    ]
