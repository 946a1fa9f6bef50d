"""A dataset as it was last read, good for as long as none of its files and folders changes."""

import json
import os
from collections.abc import Iterable
from dataclasses import astuple
from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from nasx.common.files import cache_folder, digest, replacing
from nasx.data.dataset import Dataset, Problem, Split, Tally
from nasx.data.pixel_range import PixelRange


def stamp(paths: Iterable[str]) -> str:
    """Changes when any of these files or folders is edited, replaced, made or removed."""
    facts = []
    for path in paths:
        try:
            status = os.stat(path)
            facts += [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        except OSError:
            facts.append(-1)
    return digest(np.array(facts, np.int64).tobytes())


@cache
def reader_version() -> str:
    """What other code read from the same files is not reused."""
    return digest(*(file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py"))))


def _file(path: str) -> Path:
    return cache_folder("datasets") / f"{digest(path)}.npz"


def remember(place: str, dataset: Dataset, watched: list[str], stamped: str) -> None:
    """Store a dataset, with the `stamp` that the `watched` paths had when it was read."""
    facts = {
        "version": reader_version(),
        "watched": watched,
        "stamp": stamped,
        "path": dataset.path,
        "root": dataset.root,
        "account": list(map(astuple, dataset.account)),
        "format": dataset.format,
        "classes": dataset.classes,
        "problems": list(map(astuple, dataset.problems)),
        "notes": dataset.notes,
        "val_is_drawn": dataset.val_is_drawn,
        "pixel_range": dataset.pixel_range,
        "splits": {n: [s.paths, s.image_ids, s.category_ids] for n, s in dataset.splits.items()},
    }
    arrays = [np.frombuffer(json.dumps(facts).encode(), np.uint8)]
    for split in dataset.splits.values():
        arrays += [split.sizes_wh, split.boxes, split.traits]  # type: ignore[list-item]
    with replacing(_file(place)) as scratch:
        np.savez(scratch, *arrays)


def recall(path: str) -> Dataset | None:
    """The stored dataset, or None if any of its files has changed."""
    try:
        with np.load(_file(path)) as stored:
            text, *arrays = stored.values()
    except (OSError, ValueError, EOFError, BadZipFile):
        return None
    facts = json.loads(text.tobytes())
    if facts["version"] != reader_version() or facts["stamp"] != stamp(facts["watched"]):
        return None
    pixel_range = PixelRange(*facts["pixel_range"]) if facts["pixel_range"] else None
    splits = {}
    for number, (name, (paths, ids, categories)) in enumerate(facts["splits"].items()):
        sizes_wh, boxes, traits = arrays[3 * number : 3 * number + 3]
        splits[name] = Split(paths, ids, categories, sizes_wh, boxes, traits, pixel_range)
    problems = [Problem(*fields) for fields in facts["problems"]]
    return Dataset(
        facts["path"],
        facts["format"],
        facts["classes"],
        splits,
        problems,
        facts["notes"],
        facts["val_is_drawn"],
        facts["root"],
        [Tally(*fields) for fields in facts["account"]],
    )
