import json
import shutil
import unicodedata

import pytest

from nasx.common.errors import NasxError
from nasx.data.loading import load_dataset
from tests.support import scenes
from tests.support.scenes import assert_holds, put

SCENES = scenes.splits(train=4, val=2)
VALID = {"train": SCENES["train"], "valid": SCENES["val"]}


def rewrite(root, pattern, change):
    for file in root.rglob(pattern):
        put(file, change(file.read_text()))


@pytest.mark.parametrize("write", [scenes.write_yolo, scenes.write_voc, scenes.write_coco])
def test_one_set_in_three_formats_and_as_windows_saves_it(tmp_path, write):
    root = write(tmp_path / "données [1]", SCENES)
    assert_holds(load_dataset(root), SCENES)
    for pattern in ("*.txt", "*.xml", "*.yaml", "*.json"):
        rewrite(root, pattern, lambda text: "\ufeff" + text.replace("\n", "\r\n"))
    put(root / "._junk.xml", b"\0")
    dataset = load_dataset(root)
    assert_holds(dataset, SCENES)
    assert not dataset.problems


@pytest.mark.parametrize("write", [scenes.write_yolo, scenes.write_voc, scenes.write_coco])
def test_names_with_spaces_dots_and_accents(tmp_path, write):
    named = {s: [x._replace(name=f"{x.name} v1.2 é") for x in own] for s, own in SCENES.items()}
    root = write(tmp_path / "set", named)
    for file in list(root.rglob("*.png")):
        file.rename(file.with_name(unicodedata.normalize("NFD", file.name)))
    assert_holds(load_dataset(root), SCENES)


@pytest.mark.parametrize(
    "config",
    [
        "train: ../train/images\nval: ../valid/images\nnc: 2\nnames: [green, red]",
        "path: /gone/set\ntrain: train/images\nvalid: valid/images\nnames: {1: red, 0: green}",
        "train: C:\\Users\\me\\set\\train\\images\nval: D:\\valid\\images\ntest:\nnames: names.txt",
        "train: [train/images]\nval: [valid]\nnames:\n- green\n- red",
        "train: train.txt\nval: ./val.txt\nnames: [green, red]",
        "train: train/images\nnames: [green, red]",
    ],
)
def test_data_yaml_as_people_write_it(tmp_path, config):
    root = scenes.write_yolo(tmp_path / "set", VALID, "{split}/{kind}", config=False)
    put(root / "names.txt", "green\nred\n\n")
    put(root / "train.txt", "".join(f"./train/images/{x.name}.png\n" for x in VALID["train"]))
    put(root / "val.txt", "".join(f"/old/valid/images/{x.name}.png\n" for x in VALID["valid"]))
    assert_holds(load_dataset(put(root / "mine.yml", config)), SCENES)
    assert_holds(load_dataset(root), SCENES)


@pytest.mark.parametrize("pattern", ["{kind}/{split}", "{split}/{kind}", "{split}"])
def test_yolo_folders_without_a_yaml(tmp_path, pattern):
    root = scenes.write_yolo(tmp_path / "test", VALID, pattern, config=False)
    put(root / "classes.txt", "green\nred")
    assert_holds(load_dataset(root), SCENES)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("images/val", "elsewhere/val", "does not exist"),
        ("val:", "vall:", "Did you mean 'val'"),
        ("names", "nc: 3\nnames", "'nc' is 3"),
        ("['green', 'red']", "{1: green, 2: red}", "numbered 0, 1, 2"),
        ("['green', 'red']", "[green]", "past the 1 class names"),
    ],
)
def test_a_doubtful_data_yaml_stops(tmp_path, old, new, message):
    root = scenes.write_yolo(tmp_path / "set", SCENES)
    rewrite(root, "data.yaml", lambda text: text.replace(old, new))
    with pytest.raises(NasxError, match=message):
        load_dataset(root)


def test_class_names_stay_as_typed(tmp_path):
    root = scenes.write_yolo(tmp_path / "set", SCENES)
    rewrite(root, "data.yaml", lambda text: text.replace("'green', 'red'", "no, 010"))
    assert load_dataset(root).classes == ["no", "010"]


