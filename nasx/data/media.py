"""The images and videos that `predict` is given, and the names of what it draws for them."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

from PIL import Image

from nasx.common.errors import NasxError
from nasx.data.folders import PICTURE_SUFFIXES, Folders, normal
from nasx.data.images import FORMATS
from nasx.data.video import VIDEO_SUFFIXES, is_video

VIDEO_BOXES_SUFFIX = ".boxes.mp4"


def media_files(places: Sequence[str | Path]) -> list[str]:
    """These files, and the images and videos under these folders, each once."""
    paths = []
    for place in map(str, places):
        if not os.path.exists(place):
            raise NasxError(f"There is no image, video or folder '{place}'.")
        paths += _media_under(place) if os.path.isdir(place) else [place]
    if not paths:
        raise NasxError("No JPEG, PNG, BMP, WebP or TIFF images, and no videos, were found there.")
    return list(dict.fromkeys(paths))


def output_stems(paths: Sequence[str]) -> list[str]:
    """For each file, the start of its pictures' names. No two are alike, in any letter case."""
    stems, taken = [], set()
    for wanted in _own_stems(paths):
        choices = chain([wanted], (f"{wanted}.{number}" for number in count(2)))
        stem = next(choice for choice in choices if _folded(choice) not in taken)
        taken.add(_folded(stem))
        stems.append(stem)
    return stems


def page_count(path: str) -> int:
    """The pages of a TIFF file, or the frames of an animated image. Others have one."""
    try:
        with Image.open(path, formats=FORMATS) as image:
            # A camera's JPEG may hold previews and depth maps of its one picture.
            return 1 if image.format == "MPO" else int(getattr(image, "n_frames", 1))
    except (EOFError, OSError, SyntaxError, TypeError, ValueError):
        return 1


def _media_under(folder: str) -> list[str]:
    folders = Folders()
    videos = folders.files(folder, VIDEO_SUFFIXES)
    originals = [path for path in videos if not path.endswith(VIDEO_BOXES_SUFFIX)]
    return folders.pictures(folder) + originals


def _own_stems(paths: Sequence[str]) -> list[str]:
    """File names, without their endings unless those alone tell two files of a folder apart.

    The folder decides, and not the list, so that a later run on the other file replaces nothing.
    """
    uses: Counter[tuple[Path, str, bool]] = Counter()
    for folder in {Path(path).parent for path in paths}:
        with suppress(OSError):
            names = os.listdir(folder)
            media = [n for n in names if n.lower().endswith(PICTURE_SUFFIXES + VIDEO_SUFFIXES)]
            uses.update(_output_key(folder / name) for name in media)
    return [path.name if uses[_output_key(path)] > 1 else path.stem for path in map(Path, paths)]


def _output_key(path: Path) -> tuple[Path, str, bool]:
    """What the files of one folder share, if their stems would give them one picture."""
    return path.parent, _folded(path.stem), is_video(path.name)


def _folded(name: str) -> str:
    """A name as the file systems of macOS and Windows compare it."""
    return normal(name).casefold()
