"""The habits of real labelling tools, and the account of what was used."""

import json
import zipfile

import pytest

from nasx import api
from nasx.cli.console import Terminal
from nasx.common.errors import NasxError
from nasx.data import archive
from nasx.data.loading import load_dataset
from nasx.data.summary import announce
from tests.support import formats, scenes
from tests.support.scenes import assert_holds, put

SCENES = scenes.splits(train=4, val=2)
EVERY = [*SCENES["train"], *SCENES["val"]]


@pytest.fixture
def root(tmp_path):
    return tmp_path / "set"


def names(members, form="{}"):
    return "".join(form.format(one.name) + "\n" for one in members)


def flat_yolo(folder):
    scenes.write_yolo(folder, {"train": EVERY}, "", config=False)
    put(folder / "obj.names", "green\nred")


def fates(dataset):
    return {(tally.kind, tally.fate): tally.count for tally in dataset.account}


def test_cvats_lists_are_read_without_obj_data(root):
    (formats.write_darknet(root, SCENES) / "obj.data").unlink()
    assert_holds(load_dataset(root), SCENES)


def test_obj_data_says_which_list_validates(root):
    flat_yolo(root / "obj")
    put(root / "obj.data", "classes = 2\ntrain = data/train.txt\nvalid = data/test.txt")
    put(root / "train.txt", names(SCENES["train"], "data/obj/{}.png"))
    put(root / "test.txt", names(SCENES["val"], "data/obj/{}.png"))
    assert_holds(load_dataset(root), SCENES)


def test_lists_with_a_stale_folder(root):
    flat_yolo(root)
    put(root / "train.txt", names(SCENES["train"], "pics/{}.png"))
    put(root / "valid.txt", names(SCENES["val"], "pics/{}.png"))
    assert_holds(load_dataset(root), SCENES)


def test_lists_in_a_folder_beside_the_images(root):
    scenes.write_yolo(root, SCENES, "{kind}", config=False)
    for split, members in SCENES.items():
        put(root / f"lists/{split}.txt", names(members, "/gone/data/images/{}.png"))
    file = put(root / "lists/data.yaml", "train: train.txt\nval: val.txt\nnames: [green, red]")
    assert_holds(load_dataset(root), SCENES)
    assert_holds(load_dataset(file), SCENES)


def test_a_stray_coco_file_hides_nothing_and_is_accounted_for(root):
    formats.write_darknet(root, SCENES)
    scenes.write_coco(root, {"test": [scenes.scene(700)]}, "{}/_annotations.coco.json", "{}")
    dataset = load_dataset(root)
    assert_holds(dataset, SCENES)
    assert (
        fates(dataset)
        == fates(load_dataset(root))
        == {
            ("image", "used"): 6,
            ("image", "it has no labels"): 1,
            ("label file", "used"): 6,
            ("label file", "it is COCO, which was not chosen"): 1,
        }
    )


def test_two_readings_that_disagree_are_both_named_until_one_is_chosen(root):
    moved = {split: [x._replace(boxes=x.boxes[:1]) for x in own] for split, own in SCENES.items()}
    scenes.write_yolo(root, SCENES)
    scenes.write_coco(root, moved, folder="images/{}")
    with pytest.raises(NasxError, match=r"as YOLO .* or as COCO .*--format yolo or --format coco"):
        load_dataset(root)
    assert_holds(load_dataset(f"coco:{root}"), moved)
    assert_holds(load_dataset(f"yolo:{root}"), SCENES)
    with pytest.raises(NasxError, match=r"has no KITTI labels\. It has YOLO and COCO"):
        load_dataset(f"kitti:{root}")


def test_a_chosen_format_stays_with_the_study(root, tiny_space):
    scenes.write_voc(root, SCENES | {"extra": scenes.splits(a=0, b=0, c=4)["c"]})
    options = api.SearchOptions(space=tiny_space, data=str(root), epochs=1, trials=1)
    with pytest.raises(NasxError, match=r"4 more unused.*no split lists it.*--format voc"):
        api.search(options)
    api.search(options.changed({"format": "voc"}))
    assert api.evaluate("run1:0").images == 2


def test_of_two_readings_that_agree_the_one_with_splits_is_taken(root):
    formats.write_csv(root, SCENES)
    for one in EVERY:
        put(root / f"annotations/{one.name}.xml", scenes.voc_xml(one))
    assert_holds(load_dataset(root), SCENES)


