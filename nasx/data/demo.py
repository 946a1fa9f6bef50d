"""The demo set: handwritten digits of many sizes among clutter, generated on first use.

The digits are scikit-learn's copy of the UCI set by E. Alpaydin and C. Kaynak (CC BY 4.0).
"""

from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from nasx.common.files import cache_folder, digest
from nasx.common.yamlfile import write_yaml
from nasx.data.folders import CACHE_TAG

DEMO = "nasx:demo"
SIDE = 192
IMAGES = {"train": 600, "val": 100}
_HEIGHTS = (26, 72)  # pixels; the small ones are unreadable at small input sizes
_ATTEMPTS = 14  # at placing a digit, per image


def demo_folder() -> Path:
    """The demo set's folder in the cache. It is generated if it is not there."""
    root = cache_folder("demo") / digest(Path(__file__).read_bytes())
    # The tag keeps these images from passing for data, if the cache lies inside a dataset.
    (root.parent / CACHE_TAG).write_text("Signature: 8a477f597d28d172789f06886806bc55\n")
    with FileLock(root.with_suffix(".lock")):
        if not (root / "data.yaml").exists():
            _generate(root)
    return root


def _generate(root: Path) -> None:
    from sklearn.datasets import load_digits

    digits = load_digits()
    rng = np.random.default_rng(0)
    # No handwriting sample appears in both splits.
    samples = np.split(rng.permutation(len(digits.target)), [1400])
    for (split, images), own in zip(IMAGES.items(), samples, strict=True):
        for kind in ("images", "labels"):
            (root / kind / split).mkdir(parents=True, exist_ok=True)
        for number in range(images):
            picture, rows = _scene(digits.images[own], digits.target[own], rng)
            picture.save(root / "images" / split / f"{number:04}.jpg", quality=92)
            (root / "labels" / split / f"{number:04}.txt").write_text("".join(rows))
    names = [str(digit) for digit in range(10)]
    write_yaml(root / "data.yaml", {"train": "images/train", "val": "images/val", "names": names})


def _scene(
    glyphs: NDArray[np.float64], labels: NDArray[np.int64], rng: np.random.Generator
) -> tuple[Image.Image, list[str]]:
    patches = Image.fromarray(rng.integers(0, 90, (5, 5, 3), np.uint8))
    picture = patches.resize((SIDE, SIDE), Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(picture)
    for _ in range(8):
        ends = rng.integers(0, SIDE, 4).tolist()
        pen.line(ends, tuple(rng.integers(40, 160, 3).tolist()), int(rng.integers(1, 4)))
    taken = np.zeros((SIDE, SIDE), bool)
    rows = []
    for sample in rng.integers(len(labels), size=_ATTEMPTS):
        side = int(np.exp(rng.uniform(*np.log(_HEIGHTS))))
        small = Image.fromarray((glyphs[sample] * 255 / 16).astype(np.uint8))
        ink = small.resize((side, side), Image.Resampling.BICUBIC)
        ink = ink.crop(ink.point(lambda value: 255 * (value > 64)).getbbox())
        x, y = int(rng.integers(SIDE - ink.width)), int(rng.integers(SIDE - ink.height))
        place = taken[y : y + ink.height, x : x + ink.width]
        if not place.any():
            place[:] = True
            picture.paste(tuple(rng.integers(170, 256, 3).tolist()), (x, y), ink)
            box = (x + ink.width / 2, y + ink.height / 2, ink.width, ink.height)
            rows.append(f"{labels[sample]} {' '.join(f'{v / SIDE:.6f}' for v in box)}\n")
    return picture, rows
