"""Checkpoints that are damaged, or that would run code."""

import collections
import os
import shutil
import zipfile
from pathlib import Path

import pytest
import torch

from nasx import api
from tests.support.scenes import put


class Call:
    """Unpickling one calls the function."""

    def __init__(self, function, *arguments):
        self.reduced = function, arguments

    def __reduce__(self):
        return self.reduced


@pytest.mark.parametrize("function", [shutil.copyfile, os.rename])
def test_a_function_that_a_checkpoint_names_is_not_called(function):
    put(Path("a"), "")
    torch.save({"model": Call(function, "a", "b")}, "best.pt")
    with pytest.raises(api.NasxError, match=r"best\.pt"):
        api.inspect("best.pt")
    assert not Path("b").exists()
    # The file is a real trap: an ordinary loader does call it.
    torch.load("best.pt", weights_only=False)
    assert Path("b").exists()


def test_a_module_that_it_names_is_not_imported(parents, monkeypatch):
    put(Path("models/__init__.py"), "open('imported', 'w')")
    monkeypatch.syspath_prepend(Path.cwd())
    assert api.inspect(parents / "yolov5n.pt").parameters == 1_872_157
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (torch.nn.Linear(2, 2), "it holds a Linear"),
        ({"model": torch.nn.Linear(2, 2).state_dict()}, "neither a whole YOLOv5"),
        ({"model": 3}, "not where they belong"),
        (torch.zeros(3), "holds no model"),
        ({"model": collections.defaultdict(int, a=1)}, "cannot be read safely"),
    ],
)
def test_another_kind_of_checkpoint_gets_a_message(content, message):
    torch.save(content, "other.pth")
    with pytest.raises(api.NasxError, match=message):
        api.inspect("other.pth")


def test_so_does_a_damaged_one(parents):
    whole = (parents / "yolov5n.pt").read_bytes()
    for content in (b"", whole[:100_000], b"version https://git-lfs.github.com/spec/v1\n"):
        with pytest.raises(api.NasxError, match="cut short, or be a Git LFS pointer"):
            api.inspect(put(Path("best.pt"), content))
    with zipfile.ZipFile("best.pt", "w") as archive:
        archive.writestr("photos/a.jpg", "")
    with pytest.raises(api.NasxError, match="cannot be read safely"):
        api.inspect("best.pt")
