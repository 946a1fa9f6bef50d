import shutil

import numpy as np
import pytest
from PIL import Image

from nasx import api
from nasx.common.errors import NasxError
from nasx.data import scanning, similar
from nasx.data.index_cache import stamp
from nasx.data.loading import load_dataset
from nasx.data.summary import caveats
from tests.support import scenes
from tests.support.scenes import put

SCENES = scenes.splits(train=10, val=3)


@pytest.fixture
def root(tmp_path):
    return scenes.write_yolo(tmp_path / "set", SCENES)


@pytest.mark.parametrize(
    ("row", "action", "cause"),
    [
        ("0 0.95 0.5 0.14 0.2", "repaired", "a little outside"),
        ("0 1.3 0.5 0.2 0.2", "left out", "far outside"),
        ("0 0.5 0.5 0 0.2", "left out", "zero area"),
        ("0 0.5 0.5 -0.1 0.2", "left out", "negative"),
        ("0 0.5 nan 0.1 0.2", "left out", "not a number"),
        ("0 0.5 0.5 0.1", "left out", "class x y width height"),
        ("cat 0.5 0.5 0.1 0.1", "left out", "must be numbers"),
        ("0 64 48 20 20", "left out", "pixels"),
        ("7 0.5 0.5 0.1 0.1", "left out", "past the class names"),
    ],
)
def test_one_bad_box_is_listed_with_file_line_and_value(root, row, action, cause):
    file = put(root / "labels/train/s003.txt", scenes.yolo_rows(SCENES["train"][3]) + row)
    before = stamp(map(str, root.rglob("*")))
    dataset = load_dataset(root)
    (problem,) = dataset.problems
    assert (problem.action, problem.file, problem.line, problem.value) == (
        action,
        str(file),
        3,
        row,
    )
    assert cause in problem.cause
    assert len(dataset.split("train").boxes) == 20 + (action == "repaired")
    assert dataset.split("train").boxes["xyxy"].max() <= 128
    assert stamp(map(str, root.rglob("*"))) == before


@pytest.mark.parametrize(
    ("file", "spoil", "cause"),
    [
        ("images/train/s003.png", lambda data: data[:200], "cut short"),
        ("images/train/s003.png", lambda data: b"", "not a JPEG"),
        ("labels/train/s003.txt", lambda data: data.decode().encode("utf-16"), "not UTF-8"),
        ("labels/train/s003.txt", lambda data: data * 300_000, "past the limit"),
    ],
)
def test_one_unusable_image_is_left_out_not_taken_for_background(root, file, spoil, cause):
    put(root / file, spoil((root / file).read_bytes()))
    dataset = load_dataset(root)
    assert [(p.file, cause in p.cause) for p in dataset.problems] == [(str(root / file), True)]
    scenes.assert_holds(dataset, SCENES | {"train": SCENES["train"][:3] + SCENES["train"][4:]})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0 64 48 20 20", "pixels where fractions"),
        ("", "no boxes at all"),
        ("2 .5 .5 .1 .1", "past"),
    ],
)
def test_a_misread_split_stops_the_run(root, rows, message):
    for file in root.glob("labels/val/*"):
        put(file, rows)
    with pytest.raises(NasxError, match=message):
        load_dataset(root)


def test_fractions_in_coco_stop_the_run(tmp_path):
    members = [one._replace(boxes=[(0, 0.1, 0.1, 0.5, 0.5)]) for one in SCENES["train"]]
    with pytest.raises(NasxError, match="look like fractions"):
        load_dataset(scenes.write_coco(tmp_path / "set", {"train": members}))


@pytest.mark.parametrize("size", [(64, 48), (120, 90), (256, 192)])
def test_images_resized_after_labelling_stop_the_run(tmp_path, size):
    root = scenes.write_voc(tmp_path / "set", SCENES)
    for file in root.glob("JPEGImages/*"):
        Image.open(file).resize(size).save(file)
    with pytest.raises(NasxError, match="resized"):
        load_dataset(root)


