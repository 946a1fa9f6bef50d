from pathlib import Path

import pytest

from nasx.data.loading import load_dataset


@pytest.mark.parametrize(
    ("name", "kind", "classes", "counts", "left_out"),
    [
        ("bccd", "voc", 3, [(205, 2804), (87, 1137), (72, 945)], ["00343", "00338"]),
        ("aquarium", "yolo", 7, [(448, 3324), (127, 909), (63, 582)], ["2423", "2570"]),
        ("tiny_coco", "coco", 80, [(50, 470), (50, 382)], []),
    ],
)
def test_they_load_as_they_lie(shared, name, kind, classes, counts, left_out):
    dataset = load_dataset(shared / "data" / name)
    assert (dataset.format, len(dataset.classes)) == (kind, classes)
    assert [(len(split), len(split.boxes)) for split in dataset.splits.values()] == counts
    listed = [problem for problem in dataset.problems if problem.action == "left out"]
    assert [Path(problem.file).stem.split("_")[1] for problem in listed] == left_out
    assert all("zero area" in problem.cause and problem.line for problem in listed)


def test_raccoon_gets_a_split_that_keeps_its_copies_together(shared):
    dataset = load_dataset(shared / "data" / "raccoon")
    assert (len(dataset.split("all")), len(dataset.split("all").boxes)) == (200, 217)
    assert (dataset.format, len(dataset.split("test"))) == ("csv", 40)
    held = set(dataset.split("val").image_ids)
    for a, b in (11, 116), (52, 74), (65, 98), (83, 120):
        assert (f"raccoon-{a}" in held) == (f"raccoon-{b}" in held)


def test_bccds_one_leak_is_found(shared):
    (leak,) = [p for p in load_dataset(shared / "data" / "bccd").problems if p.action == "warning"]
    assert (Path(leak.file).stem[-2:], Path(leak.value).stem[-2:]) == ("37", "38")