def test_polygons_decimal_commas_and_backgrounds(tmp_path):
    root = scenes.write_yolo(tmp_path / "set", SCENES)
    put(root / "labels/train/s000.txt", "1 0.25 0.5 0.5 0.25 0.75 0.75")
    put(root / "labels/train/s001.txt", "1\t0,5 0,5 0,500 0,5\n\n")
    put(root / "labels/train/s002.txt", "")
    (root / "labels/train/s003.txt").unlink()
    train = load_dataset(root).split("train")
    assert (len(train), train.boxes["xyxy"].tolist()) == (4, [[32, 24, 96, 72]] * 2)


def test_coco_exports_and_single_files(tmp_path):
    root = scenes.write_coco(tmp_path / "a", VALID, "{}/_annotations.coco.json", "{}")
    assert_holds(load_dataset(root), SCENES)
    assert_holds(load_dataset(root / "train/_annotations.coco.json"), SCENES)
    root = scenes.write_coco(tmp_path / "b", SCENES, folder="images/{}2017")
    put(root / "annotations/captions_val2017.json", '{"images": [{"file_name": "x"}]}')
    assert_holds(load_dataset(root), SCENES)
    assert_holds(load_dataset(root / "annotations/instances_val2017.json"), SCENES)


def test_coco_splits_that_number_things_differently(tmp_path):
    root = scenes.write_coco(tmp_path / "set", SCENES)
    renamed = [one._replace(name=f"s{i:03}") for i, one in enumerate(SCENES["val"])]
    scenes.write_coco(root, {"val": renamed}, category_ids=(7, 0))
    dataset = load_dataset(root)
    assert_holds(dataset, SCENES)
    assert dataset.split("val").category_ids == [7, 0]
    assert all("val2017" in path for path in dataset.split("val").paths)


def test_coco_crowds_and_mask_areas(tmp_path):
    root = scenes.write_coco(tmp_path / "set", SCENES)
    document = scenes.coco_document(SCENES["val"])
    document["annotations"][0] |= {"iscrowd": 1, "area": 12.5}
    put(root / "annotations/instances_val2017.json", json.dumps(document))
    first, second = load_dataset(root).split("val").boxes[:2]
    assert (first["crowd"], first["area"], second["crowd"]) == (True, 12.5, False)
    assert second["area"] == (second["xyxy"][2:] - second["xyxy"][:2]).prod()


def test_vocdevkit_with_several_years(tmp_path):
    scenes.write_voc(
        tmp_path / "VOCdevkit/VOC2007", {"train": SCENES["train"][:2], "val": SCENES["val"]}
    )
    scenes.write_voc(tmp_path / "VOCdevkit/VOC2012", {"trainval": SCENES["train"][2:]})
    put(tmp_path / "VOCdevkit/VOC2007/SegmentationClass/s000.png", SCENES["val"][0].image)
    assert_holds(load_dataset(tmp_path), SCENES)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<width>128", "<width>0"),
        ("<width>128", "<width>127"),
        ("128</width><height>96", "64</width><height>48"),
        ("<filename>", "<path>C:\\gone</path><filename>old_"),
        ("</xmax>", ".0 </xmax>"),
        ("</xmax>", ",0</xmax>"),
        ("<bndbox>", "<part><name>hand</name><bndbox/></part><!-- note --><bndbox>"),
    ],
)
def test_voc_quirks(tmp_path, old, new):
    root = scenes.write_voc(tmp_path / "set", SCENES)
    rewrite(root, "*.xml", lambda text: text.replace(old, new))
    assert_holds(load_dataset(root), SCENES)


def test_voc_difficult(tmp_path):
    root = scenes.write_voc(tmp_path / "set", SCENES)
    rewrite(
        root, "s100.xml", lambda text: text.replace("</name>", "</name><difficult>1</difficult>", 1)
    )
    assert load_dataset(root).split("val").boxes["difficult"].tolist() == [
        True,
        False,
        False,
        False,
    ]


