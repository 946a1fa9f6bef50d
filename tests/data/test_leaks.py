"""No picture is both trained on and scored."""

import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance

from nasx.common.errors import NasxError
from nasx.data.loading import load_dataset
from nasx.data.seen import SeenImages, without_seen
from tests.support import scenes
from tests.support.scenes import mirrored

TRAIN = scenes.splits(train=20)["train"]
OTHERS = [scenes.scene(500 + i) for i in range(4)]


def saved_again(one, name):
    """At twice the size, and through JPEG."""
    one.image.resize((256, 192)).save(file := io.BytesIO(), "JPEG", quality=80)
    boxes = [(label, *(2 * edge for edge in edges)) for label, *edges in one.boxes]
    return scenes.Scene(name, Image.open(file).convert("RGB"), boxes)


def turned(one, name):
    boxes = [(c, y0, 128 - x1, y1, 128 - x0) for c, x0, y0, x1, y1 in one.boxes]
    return scenes.Scene(name, one.image.transpose(Image.Transpose.ROTATE_90), boxes)


def renamed(one, name):
    return one._replace(name=name)


def ids(dataset, split):
    return set(dataset.split(split).image_ids)


@pytest.mark.parametrize("copy", [renamed, mirrored, turned, saved_again])
@pytest.mark.parametrize("scored", ["val", "test"])
def test_copies_leave_the_training_side_of_the_users_split(tmp_path, copy, scored):
    copies = [copy(one, f"copy{i}") for i, one in enumerate(TRAIN[:5])]
    members = {"train": TRAIN, "val": OTHERS} | {scored: copies}
    dataset = load_dataset(scenes.write_yolo(tmp_path / "set", members))
    assert ids(dataset, "train") == {one.name for one in TRAIN[5:]}
    assert len(dataset.split(scored)) == 5 and "5 images" in dataset.notes[0]


def test_a_val_split_that_is_a_copy_of_train_is_drawn_anew(tmp_path):
    root = scenes.write_yolo(
        tmp_path / "set", {"train": TRAIN, "val": [renamed(x, f"v{x.name}") for x in TRAIN]}
    )
    dataset = load_dataset(root)
    assert (len(ids(dataset, "train")), len(ids(dataset, "val"))) == (16, 4)
    assert ids(dataset, "all") == {one.name for one in TRAIN}


def test_a_val_split_that_holds_all_images_keeps_its_own(tmp_path):
    dataset = load_dataset(
        scenes.write_yolo(tmp_path / "set", {"train": TRAIN, "val": TRAIN + OTHERS})
    )
    scenes.assert_holds(dataset, {"train": TRAIN, "val": OTHERS})


def test_roboflows_versions_of_one_photo_stay_on_one_side(tmp_path):
    versions = [
        one._replace(name=f"p{seed:02}_jpg.rf.{angle + seed:032x}", image=one.image.rotate(angle))
        for seed, one in enumerate(map(scenes.scene, range(20)))
        for angle in (0, 20)
    ]
    dataset = load_dataset(scenes.write_yolo(tmp_path / "drawn", {"train": versions}))
    train, val = ({name[:3] for name in ids(dataset, split)} for split in ("train", "val"))
    assert (len(train), len(val), train & val) == (16, 4, set())
    given = {"train": versions[1:], "val": versions[:1]}
    assert len(load_dataset(scenes.write_yolo(tmp_path / "given", given)).split("train")) == 38


def test_so_do_mirrors_even_if_they_were_brightened(tmp_path):
    mirrors = [mirrored(one, f"m{one.name}") for one in TRAIN]
    mirrors = [x._replace(image=ImageEnhance.Brightness(x.image).enhance(0.8)) for x in mirrors]
    dataset = load_dataset(scenes.write_yolo(tmp_path / "set", {"train": TRAIN + mirrors}))
    train, val = ({name[-4:] for name in ids(dataset, split)} for split in ("train", "val"))
    assert (len(ids(dataset, "all")), train & val) == (40, set())


def fixed_camera(count):
    """One background, with a small object that moves a little from frame to frame."""
    frames = []
    for number in range(count):
        image, x = TRAIN[0].image.resize((640, 480)), 20 + 12 * number
        ImageDraw.Draw(image).rectangle((x, 200, x + 5, 205), "white")
        frames.append(scenes.Scene(f"f{number:02}", image, [(0, x, 200, x + 6, 206)]))
    return frames


def test_frames_of_a_fixed_camera_are_near_copies_and_stay(tmp_path):
    frames = fixed_camera(10)
    given = load_dataset(
        scenes.write_yolo(tmp_path / "a", {"train": frames[:7], "val": frames[7:]})
    )
    assert (len(given.split("train")), given.near_copies) == (7, {"val": 3})
    drawn = load_dataset(scenes.write_yolo(tmp_path / "b", {"train": frames}))
    assert (drawn.split("val").image_ids, drawn.near_copies) == (["f08", "f09"], {"val": 2})
    assert "too alike" in drawn.notes[0]


def test_near_copies_are_counted_again_when_val_is_drawn_again(tmp_path):
    drawn = load_dataset(scenes.write_yolo(tmp_path, {"train": fixed_camera(10)}))
    others = np.arange(len(drawn.split("train"))) >= 2
    seen = SeenImages.of(drawn.split("train").subset(others).joined(drawn.split("val")))
    val = without_seen(drawn, seen, "A model").split("val")
    assert [Path(path).stem for path in val.paths] == ["f00", "f01"] and val.near_copies == 2


def test_one_picture_many_times_over_cannot_be_split(tmp_path):
    root = scenes.write_yolo(
        tmp_path / "set", {"train": [renamed(TRAIN[0], f"c{i}") for i in range(9)]}
    )
    with pytest.raises(NasxError, match="too few different images"):
        load_dataset(root)


def test_real_photos_resized_and_mirrored_are_found(shared, tmp_path):
    source = shared / "data/aquarium/valid"
    root = tmp_path / "set"
    files = sorted((source / "images").iterdir())[::4]
    for split in ("train", "val"):
        (root / split).mkdir(parents=True)
    for number, file in enumerate(files):
        labels = source / "labels" / f"{file.stem}.txt"
        shutil.copy(file, root / f"train/{number}.jpg")
        shutil.copy(labels, root / f"train/{number}.txt")
        if number % 2:
            image = Image.open(file).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
            image.resize((416, 416)).save(root / f"val/{number}.jpg", quality=75)
            rows = np.loadtxt(labels, ndmin=2)
            rows[:, 1] = 1 - rows[:, 1]
            np.savetxt(root / f"val/{number}.txt", rows, "%g")
    assert ids(load_dataset(root), "train") == set(map(str, range(0, len(files), 2)))
