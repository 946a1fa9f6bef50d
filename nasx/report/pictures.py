"""Images with their boxes drawn on."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from nasx.common.outputs import writing_output
from nasx.data.dataset import Dataset
from nasx.data.images import Pixels, decode
from nasx.report.fonts import USUAL_FONT, class_captions, font_of, legible

_COLOURS = ("#56B4E9", "#E69F00", "#F0E442", "#009E73", "#CC79A7", "#D55E00", "#FFFFFF", "#BBBBBB")
_TILE = 480


def draw_boxes(
    pixels: Pixels, rows: NDArray[np.void], classes: Sequence[str], side: int, title: str = ""
) -> Image.Image:
    """Labels or detections on the image, scaled to a long side of `side`."""
    image = Image.fromarray(pixels)
    scale = side / max(image.size)
    if scale != 1:
        width, height = (max(round(length * scale), 1) for length in image.size)
        image = image.resize((width, height))
    pen, letter_size = ImageDraw.Draw(image), max(side // 60, 10)
    captions = class_captions(classes)
    for row in rows[::-1]:  # the surest detection ends on top
        box, colour = (row["xyxy"] * scale).tolist(), _COLOURS[row["label"] % len(_COLOURS)]
        pen.rectangle(box, outline=colour, width=max(side // 400, 2))
        score = f" {row['score']:.2f}" if "score" in (rows.dtype.names or ()) else ""
        _draw_tag(image, box[0], box[1], captions[row["label"]] + score, colour, letter_size)
    if title:
        _draw_tag(image, 0, image.height, legible(title), "white", letter_size)
    return image


def _draw_tag(image: Image.Image, x: float, y: float, text: str, colour: str, size: int) -> None:
    """A line of text on a patch of colour, above the point and inside the image."""
    pen = ImageDraw.Draw(image)
    # Pillow takes no letters from a second font, so each font's stretch is drawn by itself.
    stretches = [
        ("".join(letters), _font(file or USUAL_FONT, size))
        for file, letters in groupby(" ".join(text.split()), font_of)
    ]
    width = sum(font.getlength(letters) for letters, font in stretches)
    ascent, descent = _font(USUAL_FONT, size).getmetrics()
    x = max(min(x, image.width - width - 4), 0)
    y = max(y - ascent - descent - 2, 0)
    pen.rectangle((x, y, x + width + 4, y + ascent + descent + 2), colour)
    for letters, font in stretches:
        pen.text((x + 2, y + 1 + ascent), letters, "black", font, anchor="ls")
        x += font.getlength(letters)


@lru_cache(maxsize=32)
def _font(file: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file, size)


def grid(pictures: Sequence[Image.Image], columns: int) -> Image.Image:
    """Pictures side by side, in rows of `columns`."""
    if len(pictures) == 1:
        return pictures[0]
    gap, columns = 6, min(columns, len(pictures))
    width, height = (max(p.size[axis] for p in pictures) + gap for axis in (0, 1))
    rows = -(-len(pictures) // columns)
    sheet = Image.new("RGB", (columns * width - gap, rows * height - gap), "white")
    for i, picture in enumerate(pictures):
        sheet.paste(picture, (i % columns * width, i // columns * height))
    return sheet


def save_grid(path: Path, pictures: Sequence[Image.Image], columns: int) -> None:
    """Save their `grid`."""
    with writing_output(path) as scratch:
        grid(pictures, columns).save(scratch, quality=90)


def save_samples(path: Path, dataset: Dataset, count: int = 12) -> None:
    """Save a grid of images from every split, with their labels drawn on."""
    pictures = []
    for name, split in dataset.splits.items():
        shown = min(count // len(dataset.splits), len(split))
        for i in np.linspace(0, len(split) - 1, shown).astype(int):
            title = f"{name}: {Path(split.paths[i]).name[:40]}"
            pixels = decode(split.paths[i], pixel_range=split.pixel_range)
            pictures.append(draw_boxes(pixels, split.boxes_of(i), dataset.classes, _TILE, title))
    save_grid(path, pictures, columns=4)