@pytest.mark.parametrize("write", [scenes.write_yolo, scenes.write_voc, scenes.write_coco])
def test_unseen_characters_do_not_make_a_new_class(tmp_path, write):
    root = write(tmp_path / "set", SCENES)
    for pattern in ("data.yaml", "s100.xml", "*val*.json"):
        rewrite(root, pattern, lambda text: text.replace("green", "\xa0green\u200b"))
    assert_holds(load_dataset(root), SCENES)


def test_an_empty_coco_file_is_not_passed_over(tmp_path):
    root = scenes.write_coco(tmp_path / "set", SCENES)
    put(root / "annotations/instances_val2017.json", "")
    with pytest.raises(NasxError, match="not valid JSON"):
        load_dataset(root)


def test_coco_frames_with_stale_paths_keep_their_own_folders(tmp_path):
    frames = [one._replace(name=f"seq{i // 2}/{i % 2}") for i, one in enumerate(SCENES["train"])]
    root = scenes.write_coco(tmp_path / "set", SCENES | {"train": frames}, folder="images")
    rewrite(root, "*train*.json", lambda text: text.replace('"seq', '"/old/pc/seq'))
    paths = load_dataset(root).split("train").paths
    assert paths == [f"{root}/images/{one.name}.png" for one in frames]
    shutil.rmtree(root / "images/seq1")
    (root / "images/seq0").rename(root / "images/all")
    with pytest.raises(NasxError, match="both lead to"):
        load_dataset(root)


def test_coco_val_opens_without_the_training_images(tmp_path):
    root = scenes.write_coco(tmp_path / "set", SCENES)
    shutil.rmtree(root / "train2017")
    dataset = load_dataset(root / "annotations/instances_val2017.json")
    assert_holds(dataset, {"val": SCENES["val"]})
    assert [problem.cause for problem in dataset.problems] == ["the whole train split"]


def test_a_stale_path_never_becomes_other_data_unnoticed(tmp_path):
    root = scenes.write_yolo(tmp_path / "set", VALID, "{split}/{kind}")
    file = put(root / "data.yaml", "train: train/images\nval: /mnt/field/valid/images\nnc: 2")
    assert f"is read as {root}/valid/images" in load_dataset(file).problems[0].value
    with pytest.raises(NasxError, match="'extra/train/images' does not exist"):
        load_dataset(put(file, "train: [train/images, extra/train/images]"))
    scenes.write_yolo(tmp_path, VALID, "{split}/{kind}")
    with pytest.raises(NasxError, match="could mean"):
        load_dataset(put(file, "train: ../train/images"))


def test_keypoints_are_not_taken_for_polygons(tmp_path):
    def with_keypoints(text):
        return "".join(f"{row} {' '.join(row.split()[1:3] * 2)}\n" for row in text.splitlines())

    root = scenes.write_yolo(tmp_path / "set", SCENES)
    rewrite(root, "*.txt", with_keypoints)
    with pytest.raises(NasxError, match="kpt_shape"):
        load_dataset(root)
    rewrite(root, "data.yaml", lambda text: text + "kpt_shape: [2, 2]")
    assert_holds(load_dataset(root), SCENES)


def test_nor_rotated_boxes_for_keypoints(tmp_path):
    root = scenes.write_yolo(tmp_path / "set", SCENES)
    for split, members in SCENES.items():
        for one in members:
            rows = [
                [c, *(v for x, y in [(a, b), (d, b), (d, e), (a, e)] for v in (x / 128, y / 96))]
                for c, a, b, d, e in one.boxes
            ]
            text = "\n".join(" ".join(map(str, row)) for row in rows)
            put(root / f"labels/{split}/{one.name}.txt", text)
    assert_holds(load_dataset(root), SCENES)


def test_an_xml_without_its_image_does_not_take_anothers(tmp_path):
    root = scenes.write_voc(tmp_path / "set", SCENES)
    (root / "JPEGImages/s000.png").unlink()
    rewrite(root, "s000.xml", lambda text: text.replace("s000.png", "s001.png"))
    assert_holds(load_dataset(root), SCENES | {"train": SCENES["train"][1:]})
