"""Sets that would train on the wrong thing are stopped, with the cause."""

import pytest
from PIL import Image

from nasx.common.errors import NasxError
from nasx.data.loading import load_dataset
from tests.support import scenes
from tests.support.scenes import put

SCENES = scenes.splits(train=20, val=4)


@pytest.fixture
def root(tmp_path):
    return scenes.write_yolo(tmp_path / "set", SCENES)


@pytest.mark.parametrize("write", [scenes.write_voc, scenes.write_coco])
@pytest.mark.parametrize("size", [(128, 128), (200, 96), (96, 128), (124, 93)])
def test_images_that_are_not_of_their_stated_size(tmp_path, write, size):
    root = write(tmp_path / "set", SCENES)
    for file in root.rglob("*.png"):
        Image.open(file).resize(size).save(file)
    with pytest.raises(NasxError, match=f"labels say 128x96, the image is {size[0]}x{size[1]}"):
        load_dataset(root)


def test_one_such_image_is_left_out(tmp_path):
    root = scenes.write_voc(tmp_path / "set", SCENES)
    SCENES["train"][0].image.resize((128, 128)).save(root / "JPEGImages/s000.png")
    scenes.assert_holds(load_dataset(root), SCENES | {"train": SCENES["train"][1:]})


@pytest.mark.parametrize("write", [scenes.write_yolo, scenes.write_voc])
def test_most_images_of_a_type_that_cannot_be_read(tmp_path, write):
    root = write(tmp_path / "set", SCENES)
    for file in sorted(root.rglob("s0*.png"))[:14]:
        file.unlink()
        put(file.with_suffix(".HEIC"), b"\0\0\0\x18ftypheic")
    with pytest.raises(NasxError, match=r"14 of the 20 .*HEIC: not a JPEG"):
        load_dataset(root)


def test_unreadable_originals_beside_converted_images_do_no_harm(root):
    for file in root.rglob("*.png"):
        put(file.with_suffix(".heic"), b"\0\0\0\x18ftypheic")
    dataset = load_dataset(root)
    scenes.assert_holds(dataset, SCENES)
    assert not dataset.problems


def test_most_images_gone(root):
    for file in sorted(root.glob("images/train/*"))[:14]:
        file.unlink()
    with pytest.raises(NasxError, match=r"14 of the 20 .*has no image"):
        load_dataset(root)


@pytest.mark.parametrize("confirmation", ["empty files", "data.yaml"])
def test_most_label_files_missing_is_background_only_once_confirmed(root, confirmation):
    files = sorted(root.glob("labels/train/*"))[:18]
    for file in files:
        file.unlink()
    with pytest.raises(NasxError, match=r"18 of the 20 .*empty label file.*unlabelled: background"):
        load_dataset(root)
    if confirmation == "data.yaml":
        put(root / "data.yaml", (root / "data.yaml").read_text() + "unlabelled: background")
    else:
        for file in files:
            file.touch()
    train = load_dataset(root).split("train")
    assert (len(train), len(train.boxes)) == (20, 4)


def test_most_xml_files_missing_likewise(tmp_path):
    root = tmp_path / "set"
    for number, one in enumerate(SCENES["train"]):
        put(root / f"{one.name}.png", one.image)
        if number < 8:
            put(root / f"{one.name}.xml", scenes.voc_xml(one))
    with pytest.raises(NasxError, match=r"12 of the 20 .*no XML file"):
        load_dataset(root)
    for one in SCENES["train"][8:]:
        put(root / f"{one.name}.xml", "<annotation/>")
    assert len(load_dataset(root).split("all")) == 20


def test_two_images_do_not_share_a_label_file(root):
    put(root / "images/train/s000.jpg", scenes.scene(77).image)
    dataset = load_dataset(root)
    scenes.assert_holds(dataset, SCENES | {"train": SCENES["train"][1:]})
    assert ["share one label file" in problem.cause for problem in dataset.problems] == [True] * 2


@pytest.mark.parametrize("write", [scenes.write_yolo, scenes.write_voc, scenes.write_coco])
def test_a_box_that_is_given_twice_counts_once(tmp_path, write):
    doubled = {name: [x._replace(boxes=x.boxes * 2) for x in own] for name, own in SCENES.items()}
    scenes.assert_holds(load_dataset(write(tmp_path / "set", doubled)), SCENES)