def test_voc_lists_with_repeats_and_ids_only_in_trainval(root):
    lists = scenes.write_voc(root, SCENES) / "ImageSets/Main"
    put(lists / "val.txt", names(SCENES["val"] * 2))
    put(lists / "train.txt", names(SCENES["train"][:1]))
    put(lists / "trainval.txt", names(EVERY))
    assert_holds(load_dataset(root), SCENES)


def test_labelme2vocs_drawings_are_not_the_images(root):
    scenes.write_voc(root, SCENES)
    for one in EVERY:
        put(root / f"AnnotationsVisualization/{one.name}.png", one.image)
    assert all("JPEGImages" in path for path in load_dataset(root).split("all").paths)


def test_a_rotated_box_counts_as_the_upright_one_around_it(root):
    one, turned = EVERY[0]._replace(boxes=[(0, 20, 45, 80, 55)]), [45, 20, 55, 80]
    coco = scenes.coco_document([one])
    coco["annotations"][0]["attributes"] = {"rotation": 90.0}
    attributes = (
        "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>"
    )
    cvat = formats.cvat_image(one).replace("<box", '<box rotation="90"')
    # Label Studio turns a box about its first corner, which lands at the top right.
    task = formats.label_studio_task(one._replace(boxes=[(0, 55, 20, 115, 30)]))
    task["annotations"][0]["result"][0]["value"]["rotation"] = 90
    files = {
        "instances_default.json": json.dumps(coco),
        f"{one.name}.xml": scenes.voc_xml(one).replace("</object>", f"{attributes}</object>"),
        "annotations.xml": f"<annotations>{cvat}</annotations>",
        "project.json": json.dumps([task]),
    }
    for number, (name, text) in enumerate(files.items()):
        put(root / f"{number}/val/{one.name}.png", one.image)
        put(root / f"{number}/val/{name}", text)
        (box,) = load_dataset(root / str(number)).split("val").boxes
        assert box["xyxy"] == pytest.approx(turned), name


def test_cvats_tracks_and_other_shapes(root):
    for frame in range(2):
        put(root / f"val/images/frame_{frame:06}.PNG", EVERY[frame].image)
    shapes = """<track label="a"><polygon frame="0" points="10,20;30,5;40,25"/>
        <ellipse frame="1" cx="50" cy="50" rx="20" ry="10" rotation="90"/>
        <box frame="2" outside="1" xtl="1" ytl="1" xbr="9" ybr="9"/></track>"""
    put(root / "val/annotations.xml", f"<annotations>{shapes}</annotations>")
    boxes = load_dataset(root).split("val").boxes["xyxy"]
    assert boxes.round(6).tolist() == [[10, 5, 40, 25], [40, 30, 60, 70]]


def test_labelmes_parts_of_one_object_are_one_box(root):
    parts = [[[10, 10], [20, 10], [15, 30]], [[40, 40], [50, 45], [45, 60]]]
    shapes = [{"label": "a", "points": part, "group_id": 3} for part in parts]
    shapes.append({"label": "a", "shape_type": "circle", "points": [[80, 50], [83, 54]]})
    put(root / "val/one.png", EVERY[0].image)
    put(root / "val/one.json", json.dumps({"shapes": shapes, "imagePath": "one.png"}))
    boxes = load_dataset(root).split("val").boxes["xyxy"]
    assert boxes.tolist() == [[10, 10, 50, 60], [75, 45, 85, 55]]


def test_label_studios_skipped_tasks_are_not_background(root):
    formats.write_label_studio(root, SCENES)
    tasks = json.loads((root / "train.json").read_text())
    tasks[0]["annotations"] = [{"was_cancelled": True, "result": []}]
    put(root / "train.json", json.dumps(tasks))
    assert_holds(load_dataset(root), SCENES | {"train": SCENES["train"][1:]})


@pytest.mark.parametrize(
    ("ending", "message"), [(" 0.87 1", "confidence and a track id"), (" 0.87", "confidence")]
)
def test_a_models_rows_are_not_polygons(root, ending, message):
    for file in scenes.write_yolo(root, SCENES).rglob("s*.txt"):
        put(file, file.read_text().replace("\n", f"{ending}\n"))
    with pytest.raises(NasxError, match=message):
        load_dataset(root)


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        (
            "_annotations.txt",
            "s000.png 10,10,50,50,0",
            r"_annotations\.txt is .* Keras.*YOLO or COCO",
        ),
        ("annotations/s000.txt", "10,10,40,40,1,4,0,0", r"annotations/s000\.txt is .* VisDrone"),
        ("labelTxt/s000.txt", "1 1 9 1 9 9 1 9 ship 0", "DOTA"),
        ("train.tfrecord", "", "TFRecord.*CSV"),
        (
            "a.json",
            '[{"image": "", "annotations": [{"label": "", "coordinates": {}}]}]',
            "Create ML",
        ),
    ],
)
def test_what_is_not_supported_is_named(root, file, text, message):
    put(root / "images/s000.png", EVERY[0].image)
    put(root / file, text)
    with pytest.raises(NasxError, match=message):
        load_dataset(root)


