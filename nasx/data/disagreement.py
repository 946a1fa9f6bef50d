"""Whether two formats' labels for the same images say the same."""

from collections import defaultdict
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from nasx.data.checking import is_many
from nasx.data.images import BadImage, header
from nasx.data.labels import RawDataset, RawImage

_SAMPLE = 200  # images whose boxes are compared
_ROUNDING_PX = 2.0  # Formats count from 0 or from 1, and converters round.


def disagreement(first: RawDataset, second: RawDataset, shared: set[str]) -> str | None:
    """How the two differ on the `shared` images, if they do so on more than a few."""
    readings = first, second
    if all(len(each.splits) > 1 for each in readings):
        one, other = map(_splits_by_path, readings)
        moved = [path for path in shared if one[path] != other[path]]
        if is_many(len(moved), len(shared)):
            path = min(moved)
            return f"{path} is in {one[path]} for the first, and in {other[path]} for the second"
    sample = sorted(shared)[:: len(shared) // _SAMPLE + 1]
    images = [{image.path: image for image in each.images} for each in readings]
    # Classes that only have numbers cannot be held against names.
    by_name = not any(all(map(str.isdecimal, each.classes)) for each in readings)
    differing = [
        path
        for path in sample
        if not _same(
            *(_boxes(own[path], each, by_name) for own, each in zip(images, readings, strict=True))
        )
    ]
    if differing and (is_many(len(differing), len(sample)) or len(differing) == len(sample)):
        return f"they give {differing[0]} and {len(differing) - 1:,} more other boxes or classes"
    return None


def _splits_by_path(dataset: RawDataset) -> dict[str, str]:
    return {image.path: name for name, split in dataset.splits.items() for image in split.images}


def _boxes(image: RawImage, dataset: RawDataset, by_name: bool) -> dict[str, NDArray[np.float64]]:
    """In pixels, by class. Crowds are left out, as converters do."""
    scale = np.ones(4)
    if dataset.fractions:
        with suppress(BadImage):
            scale = np.tile(header(image.path)[:2], 2)
    found = defaultdict(list)
    for box in image.boxes:
        if not box.crowd:
            found[dataset.classes[box.label].casefold() if by_name else ""].append(box[:4])
    return {name: np.array(boxes) * scale for name, boxes in found.items()}


def _same(one: dict[str, NDArray[np.float64]], other: dict[str, NDArray[np.float64]]) -> bool:
    if one.keys() != other.keys():
        return False
    near = (np.abs(one[name][:, None] - other[name]).max(2) <= _ROUNDING_PX for name in one)
    return all(pairs.any(0).all() and pairs.any(1).all() for pairs in near)
