"""Finding copies: the same picture under another name, mirrored, resized or saved again.

This is far stricter than `similar`, because a copy is taken out of training. Two frames from a
fixed camera are no copies once anything in them has moved.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from nasx.data.appearance import ORIENTATIONS, look_alikes, oriented
from nasx.data.dataset import Split
from nasx.data.images import Pixels, decode
from nasx.data.similar import connected
from nasx.data.versions import first_versions

COPY_REACH = 10.0  # the largest distance between the looks of an image and its copy
_SUSPECTS = 4  # look-alikes that an image is compared with
_SIDE = 64  # of the pictures that are compared
_LEVELS = 20  # by which a pixel of them may differ
_BOX_SHIFT = 0.01  # by which a box's edge may differ, as a share of the image's side


def families(images: Split) -> NDArray[np.int32]:
    """A number for each image, shared by equal images and by Roboflow's versions of one photo."""
    return connected(images.traits["content"], first_versions(images))


def copies_in(images: Split, originals: Split) -> NDArray[np.bool_]:
    """For each of `images`, whether it is a copy of one of `originals`."""
    copies = np.isin(images.traits["family"], originals.traits["family"])
    distances, suspects = look_alikes(
        images.traits["look"], originals.traits["look"], _SUSPECTS, COPY_REACH
    )

    @lru_cache(maxsize=2000)
    def picture(path: str) -> Pixels:
        return decode(path, (_SIDE, _SIDE), images.pixel_range)

    for image, place in np.argwhere(np.isfinite(distances)).tolist():
        if not copies[image]:
            copies[image] = _is_copy(images, image, originals, suspects[image, place], picture)
    return copies


def _is_copy(
    images: Split, image: int, originals: Split, original: int, picture: Callable[[str], Pixels]
) -> bool:
    """Both the boxes and the pixels must agree, since a small object hardly shows in the pixels."""
    boxes, original_boxes = _fractions(images, image), _fractions(originals, original)
    if not len(boxes) or len(boxes) != len(original_boxes):
        return False
    for orientation in range(ORIENTATIONS):
        shifts = np.abs(_oriented_boxes(boxes, orientation)[:, None] - original_boxes).max(2)
        if shifts.min(1).max() > _BOX_SHIFT:
            continue
        turned = oriented(picture(images.paths[image])[None], orientation)[0]
        difference = turned.astype(int) - picture(originals.paths[original])
        # Single channels are not compared, because JPEG blurs colour at every edge.
        brightness, colour = np.abs(difference.mean(2)), np.abs(difference).mean()
        if brightness.max() <= _LEVELS and colour <= _LEVELS / 5:
            return True
    return False


def _fractions(split: Split, image: int) -> NDArray[np.float64]:
    return np.asarray(split.boxes_of(image)["xyxy"] / np.tile(split.sizes_wh[image], 2))


def _oriented_boxes(boxes_xyxy: NDArray[np.float64], orientation: int) -> NDArray[np.float64]:
    """Boxes in fractions, moved as `appearance.oriented` moves their image."""
    left, top, right, bottom = boxes_xyxy.T
    if orientation & 1:
        left, right = 1 - right, 1 - left
    if orientation & 2:
        top, bottom = 1 - bottom, 1 - top
    edges = (top, left, bottom, right) if orientation & 4 else (left, top, right, bottom)
    return np.column_stack(edges)
