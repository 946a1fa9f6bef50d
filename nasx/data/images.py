"""Image files as upright 8-bit RGB."""

import hashlib
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from nasx.common.errors import NasxError
from nasx.common.files import LFS_POINTER, MB, is_lfs_pointer
from nasx.data.pixel_range import FULL_RANGE, PixelRange, fit_range

MAX_PIXELS = 150_000_000
MAX_BYTES = 1000 * MB
FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF")
_RANGE_SAMPLE = 200  # images that a pixel range is fitted to
_FEWEST_LEVELS = 32  # that a 16-bit colour image must keep in its top eight bits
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
    """An image file that cannot be used, and why."""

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
        with open(path, "rb") as file:
            if is_lfs_pointer(file.read(100)):
                raise BadImage(path, LFS_POINTER) from error
        raise BadImage(path, "not a JPEG, PNG, BMP, WebP or TIFF image") from error
    except (OSError, SyntaxError, ValueError) as error:
        reason = getattr(error, "strerror", None) or "it is damaged or cut short"
        raise BadImage(path, f"the image cannot be read: {reason}") from error


def _orientation(image: Image.Image) -> int:
    # Pillow turns TIFFs upright by itself, and they have no "exif" entry.
    value = image.getexif().get(ExifTags.Base.Orientation) if "exif" in image.info else 1
    return value if value in _UPRIGHT else 1


class Header(NamedTuple):
    """What an image file says about itself. The size is that of the upright image."""

    width: int
    height: int
    turn: int = 1  # the EXIF orientation
    deep: bool = False  # It is grey, with more than eight bits a pixel.


def header(path: str) -> Header:
    """Read without decoding the image."""
    with _opened(path) as image:
        turn = _orientation(image)
        width, height = image.size[::-1] if turn >= 5 else image.size
        return Header(width, height, turn, _is_deep(image))


def decode(
    path: str,
    size_wh: tuple[int, int] | None = None,
    pixel_range: PixelRange | None = None,
    antialias: bool = True,
) -> Pixels:
    """[height, width, 3], `resized` to `size_wh` if that is given.

    `pixel_range` concerns only 16-bit images, and is all 16 bits by default.
    """
    with _opened(path) as image:
        return _as_rgb(image, path, size_wh, pixel_range, antialias)


def resized(pixels: Pixels, size_wh: tuple[int, int], *, antialias: bool) -> Pixels:
    """By bilinear interpolation.

    Without antialiasing each new pixel reads only the four nearest ones, as in OpenCV and on a GPU.
    """
    if size_wh == pixels.shape[1::-1]:
        return pixels
    return np.asarray(_resized(Image.fromarray(pixels), size_wh, antialias))


def glance(path: str, side: int, pixel_range: PixelRange | None) -> tuple[Pixels, int]:
    """A square thumbnail, and a digest of the pixels that the file's name and tags do not touch."""
    with _opened(path) as image:
        thumbnail = _as_rgb(image, path, (side, side), pixel_range, antialias=True)
        digest = hashlib.blake2b(image.tobytes(), digest_size=8)
        digest.update(thumbnail.tobytes() if image.mode == "P" else b"")
        return thumbnail, int.from_bytes(digest.digest())


def range_of(deep_paths: list[str]) -> PixelRange | None:
    """The range that these 16-bit images use, or None if there are none."""

    def sample() -> Iterator[NDArray[np.integer]]:
        for path in deep_paths[:: len(deep_paths) // _RANGE_SAMPLE + 1]:
            # A damaged file is named later, when it is decoded for use.
            with suppress(BadImage), _opened(path) as image:
                yield np.asarray(image)

    return fit_range(sample()) if deep_paths else None


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith("I")


def _as_rgb(
    image: Image.Image,
    path: str,
    size_wh: tuple[int, int] | None,
    pixel_range: PixelRange | None,
    antialias: bool,
) -> Pixels:
    # Pillow keeps only the top eight bits of 16-bit colour. Its tiles tell how the file is stored.
    cut_to_8_bits = ";16" in str(getattr(image, "tile", [])[:1]) and image.format != "BMP"
    turn = _orientation(image)
    if size_wh and antialias:
        # A JPEG can skip most of its decoding when only a small copy is wanted.
        image.draft(None, (2 * min(size_wh),) * 2)
    if _is_deep(image):
        image = Image.fromarray((pixel_range or FULL_RANGE).to_levels(np.asarray(image)))
    elif cut_to_8_bits and np.ptp(np.asarray(image.convert("RGB"))) < _FEWEST_LEVELS:
        raise BadImage(
            path,
            "a 16-bit colour image that uses little of its range cannot be read; save it with one "
            "channel, or with 8 bits",
        )
    if image.mode != "RGB":
        image = (image.convert("RGBA") if image.mode == "P" else image).convert("RGB")
    if turn in _UPRIGHT:
        image = image.transpose(_UPRIGHT[turn])
    return np.asarray(_resized(image, size_wh or image.size, antialias))


def _resized(image: Image.Image, size_wh: tuple[int, int], antialias: bool) -> Image.Image:
    if size_wh == image.size:
        return image
    bilinear = Image.Resampling.BILINEAR
    if antialias:
        return image.resize(size_wh, bilinear)
    return image.transform(size_wh, Image.Transform.EXTENT, (0, 0, *image.size), bilinear)
