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


@pytest.mark.parametrize(
    ("write", "file"),
    [(formats.write_cvat, "annotations.xml"), (formats.write_label_studio, "train.json")],
)
def test_an_empty_export_is_named(root, write, file):
    put(write(root, SCENES) / file, "")
    with pytest.raises(NasxError, match=f"{file} is empty"):
        load_dataset(root)


def test_kittis_unlabelled_testing_folder_repeats_the_names(root):
    for one in EVERY:
        put(root / f"image_2/{one.name}.png", one.image)
        put(root / f"label_2/{one.name}.txt", formats.kitti_rows(one))
        put(root / f"testing/image_2/{one.name}.png", scenes.scene(7).image)
    paths = sorted(load_dataset(root).split("all").paths)
    assert paths == [f"{root}/image_2/{one.name}.png" for one in EVERY]


def add_labelme_points(text):
    document = json.loads(text)
    document["shapes"] += [{"label": "eye", "shape_type": "point", "points": [[9, 9]]}] * 2
    return json.dumps(document)


def add_cvat_points(text):
    marks = '<points label="eye" points="9,9"/><polyline label="lane" points="1,1;9,9"/>'
    return text.replace("</image>", f"{marks}</image>")


def add_label_studio_points(text):
    tasks = json.loads(text)
    point = {
        "original_width": 128,
        "value": {"x": 9, "y": 9, "width": 0.3, "keypointlabels": ["eye"]},
    }
    for task in tasks:
        task["annotations"][0]["result"] += [point] * 2
    return json.dumps(tasks)


@pytest.mark.parametrize(
    ("write", "pattern", "add"),
    [
        (formats.write_labelme, "*.json", add_labelme_points),
        (formats.write_cvat, "*.xml", add_cvat_points),
        (formats.write_label_studio, "*.json", add_label_studio_points),
    ],
)
@pytest.mark.parametrize("boxes", [True, False])
def test_keypoints_beside_boxes_are_counted_and_alone_are_refused(root, write, pattern, add, boxes):
    bare = {split: [one._replace(boxes=[]) for one in own] for split, own in SCENES.items()}
    for file in write(root, SCENES if boxes else bare).rglob(pattern):
        put(file, add(file.read_text()))
    if boxes:
        dataset = load_dataset(root)
        assert_holds(dataset, SCENES)
        assert ["a point or a line" in each.cause for each in dataset.problems] == [True] * 12
    else:
        with pytest.raises(NasxError, match="a point or a line"):
            load_dataset(root)


def test_test_images_that_were_not_fetched_do_not_take_their_namesakes_from_train(root):
    scenes.write_coco(root, SCENES)
    others = [scenes.scene(900)._replace(name="s000")]
    put(root / "annotations/instances_test2017.json", json.dumps(scenes.coco_document(others)))
    assert_holds(load_dataset(root), SCENES)


@pytest.mark.parametrize(
    "text", ["{red: 1, green: 0}", "[{1: red}, {0: green}]", "[{green: 0}, {red: 1}]"]
)
def test_names_may_be_mapped_either_way(root, text):
    scenes.write_yolo(root, SCENES)
    put(root / "data.yaml", f"train: images/train\nval: images/val\nnames: {text}")
    assert_holds(load_dataset(root), SCENES)


@pytest.mark.parametrize("text", ["{red: 1, green: 2}", "{red: 0, green: 0}", "{1: 0, 2: 1}"])
def test_but_not_with_gaps(root, text):
    scenes.write_yolo(root, SCENES)
    put(root / "data.yaml", f"train: images/train\nval: images/val\nnames: {text}")
    with pytest.raises(NasxError, match="numbered 0, 1, 2"):
        load_dataset(root)


def colab_lists(root):
    put(root / "train.txt", names(SCENES["train"], "/content/x/train/{}.png"))
    put(root / "valid.txt", names(SCENES["val"], "/content/x/valid/{}.png"))


@pytest.mark.parametrize("stray", ["test", "train"])
def test_lists_whose_folders_have_all_become_one(root, stray):
    flat_yolo(root / "obj")
    colab_lists(root)
    scenes.write_coco(root, {stray: EVERY[:1]}, "{}/_annotations.coco.json", "{}")
    dataset = load_dataset(root)
    assert_holds(dataset, SCENES)
    assert all("/obj/" in path for path in dataset.split("all").paths)


def test_but_not_if_two_folders_would_do(root):
    flat_yolo(root / "obj")
    flat_yolo(root / "old")
    colab_lists(root)
    with pytest.raises(NasxError, match=r"could mean .*obj/s000\.png or .*old/s000\.png"):
        load_dataset(root)


def test_nor_from_another_splits_folder(root):
    flat_yolo(root / "train")
    colab_lists(root)
    with pytest.raises(NasxError, match=r"val split .*the image is missing"):
        load_dataset(root)


def test_the_advice_leads_to_the_larger_set_and_not_to_a_stray_file(root):
    flat_yolo(root / "obj")
    put(root / "train.txt", names(EVERY, "obj/renamed_{}.png"))
    scenes.write_coco(root, {"val": [scenes.scene(700)]}, "{}/_annotations.coco.json", "{}")
    with pytest.raises(NasxError, match="To read the YOLO labels, add --format yolo"):
        load_dataset(root)
