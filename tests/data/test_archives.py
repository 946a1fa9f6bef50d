"""Zips from other systems, and archives that lie inside a dataset."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from nasx.common.errors import NasxError
from nasx.data.loading import load_dataset
from tests.support import scenes
from tests.support.scenes import assert_holds

SCENES = scenes.splits(train=4, val=2)


def zip_in_code_page(root, encoding):
    """zipfile writes only UTF-8, so stand-ins of the same length are replaced afterwards."""
    names = {}
    with zipfile.ZipFile("set.zip", "w") as archive:
        for number, file in enumerate(sorted(root.rglob("*.*"))):
            name = str(file.relative_to(root)).encode(encoding)
            stand_in = f"@{number}".ljust(len(name), "@")
            names[stand_in.encode()] = name
            archive.writestr(stand_in, file.read_bytes())
    content = Path("set.zip").read_bytes()
    for stand_in, name in names.items():
        content = content.replace(stand_in, name)
    return scenes.put(Path("set.zip"), content)


# The first is also valid UTF-8, and the third holds the byte of a backslash.
@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        ("图片", "gbk"),
        ("照片", "big5"),
        ("表示", "cp932"),
        ("사진", "cp949"),
        ("фото", "cp866"),
        ("café", "cp437"),
        ("图片", "utf-8"),
    ],
)
@pytest.mark.parametrize("write", [scenes.write_coco, scenes.write_voc])
def test_entry_names_are_read_as_the_labels_spell_them(tmp_path, write, word, encoding):
    named = {split: [x._replace(name=word + x.name) for x in own] for split, own in SCENES.items()}
    dataset = load_dataset(zip_in_code_page(write(tmp_path / "set", named), encoding))
    assert_holds(dataset, named)
    assert Path(dataset.split("train").paths[0]).name == f"{word}s000.png"


def pack(folder, kind="zip", keep=False):
    shutil.make_archive(folder, kind, folder)
    if not keep:
        shutil.rmtree(folder)


@pytest.mark.parametrize(
    ("write", "folder", "kind", "archive"),
    [
        (scenes.write_coco, "val2017", "zip", "val2017.zip"),
        (scenes.write_yolo, "images", "zip", "images.zip"),
        (scenes.write_yolo, "labels", "gztar", "labels.tar.gz"),
        (scenes.write_voc, "Annotations", "zip", "Annotations.zip"),
    ],
)
def test_a_refusal_names_what_is_still_packed(tmp_path, write, folder, kind, archive):
    root = write(tmp_path / "set", SCENES)
    pack(root / folder, kind)
    with pytest.raises(NasxError, match=f"unpack {archive}"):
        load_dataset(root)


def test_a_packed_split_is_not_passed_over_in_silence(tmp_path):
    root = scenes.write_yolo(tmp_path / "set", SCENES, "{split}/{kind}", config=False)
    pack(root / "val")
    left_out = [p.file for p in load_dataset(root).problems if p.action == "left out"]
    assert left_out == [str(root / "val.zip")]


def test_unpacked_archives_and_those_of_other_things_are_not_mentioned(tmp_path):
    root = scenes.write_yolo(tmp_path / "set", SCENES)
    pack(root / "images", keep=True)
    pack(root / "labels", "tar", keep=True)
    scenes.put(root / "code/train.py", json.dumps({}))
    pack(root / "code")
    scenes.put(root / "best.pth.tar", "")
    assert not load_dataset(root).problems
