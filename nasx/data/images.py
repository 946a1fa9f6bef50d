"""Image files as upright 8-bit RGB."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from nasx.common.errors import NasxError
from nasx.common.files import MB

MAX_PIXELS = 150_000_000
MAX_BYTES = 1000 * MB
FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF")
Pixels = NDArray[np.uint8]

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# MAX_PIXELS is the guard; Pillow's own would warn about ordinary 108 MP photographs.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class BadImage(NasxError):
    def __init__(self, path: str, cause: str) -> None:
        super().__init__(f"{path}: {cause}.")
        self.cause = cause


@contextmanager
def _opened(path: str) -> Iterator[Image.Image]:
    too_large = f"the image is past the limit of {MAX_PIXELS // MB} million pixels"
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_BYTES:
                raise BadImage(path, f"the image file is past the limit of {MAX_BYTES // MB} MB")
            image = Image.open(file, formats=FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise BadImage(path, too_large)
            if image.mode == "F":
                raise BadImage(
                    path, "the image has floating-point pixels; save it with 8 or 16 bits"
                )
            yield image
    except Image.DecompressionBombError as error:
        raise BadImage(path, too_large) from error
    except FileNotFoundError as error:
        raise BadImage(path, "the image is missing") from error
    except UnidentifiedImageError as error:
        raise BadImage(path, "not a JPEG, PNG, BMP, WebP or TIFF image") from error
    except (OSError, SyntaxError, ValueError) as error:
        reason = getattr(error, "strerror", None) or "it is damaged or cut short"
        raise BadImage(path, f"the image cannot be read: {reason}") from error


def _orientation(image: Image.Image) -> int:
    # Pillow turns TIFFs upright by itself, and they have no "exif" entry.
    value = image.getexif().get(ExifTags.Base.Orientation) if "exif" in image.info else 1
    return value if value in _UPRIGHT else 1


def header(path: str) -> tuple[int, int, int]:
    """Upright width and height, and the EXIF orientation, without decoding."""
    with _opened(path) as image:
        turn = _orientation(image)
        return (*(image.size[::-1] if turn >= 5 else image.size), turn)


def decode(path: str, size_wh: tuple[int, int] | None = None) -> Pixels:
    """[height, width, 3], resized to `size_wh` if that is given."""
    with _opened(path) as image:
        turn = _orientation(image)
        if size_wh:
            # A JPEG can skip most of its decoding when only a small copy is wanted.
            image.draft(None, (2 * min(size_wh),) * 2)
        if image.mode.startswith("I"):
            image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
        image = (image.convert("RGBA") if image.mode == "P" else image).convert("RGB")
        if turn in _UPRIGHT:
            image = image.transpose(_UPRIGHT[turn])
        return np.asarray(image.resize(size_wh, Image.Resampling.BILINEAR) if size_wh else image)
