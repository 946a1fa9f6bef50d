"""Labels in CSV tables, as people and spreadsheets write them."""

import pytest

from nasx.common.errors import NasxError
from nasx.data.loading import load_dataset
from tests.support import formats, scenes
from tests.support.scenes import assert_holds, put

SCENES = scenes.splits(train=4, val=2)
EVERY = [*SCENES["train"], *SCENES["val"]]


@pytest.fixture
def root(tmp_path):
    return tmp_path / "set"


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


def table_with_splits(root, cells):
    """`cells` gives, for a split, the folder and the split cell of an image's two rows."""
    rows = []
    for split, members in SCENES.items():
        for one in members:
            put(root / f"images/{one.name}.png", one.image)
            own = zip(formats.csv_rows(one).splitlines(), cells(split), strict=True)
            rows += [f"{word},{folder}{row}\n" for row, (folder, word) in own]
    put(root / "labels.csv", f"split,{formats.CSV_HEADER}{''.join(rows)}")
    return root


@pytest.mark.parametrize(
    "cells",
    [
        lambda split: [("", split), ("", split.upper())],
        lambda split: [("", split), ("", {"train": "training", "val": "valid"}[split])],
        lambda split: [("", split), ("", "")],
        lambda split: [("", split), ("images/", split)],
    ],
)
def test_an_images_rows_may_spell_its_split_and_path_differently(root, cells):
    assert_holds(load_dataset(table_with_splits(root, cells)), SCENES)


def test_an_unknown_split_is_not_trained_on(root):
    table_with_splits(root, lambda split: [("", split.replace("val", "dev"))] * 2)
    with pytest.raises(NasxError, match="line 10: 'dev' is no split"):
        load_dataset(root)


def test_a_table_that_was_split_by_rows_is_not_scored_on_half_its_boxes(root):
    table_with_splits(root, lambda split: [("", "train"), ("", split)])
    with pytest.raises(NasxError, match="keep all boxes of an image in one split"):
        load_dataset(root)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,left,top,w,h\ns000.png,1,1,9,9", r"boxes\.csv is in no format that nasx knows"),
        ('image,label\ns000.png,"[{""original_width"": 9}]"', "Label Studio CSV"),
        ("# CSV_HEADER = metadata_id,file_list,spatial_coordinates,metadata", "VIA 3"),
    ],
)
def test_a_table_that_is_not_read_is_named(root, text, message):
    put(root / "images/s000.png", EVERY[0].image)
    put(root / "boxes.csv", text)
    with pytest.raises(NasxError, match=message):
        load_dataset(root)


def test_a_total_row_names_no_split(root):
    file = table_with_splits(root, lambda split: [("", split)] * 2) / "labels.csv"
    put(file, file.read_text() + "Total,,,,,1,2,3,4\n")
    assert_holds(load_dataset(root), SCENES)
