"""Images with their boxes drawn on."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from nasx.common.outputs import writing_output
from nasx.data.dataset import Dataset
from nasx.data.images import Pixels, decode

_COLOURS = ("#56B4E9", "#E69F00", "#F0E442", "#009E73", "#CC79A7", "#D55E00", "#FFFFFF", "#BBBBBB")
_FONT = Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf"
_TILE = 480


def draw_boxes(
    pixels: Pixels, rows: NDArray[np.void], classes: Sequence[str], side: int, title: str = ""
) -> Image.Image:
    """Labels or detections on the image, scaled to a long side of `side`."""
    image = Image.fromarray(pixels)
    scale = side / max(image.size)
    image = image.resize((max(round(image.width * scale), 1), max(round(image.height * scale), 1)))
    pen, font = ImageDraw.Draw(image), ImageFont.truetype(_FONT, max(side // 60, 10))

    def tag(x: float, y: float, text: str, colour: str) -> None:
        text = " ".join(text.split())
        _, _, width, height = pen.textbbox((0, 0), text, font)
        x, y = max(min(x, image.width - width - 4), 0), max(y - height - 2, 0)
        pen.rectangle((x, y, x + width + 4, y + height + 2), colour)
        pen.text((x + 2, y), text, "black", font)

    for row in rows[::-1]:  # the surest detection ends on top
        box, colour = (row["xyxy"] * scale).tolist(), _COLOURS[row["label"] % len(_COLOURS)]
        pen.rectangle(box, outline=colour, width=max(side // 400, 2))
        score = f" {row['score']:.2f}" if "score" in (rows.dtype.names or ()) else ""
        tag(box[0], box[1], classes[row["label"]] + score, colour)
    if title:
        tag(0, image.height, title, "white")
    return image


def grid(pictures: Sequence[Image.Image], columns: int) -> Image.Image:
    """Pictures side by side, in rows of `columns`."""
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
