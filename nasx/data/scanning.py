"""Looking at many image files at once."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from nasx.data.images import BadImage
from nasx.data.threads import pixel_pool

_CHUNK = 500
MANY = 4000  # below this, starting processes costs more than they save
_T = TypeVar("_T")
_Item = TypeVar("_Item")


def scan(look: Callable[[_Item], _T], items: list[_Item], cost: int = 1) -> Iterator[_T | str]:
    """What `look` gives for each image or group of images, or the cause if it is unusable.

    `cost` is the work on one item, in images that could be decoded in that time.
    Many items go to processes, since Pillow's Python code holds the GIL.
    """
    if len(items) * cost < MANY:
        with pixel_pool() as pool:
            yield from pool.map(partial(_scan_one, look), items)
        return
    from joblib import Parallel, cpu_count, delayed

    size = _CHUNK // cost
    chunks = (items[start : start + size] for start in range(0, len(items), size))
    workers = Parallel(min(cpu_count(), 8), return_as="generator")
    for found in workers(delayed(_scan_chunk)(look, chunk) for chunk in chunks):
        yield from found


def _scan_chunk(look: Callable[[_Item], _T], items: list[_Item]) -> list[_T | str]:
    return [_scan_one(look, item) for item in items]


def _scan_one(look: Callable[[_Item], _T], item: _Item) -> _T | str:
    try:
        return look(item)
    except BadImage as error:
        return error.cause