@pytest.mark.parametrize("pattern", ["*.png", "*.json"])
def test_git_lfs_pointers_are_called_that(root, pattern):
    for file in scenes.write_coco(root, SCENES).rglob(pattern):
        put(file, "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9")
    with pytest.raises(NasxError, match="git lfs pull"):
        load_dataset(root)


def test_a_zip_is_read_without_writing_beside_it_and_again_when_it_changes(root):
    file = formats.zipped(formats.write_cvat(root, SCENES))
    assert_holds(load_dataset(file), SCENES)
    assert sorted(root.parent.iterdir()) == [root, file]
    fewer = SCENES | {"train": SCENES["train"][:2]}
    formats.zipped(formats.write_cvat(root.with_name("new"), fewer)).replace(file)
    assert_holds(load_dataset(file), fewer)


@pytest.mark.parametrize(
    ("entry", "message"),
    [("../out.txt", "leave its folder"), ("/out.txt", "leave"), ("a", "limit")],
)
def test_a_zip_cannot_leave_its_folder_or_fill_the_disk(tmp_path, monkeypatch, entry, message):
    monkeypatch.setattr(archive, "_SMALL_BYTES", 1000)
    with zipfile.ZipFile("set.zip", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr(
            zipfile.ZipInfo(entry), bytes(10**6 if entry == "a" else 1), zipfile.ZIP_DEFLATED
        )
    with pytest.raises(NasxError, match=message):
        load_dataset("set.zip")


def test_nor_can_the_labels_in_it(root):
    scenes.write_yolo(root, SCENES)
    for name, text in {
        "data.yaml": f"train: {root}/images/train",
        "train.txt": names(EVERY, f"{root}/images/train/{{}}.png"),
    }.items():
        with zipfile.ZipFile("set.zip", "w") as file:
            file.writestr(name, text)
            file.writestr("a.png", "")
            file.writestr("a.txt", "0 0.5 0.5 0.1 0.1")
        with pytest.raises(NasxError, match=r"does not exist|not inside it"):
            load_dataset("set.zip")


def test_warnings_are_spelt_out_only_the_first_time(root, capsys):
    (scenes.write_yolo(root, SCENES) / "labels/train/s000.txt").unlink()
    for _ in range(2):
        announce(load_dataset(root), [], Terminal())
    *first, second = capsys.readouterr().err.splitlines()
    assert "s000" in first[1] and second.endswith(f"nasx data {root}")


def rewrite_tables(root, change):
    for file in formats.write_csv(root, SCENES).rglob("*.csv"):
        put(file, change(file.read_text()))
    return root


def without_classes(text):
    rows = (line.split(",") for line in text.splitlines())
    return "".join(",".join(cells[:3] + cells[4:]) + "\n" for cells in rows)


def test_a_tables_title_and_blank_lines_are_passed_over(root):
    rewrite_tables(root, lambda text: f"Labels of May\n\n{text}   \n")
    dataset = load_dataset(root)
    assert_holds(dataset, SCENES)
    assert not dataset.problems


def test_a_table_without_classes_has_one(root):
    dataset = load_dataset(rewrite_tables(root, without_classes))
    assert dataset.classes == ["object"]
    assert len(dataset.split("all").boxes) == sum(len(one.boxes) for one in EVERY)


@pytest.mark.parametrize("heading", ["class", "ymax", "filename"])
def test_a_table_with_an_unknown_heading_is_named(root, heading):
    rewrite_tables(root, lambda text: text.replace(heading, "species", 1))
    with pytest.raises(NasxError, match=r"_labels\.csv needs the columns"):
        load_dataset(root)


@pytest.mark.parametrize(
    ("write", "file"),
    [(formats.write_cvat, "annotations.xml"), (formats.write_label_studio, "train.json")],
)
def test_an_empty_export_is_named(root, write, file):
    put(write(root, SCENES) / file, "")
    with pytest.raises(NasxError, match=f"{file} is empty"):
        load_dataset(root)
