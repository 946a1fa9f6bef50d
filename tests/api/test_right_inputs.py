"""16-bit images and classes that a mirror changes, from the data to the exported file."""

import json
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from nasx import api
from nasx.data.images import decode
from nasx.data.loading import load_dataset
from tests.support import scenes
from tests.support.listener import Listener
from tests.support.scenes import put


def thermal(one):
    """Counts of 6,800 to 8,000, with a dead and a stuck pixel. The classes differ by 300 counts."""
    counts = 6800 + np.asarray(one.image.convert("L"), np.uint16) * 3
    for label, x0, y0, x1, y1 in one.boxes:
        counts[y0:y1, x0:x1] = 8000 - 300 * label
    counts[0, 5], counts[50, 0] = 0, 60000
    return one._replace(image=Image.fromarray(counts))


@pytest.fixture(scope="module")
def thermal_set(tmp_path_factory):
    members = {
        name: list(map(thermal, own)) for name, own in scenes.splits(train=32, val=12).items()
    }
    return scenes.write_yolo(tmp_path_factory.mktemp("thermal"), members)


def test_the_range_that_the_data_uses_becomes_black_to_white(thermal_set):
    val = load_dataset(thermal_set).split("val")
    assert val.pixel_range == (6800, 8000)
    pixels = decode(val.paths[0], pixel_range=val.pixel_range)
    assert pixels.max() == 255 and len(np.unique(pixels)) > 100


def test_the_range_travels_with_the_model(thermal_set, tiny_spec):
    model = api.train(tiny_spec, thermal_set, epochs=40)
    exported = api.export(model.folder).path
    assert model.ap50 > 0.8
    assert api.evaluate(exported, thermal_set).scores.ap == pytest.approx(model.ap, abs=0.002)

    # This frame lacks the hottest class, so a range of its own would make the other look like it.
    one = scenes.scene(900)
    image = put(
        Path("frame.png"), thermal(one._replace(boxes=[b for b in one.boxes if b[0] == 1])).image
    )
    from_weights, from_file = (
        api.predict(each, [image])[0].detections for each in (model.folder, exported)
    )
    assert from_weights[0].label == from_file[0].label == "red"
    script = api.export(model.folder, target="onnxruntime").path.with_name("detect.py")
    found = json.loads(subprocess.check_output([sys.executable, script, image]).splitlines()[0])
    assert found["label"] == "red"
    np.testing.assert_allclose(
        [found["score"], *found["box_xyxy"]],
        [from_file[0].score, *from_file[0].box_xyxy],
        atol=0.06,
    )


def test_16_bit_colour_that_would_be_read_as_a_few_levels_is_refused(tmp_path):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    members = scenes.splits(train=4, val=2)
    root = scenes.write_yolo(tmp_path / "set", members)
    for file in root.rglob("*.png"):
        counts = (6800 + np.asarray(Image.open(file), np.uint16) * 4).astype(">u2")
        rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in counts))
        header = chunk(b"IHDR", struct.pack(">IIBBBBB", 128, 96, 16, 2, 0, 0, 0))
        put(file, b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", rows) + chunk(b"IEND", b""))
    with pytest.raises(api.NasxError, match="16-bit colour"):
        load_dataset(root)


def arrow(seed):
    """A white triangle that points left in class 0, and right in class 1."""
    one = scenes.scene(seed)
    image = one.image.copy()
    pen = ImageDraw.Draw(image)
    for label, x0, y0, x1, y1 in one.boxes:
        tip, back = (x1, x0) if label else (x0, x1)
        pen.rectangle((x0, y0, x1, y1), "black")
        pen.polygon([(tip, (y0 + y1) / 2), (back, y0), (back, y1)], "white")
    return one._replace(image=image)


@pytest.fixture(scope="module")
def arrows(tmp_path_factory):
    members = {"train": list(map(arrow, range(48))), "val": list(map(arrow, range(100, 116)))}
    root = scenes.write_yolo(tmp_path_factory.mktemp("arrows"), members, config=False)
    return put(root / "classes.txt", "turn_left\nturn_right").parent


def test_classes_that_a_mirror_changes_are_learnt(arrows, tiny_spec):
    listener = Listener()
    assert api.train(tiny_spec, arrows, epochs=50, progress=listener).ap50 > 0.85
    assert "no left-right flips" in listener.text and "turn_left" in listener.text


def test_the_plan_says_so_and_a_flip_that_is_set_stands(arrows, tiny_space, tiny_spec):
    listener = Listener()
    api.plan(api.SearchOptions(space=tiny_space, data=str(arrows)), listener)
    assert "no left-right flips" in listener.text
    spec = put(Path("flips.yaml"), tiny_spec.read_text() + "recipe.augment.flip: 0.3")
    folder = api.train(spec, arrows, epochs=1, progress=listener).folder
    assert json.loads((folder / "model.json").read_text())["flip"] == 0.3
    assert "the recipe flips images, although" in listener.text