def test_xml_entities_are_refused(tmp_path):
    root = scenes.write_voc(tmp_path / "set", SCENES)
    secret = put(tmp_path / "secret", "hidden")
    xml = scenes.voc_xml(SCENES["train"][0]).replace("green", "&x;")
    put(
        root / "Annotations/s000.xml", f'<!DOCTYPE a [<!ENTITY x SYSTEM "{secret.as_uri()}">]>{xml}'
    )
    dataset = load_dataset(root)
    assert dataset.classes == scenes.CLASSES
    assert [problem.cause for problem in dataset.problems] == ["XML entities are not allowed"]


def test_a_made_split_keeps_video_frames_together(tmp_path):
    frames = [
        one._replace(name=f"{one.name}_{i}", image=one.image.rotate(0, translate=(i / 2, 0)))
        for one in SCENES["train"]
        for i in range(3)
    ]
    root = scenes.write_yolo(tmp_path / "set", {"train": frames})
    dataset = load_dataset(root)
    train, val = ({name[:4] for name in split.image_ids} for split in dataset.splits.values())
    assert (len(train), len(val), train & val) == (8, 2, set())
    assert "no validation split" in dataset.notes[0]
    assert (
        load_dataset(shutil.copytree(root, tmp_path / "moved")).fingerprint == dataset.fingerprint
    )


def test_validating_on_the_training_images_is_never_silent(root):
    shutil.copy(root / "images/train/s001.png", root / "images/val/s100.png")
    (leak,) = load_dataset(root).problems
    assert (leak.action, leak.file[-8:]) == ("left out", "s001.png")
    put(root / "data.yaml", "train: images/train\nval: images/train\nnames: [green, red]")
    dataset = load_dataset(root)
    assert (len(dataset.split("train")), len(dataset.split("val"))) == (8, 2)
    assert "lists the training images" in dataset.notes[0]


def test_near_copies_are_found_in_a_set_too_large_for_all_pairs():
    rng = np.random.default_rng(0)
    thumbs = rng.integers(10, 240, (6000, 256), np.uint8)
    thumbs[5900:] = thumbs[:100] + rng.integers(0, 10, (100, 256), np.uint8)
    twins = similar.compare(thumbs, thumbs[:, :27], (np.arange(6000) >= 5000).astype(int)).twins
    assert twins == {5900 + i: i for i in range(100)}


def test_crowding_and_tiny_boxes_are_said(root):
    put(
        root / "labels/val/s100.txt",
        "".join(f"0 {0.2 + i / 200} 0.5 0.1 0.1\n" for i in range(120)),
    )
    put(root / "labels/train/s000.txt", "0 0.5 0.5 0.02 0.02\n0 0.6 0.5 0.02 0.02")
    crowded, tiny = caveats(load_dataset(root), [128, 640])
    assert "120 objects" in crowded and "200 detections" in crowded
    assert tiny.endswith("10% at 128.")


def test_labels_whose_image_is_of_an_unread_kind_are_listed(root):
    (root / "images/train/s000.png").rename(root / "images/train/s000.xyz")
    (problem,) = load_dataset(root).problems
    assert (problem.action, problem.file) == ("left out", str(root / "labels/train/s000.txt"))


def test_running_inside_a_dataset_does_not_add_to_it(tmp_path):
    scenes.write_yolo(tmp_path, SCENES, "{split}", config=False)
    put(tmp_path / "classes.txt", "green\nred")
    for name in ("model.json", "spec.yaml"):
        put(tmp_path / "models/mine" / name, "")
    put(tmp_path / "models/mine/history.png", SCENES["val"][0].image)
    assert api.check_data(".").picture.exists()
    scenes.assert_holds(load_dataset("."), SCENES)


def test_worker_processes_find_the_same(root, monkeypatch):
    monkeypatch.setattr(scanning, "MANY", 0)
    put(root / "images/train/s009.png", (root / "images/train/s009.png").read_bytes()[:200])
    dataset = load_dataset(root)
    assert ["cut short" in problem.cause for problem in dataset.problems] == [True]
    scenes.assert_holds(dataset, SCENES | {"train": SCENES["train"][:9]})


def test_12_bit_data_in_16_bit_files_is_stretched(root):
    for file in root.rglob("*.png"):
        Image.fromarray(np.asarray(Image.open(file).convert("L")).astype(np.uint16) * 16).save(file)
    low, high = load_dataset(root).pixel_range
    assert low < 100 and 3000 < high < 4096
