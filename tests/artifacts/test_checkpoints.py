"""Checkpoints that are unusual or damaged, or that would run code."""

import collections
import os
import shutil
import zipfile
from pathlib import Path
from unittest import mock

import pytest
import torch

from nasx import api
from nasx.artifacts.importing import from_checkpoint
from nasx.artifacts.importing.from_checkpoint import import_checkpoint
from nasx.artifacts.importing.pickles import StandIn, load_checkpoint
from nasx.artifacts.lookup import resolve
from nasx.data.class_names import listed_names
from tests.support.other_checkpoints import as_saved_by_dill, changed_copy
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


def test_a_checkpoint_is_read_again_only_when_it_has_changed(parents):
    file = Path(shutil.copy(parents / "yolov5n.pt", Path.cwd() / "best.pt"))
    with mock.patch.object(from_checkpoint, "load_checkpoint", wraps=load_checkpoint) as load:
        assert import_checkpoint(file).facts["size_is_guess"]
        put(Path("opt.yaml"), "imgsz: 320")
        assert import_checkpoint(file).candidate.input_wh == (320, 320)
        assert load.call_count == 1
        names = [f"kind {number}" for number in range(80)]
        changed_copy(parents / "yolov5n.pt", file, {"names": names})
        assert import_checkpoint(file).classes == names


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


def test_one_that_dill_saved_is_the_same_model(parents):
    plain = import_checkpoint(parents / "yolov5n.pt")
    by_dill = import_checkpoint(as_saved_by_dill(parents / "yolov5n.pt", "best.pt"))
    assert (by_dill.content, by_dill.classes) == (plain.content, plain.classes)


@pytest.mark.parametrize("getter", [b"dill._dill\n_load_type", b"__builtin__\ngetattr"])
def test_what_a_call_returns_is_inert_too(getter):
    """The pickle is {"model": getter("open")("made", "w")}."""

    def text(value):
        return b"X" + len(value).to_bytes(4, "little") + value

    call = b"c%b\n%b\x85R%b%b\x86R" % (getter, text(b"open"), text(b"made"), text(b"w"))
    with zipfile.ZipFile("best.pt", "w") as archive:
        archive.writestr("best/data.pkl", b"\x80\x02}" + text(b"model") + call + b"s.")
        archive.writestr("best/version", "3")
    assert isinstance(load_checkpoint(Path("best.pt"))["model"], StandIn)
    assert not Path("made").exists()


def test_names_may_map_to_their_numbers(parents):
    names = {f"c{label}": label for label in reversed(range(80))}
    file = changed_copy(parents / "yolov5n.pt", "best.pt", {"names": names})
    assert import_checkpoint(file).classes == [f"c{label}" for label in range(80)]


@pytest.mark.parametrize(
    ("stored", "names"),
    [
        ({"1": "dog", "0": "cat"}, ["cat", "dog"]),
        ({"dog": "1", "cat": "0"}, ["cat", "dog"]),
        ({"20": 1, "50": 0}, ["50", "20"]),
        ({1: 20, 0: 50}, ["50", "20"]),
        ({"cat": "dog"}, None),
        ("cat", None),
    ],
)
def test_the_forms_of_class_names(stored, names):
    assert listed_names(stored) == names


@pytest.mark.parametrize("name", ["yolov8n", "yolo26n"])
def test_single_cls_leaves_one_class_of_a_head_that_has_more(peer_files, name):
    whole = peer_files / f"{name}.pt"
    merged = changed_copy(whole, "best.pt", train_args={"imgsz": 128, "single_cls": True})
    assert resolve(merged).classes == ["item"]
    image = torch.rand(1, 3, 128, 128)
    found, wanted = (resolve(file).predictor().network(image) for file in (merged, whole))
    torch.testing.assert_close(found, wanted[:, :5], atol=1e-3, rtol=1e-4)


def test_yolox_weights_for_normalised_pixels_are_refused(peer_files):
    checkpoint = torch.load(peer_files / "yolox_nano.pth", weights_only=False)
    checkpoint["model"]["backbone.backbone.stem.conv.conv.weight"] *= 255 * 0.226
    torch.save(checkpoint, "legacy.pth")
    with pytest.raises(api.NasxError, match="'legacy' weights"):
        api.inspect("legacy.pth")
