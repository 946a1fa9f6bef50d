"""One random dataset must read back the same from every format, whatever lies around it."""

import json
import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nasx.common.errors import NasxError
from nasx.data.folders import Folders
from nasx.data.loading import index, load_dataset
from tests.support import formats, scenes
from tests.support.formats import NEW_WRITERS, WRITERS
from tests.support.scenes import assert_holds, put

SCENES = scenes.splits(train=4, val=2)
LABEL_FILES = (".txt", ".xml", ".json", ".csv")


@st.composite
def datasets(draw):
    seed, ending = draw(st.integers(0, 900)), draw(st.sampled_from(["", " v1.2 é", "_x-y"]))
    counts = {"train": st.integers(2, 5), "val": st.integers(1, 3), "test": st.integers(0, 2)}
    splits = {}
    for place, (name, count) in enumerate(counts.items()):
        for number in range(draw(count)):
            one = scenes.scene(
                seed + 10 * place + number, draw(st.sampled_from([(128, 96), (90, 140)]))
            )
            boxes = one.boxes[: draw(st.integers(0, 2))] if number else one.boxes
            splits.setdefault(name, []).append(one._replace(name=one.name + ending, boxes=boxes))
    return splits


def read(path):
    return index(str(path), Folders()).dataset


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=6)
@given(datasets(), st.booleans())
def test_every_format_gives_the_same_boxes_and_splits(name, splits, as_zip):
    with tempfile.TemporaryDirectory() as folder:
        root = WRITERS[name](Path(folder, "set"), splits)
        dataset = read(formats.zipped(root) if as_zip else root)
    assert_holds(dataset, splits)
    assert not dataset.problems


def stray_set(name, count):
    others = {"train": [scenes.scene(5000 + number) for number in range(count)]}
    return lambda root: WRITERS[name](root / "stray" / "deep", others)


def old_copies(root):
    for file in list(root.rglob("*")):
        if file.suffix in LABEL_FILES and "stray" not in file.parts:
            put(root / "stray_backup" / file.name, file.read_text().replace("red", "green"))


def drawings(root):
    for file in list(root.rglob("*.png")):
        put(root / "stray_visualization" / file.name, scenes.scene(7).image)


STRAYS = [
    lambda root: put(root / "stray.txt", "Some notes\non this set"),
    lambda root: put(root / "stray.json", json.dumps([{"category_id": 1, "score": 0.5}])),
    lambda root: put(root / "stray/results.csv", "epoch,loss\n1,0.5"),
    lambda root: put(root / "stray/plot.png", scenes.scene(4000).image),
    lambda root: put(root / "stray/.idea.xml", "<project/>"),
    lambda root: put(root / "stray/pom.xml", "<project/>"),
    lambda root: (root / "stray_empty").mkdir(),
    old_copies,
    drawings,
]


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=12)
@given(datasets(), st.lists(st.sampled_from(STRAYS), unique=True, max_size=3), st.data())
def test_strays_change_nothing_or_are_named(name, splits, strays, data):
    with tempfile.TemporaryDirectory() as folder:
        root = WRITERS[name](Path(folder, "set"), splits)
        kind = read(root).format
        # More labels of the set's own format are simply more data.
        others = [
            each
            for each in WRITERS
            if kind not in each and each in ("cvat", "labelme", "kitti", "coco")
        ]
        if data.draw(st.booleans()):
            strays = [
                *strays,
                stray_set(data.draw(st.sampled_from(others)), data.draw(st.integers(1, 9))),
            ]
        for add in strays:
            add(root)
        try:
            dataset = read(root)
        except NasxError as error:
            assert "/stray" in str(error)
        else:
            assert_holds(dataset, splits)


def saved_by_windows(text):
    return ("\ufeff" + text.replace("\n", "\r\n") + "\r\n").encode()


SAVINGS = {
    "windows": saved_by_windows,
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "latin-1": lambda text: text.replace("green", "grün").encode("latin-1"),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", NEW_WRITERS)
def test_as_editors_save_them(tmp_path, name, saving):
    root = WRITERS[name](tmp_path / "set", SCENES)
    for file in root.rglob("*"):
        if file.suffix in LABEL_FILES:
            put(file, SAVINGS[saving](file.read_text()))
    try:
        assert_holds(read(root), SCENES)
    except NasxError as error:
        assert saving in ("utf-16", "latin-1") and re.search("UTF-8|encoding", str(error))


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(",", ";").replace(".0;", ",0;"),
        lambda text: "sep=;\n" + text.replace(",", ";"),
        lambda text: text.replace(",", "\t"),
        lambda text: (
            text.replace(",", " , ").replace("filename", "File Name").replace("xmin", "X_MIN")
        ),
        lambda text: re.sub(r"(\d+)\.0,", r'"\1,0",', text),
    ],
)
def test_csv_from_other_locales(tmp_path, change):
    root = formats.write_csv(tmp_path / "set", SCENES)
    for file in root.rglob("*.csv"):
        put(file, change(file.read_text()))
    assert_holds(load_dataset(root), SCENES)
    assert_holds(load_dataset(root / "data/train_labels.csv"), SCENES)


def test_unquoted_decimal_commas_do_not_shift_the_columns(tmp_path):
    root = formats.write_csv(tmp_path / "set", SCENES)
    for file in root.rglob("*.csv"):
        put(file, file.read_text().replace(".0,", ",0,"))
    with pytest.raises(NasxError, match="quote any decimal commas"):
        load_dataset(root)
