import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageOps

from nasx.data import images, loading, store
from nasx.data.images import BadImage, decode, header
from nasx.data.loading import load_dataset
from tests.support import scenes
from tests.support.listener import Listener

ONE = scenes.scene(0)
SCENES = scenes.splits(train=3, val=2)


@pytest.mark.parametrize("suffix", [".JPG", ".jpeg", ".Png", ".bmp", ".webp", ".TIF"])
def test_formats_in_any_letter_case(tmp_path, suffix):
    root = scenes.write_yolo(tmp_path / "set", SCENES)
    (root / "images/train/s000.png").unlink()
    ONE.image.save(root / f"images/train/s000{suffix}")
    pixels = decode(load_dataset(root).split("train").paths[0])
    assert np.abs(pixels.astype(int) - np.asarray(ONE.image)).mean() < 5


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGBA", "I;16"])
def test_grey_alpha_and_16_bits(mode):
    grey = np.asarray(ONE.image.convert("L"))
    deep = mode == "I;16"
    image = (
        Image.fromarray(grey.astype(np.uint16) * 257)
        if deep
        else Image.fromarray(grey).convert(mode)
    )
    image.save("image.png")
    np.testing.assert_array_equal(decode("image.png"), np.dstack([grey] * 3))


def save_turned(path, turn):
    exif = Image.Exif()
    exif[0x0112] = turn
    ONE.image.save(path, exif=exif)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize("turn", [3, 5, 6, 8])
def test_exif_rotation(suffix, turn):
    save_turned(f"image{suffix}", turn)
    save_turned("reference.png", turn)
    upright = ImageOps.exif_transpose(Image.open("reference.png"))
    assert header(f"image{suffix}")[:2] == upright.size
    assert np.abs(decode(f"image{suffix}").astype(int) - np.asarray(upright)).mean() < 5


@pytest.mark.parametrize("turn", [5, 6, 7, 8])
def test_boxes_drawn_without_the_rotation_turn_with_the_image(tmp_path, turn):
    root = scenes.write_voc(tmp_path / "set", SCENES)
    save_turned(root / "JPEGImages/s000.png", turn)
    train = load_dataset(root).split("train")
    for box in train.boxes_of(0):
        x0, y0, x1, y1 = box["xyxy"].astype(int)
        assert (decode(train.paths[0])[y0:y1, x0:x1] == scenes.COLOURS[box["label"]]).all()


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_huge_image_is_refused_from_its_header():
    Image.new("1", (13_000, 13_000)).save("huge.png")
    with pytest.raises(BadImage, match="150 million pixels"):
        header("huge.png")


def test_images_are_decoded_once_until_a_file_changes(tmp_path, monkeypatch):
    root = scenes.write_yolo(tmp_path / "set", SCENES)
    train, decoded = load_dataset(root).split("train"), []
    monkeypatch.setattr(store, "decode", lambda *a: decoded.append(a) or images.decode(*a))
    for side in (64, 320, 640, 1280):
        np.testing.assert_array_equal(
            store.ImageStore(store.DecodedFile.up_to(train, side))[0], ONE.image
        )
    assert len(decoded) == 3
    scenes.scene(50).image.save(train.paths[0])
    np.testing.assert_array_equal(
        store.ImageStore(store.DecodedFile.up_to(train))[0], scenes.scene(50).image
    )


def test_the_sizes_of_one_search_never_evict_each_other(tmp_path, monkeypatch):
    monkeypatch.setenv("NASX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(store, "SIDE", 32)
    monkeypatch.setattr(store, "KEPT_BYTES", 0)
    data, decoded = load_dataset(scenes.write_yolo(tmp_path / "set", SCENES)), []
    stale = scenes.put(tmp_path / "cache/images" / f"{'0' * 20}.rgb", "of last week")
    os.utime(stale, (0, 0))
    monkeypatch.setattr(store, "decode", lambda *a: decoded.append(a) or images.decode(*a))
    for side in (32, 40, 16, 40, 16):
        for split in data.splits.values():
            store.ImageStore(store.DecodedFile.up_to(split, side))
    assert len(decoded) == 2 * sum(map(len, data.splits.values()))
    assert not stale.exists()


def test_decoding_gives_signs_of_life_and_holds_up_only_its_own_file(tmp_path):
    data = load_dataset(scenes.write_yolo(tmp_path / "set", SCENES))
    first, second = (store.DecodedFile.up_to(data.split("train")).filling() for _ in range(2))
    assert next(first) == "Decoding images: 0 of 3"
    assert next(second).startswith("Waiting")
    assert len(list(store.DecodedFile.up_to(data.split("val")).filling())) == 1
    assert list(first) == list(second) == []


def test_without_disk_space_images_are_decoded_on_demand(tmp_path, monkeypatch):
    train = load_dataset(scenes.write_yolo(tmp_path / "set", SCENES)).split("train")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    listener = Listener()
    np.testing.assert_array_equal(
        store.ImageStore(store.DecodedFile.up_to(train), progress=listener)[0], ONE.image
    )
    assert "NASX_CACHE" in listener.text


def test_the_index_is_reused_until_a_file_changes(tmp_path, monkeypatch):
    root = scenes.write_yolo(tmp_path / "set", SCENES)
    first = load_dataset(root)
    with monkeypatch.context() as patch:
        patch.delattr(loading, "index")
        assert load_dataset(root).fingerprint == first.fingerprint
    scenes.put(root / "labels/train/s000.txt", "")
    assert len(load_dataset(root).split("train").boxes) == 4
    scenes.put(root / "images/train/new.png", scenes.scene(60).image)
    assert len(load_dataset(root).split("train")) == 4
    scenes.put(root / "labels/train/new.txt", "0 .5 .5 .1 .1")
    assert len(load_dataset(root).split("train").boxes) == 5
