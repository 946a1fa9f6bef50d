"""Looking at many image files at once."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from nasx.data.images import BadImage

_CHUNK = 500
MANY = 4000  # below this, starting processes costs more than they save
_T = TypeVar("_T")


def scan(look: Callable[[str], _T], paths: list[str]) -> Iterator[_T | str]:
    """What `look` gives for each image, or the cause if it is unusable.

    Processes, not threads: most of the time goes to Pillow's Python code, which holds the GIL.
    """
    if len(paths) < MANY:
        yield from _scan_chunk(look, paths)
        return
    from joblib import Parallel, cpu_count, delayed

    chunks = (paths[start : start + _CHUNK] for start in range(0, len(paths), _CHUNK))
    workers = Parallel(min(cpu_count(), 8), return_as="generator")
    for found in workers(delayed(_scan_chunk)(look, chunk) for chunk in chunks):
        yield from found


def _scan_chunk(look: Callable[[str], _T], paths: list[str]) -> list[_T | str]:
    found: list[_T | str] = []
    for path in paths:
        try:
            found.append(look(path))
        except BadImage as error:
            found.append(error.cause)
    return found
