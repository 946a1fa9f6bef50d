import pytest

from nasx.data.mirroring import changed_by_mirror


@pytest.mark.parametrize(
    "classes",
    [
        ["turn_left", "turn_right", "stop"],
        ["NoLeftTurn", "yield"],
        ["lefthand", "face"],
        ["pfeil links", "pfeil rechts"],
        ["左转", "直行"],
        ["clockwise", "counterclockwise"],
        list("0123456789"),
        ["b", "d", "plate"],
        ["digit_2", "digit_5"],
        ["(", ")"],
        ["two", "five"],
    ],
)
def test_names_that_a_mirror_changes(classes):
    assert changed_by_mirror(classes)


@pytest.mark.parametrize(
    "classes",
    [
        ["person", "car"],
        ["0"],
        ["t-shirt", "dress"],
        ["bright spot", "cleft"],
        ["猫", "狗"],
        ["RBC", "WBC"],
    ],
)
def test_names_that_it_does_not(classes):
    assert not changed_by_mirror(classes)
