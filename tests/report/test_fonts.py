"""Names in any script can be told apart in every picture, with or without a font for them."""

from pathlib import Path

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from PIL import Image

from nasx import api
from nasx.report import fonts
from nasx.report.curves import Panel, Series, plot_panels
from tests.support import scenes
from tests.support.constant_onnx import constant_detector
from tests.support.listener import Listener

CAT, DOG = "猫", "狗"


def write_font(path, letters):
    """Its only letters are bars of different heights."""
    names = [".notdef", *(f"bar{number}" for number in range(len(letters)))]
    glyphs = {}
    for number, name in enumerate(names, 1):
        pen = TTGlyphPen(None)
        pen.moveTo((0, 0))
        for corner in (0, 250 * number), (800, 250 * number), (800, 0):
            pen.lineTo(corner)
        pen.closePath()
        glyphs[name] = pen.glyph()
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(names)
    builder.setupCharacterMap(dict(zip(map(ord, letters), names[1:], strict=True)))
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(names, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Bars", "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return str(path)


@pytest.fixture(params=[False, True], ids=["without a font", "with a font"])
def has_font(request, monkeypatch, tmp_path):
    def forget():
        fonts.font_of.cache_clear()
        fonts._installed_fonts.cache_clear()

    files = [str(scenes.put(tmp_path / "broken.ttf", "junk"))]
    files += [write_font(tmp_path / "bars.ttf", CAT + DOG)] if request.param else []
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: files)
    monkeypatch.setattr(font_manager.fontManager, "ttflist", [*font_manager.fontManager.ttflist])
    forget()
    yield request.param
    forget()


def pixels(path):
    return np.asarray(Image.open(path))


def test_predict_draws_the_name_or_else_the_number_with_its_key(has_font):
    def picture(names):
        model = constant_detector(Path("m.onnx"), [(0, 32, 32, 96, 96)], names)
        return pixels(api.predict(model, [image], progress=listener)[0].picture)

    image, listener = scenes.put(Path("a.png"), Image.new("RGB", (64, 64))), Listener()
    cat, dog, number = picture([CAT, DOG]), picture([DOG, CAT]), picture(["class 0", "class 1"])
    assert np.array_equal(cat, number) == np.array_equal(cat, dog) == (not has_font)
    assert (f"class 0 is {CAT}, class 1 is {DOG}" in listener.text) == (not has_font)


def test_evaluate_does_so_in_its_plots_and_pictures(has_font):
    def pictures(names):
        scenes.put(root / "data.yaml", f"names: {names}\ntrain: images/train\nval: images/val")
        boxes = [scenes.FIXED_BOXES[0], (1, 1, 1, 9, 9)]
        model = constant_detector(Path("m.onnx"), boxes, names)
        return list(map(pixels, api.evaluate(model, root, out=Path("out")).files))

    root = scenes.write_yolo(Path("data"), scenes.fixed_splits(train=2, val=2))
    named = pictures([CAT, DOG])
    other = pictures([DOG, CAT] if has_font else ["class 0", "class 1"])
    assert list(map(np.array_equal, named, other)) == [not has_font] * 4


def test_the_names_of_studies_and_models_differ_in_a_figure(has_font):
    def figure(title=CAT, name=CAT, label=CAT):
        series = Series(name, [(1, 0.1), (2, 0.2)], "black", labels=[label])
        files = plot_panels(Path("front"), title, [Panel("x", "y", "", [series])], [".png", ".pdf"])
        return pixels(files[0])

    cats = figure()
    assert not any(
        np.array_equal(cats, figure(**{part: DOG})) for part in ("title", "name", "label")
    )


def test_long_names_that_begin_alike_stay_apart():
    names = ["tomato leaf, early blight", "tomato leaf, late blight", "pear"]
    assert fonts.class_captions(names, 8) == ["tomato … (0)", "tomato … (1)", "pear"]
