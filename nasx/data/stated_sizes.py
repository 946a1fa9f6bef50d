"""Images whose size is not the one that their VOC or COCO labels state."""

from collections import defaultdict
from statistics import mean

from nasx.data.dataset import Problem
from nasx.data.images import Header
from nasx.data.labels import OVERHANG, RawBox, RawImage

_Size = tuple[float, float]
_ROUNDING = 1  # Tools that count from 0 or from 1 disagree by so many pixels.
_DISPROOF = 0.2  # the share of images whose boxes must lie beyond a size to show that it is false
_RESIZED = (
    "the labels state another size, so the image may have been resized or turned since. Scale the "
    "boxes with it or, if they are right, correct the stated size"
)


def disproved_sizes(images: list[RawImage]) -> set[_Size]:
    """The stated sizes that the labels' own boxes show to be false, by lying far beyond them."""
    overflows = defaultdict(list)
    for image in images:
        if image.declared_wh and image.boxes:
            overflows[image.declared_wh].append(not fits(image.boxes, *image.declared_wh))
    return {size for size, found in overflows.items() if mean(found) >= _DISPROOF}


def reconcile_size(image: RawImage, header: Header, disproved: set[_Size]) -> Problem | None:
    """What to do about the image's stated size, if it is off."""
    stated, (width, height) = image.declared_wh, header[:2]
    if not stated or min(stated) <= 0:
        return None
    if is_size(stated, width, height) or not image.boxes:
        return None
    sizes = f"labels say {stated[0]:g}x{stated[1]:g}, the image is {width}x{height}"
    if stated in disproved and fits(image.boxes, width, height):
        cause = "the boxes lie beyond the stated size, so they are read in the image's own pixels"
        return Problem("repaired", cause, image.source, value=sizes)
    return Problem("left out", _RESIZED, image.path, value=sizes)


def is_size(stated: _Size | None, width: float, height: float) -> bool:
    """Whether the stated size is this one."""
    return stated is not None and max(abs(stated[0] - width), abs(stated[1] - height)) <= _ROUNDING


def fits(boxes: list[RawBox], width: float, height: float) -> bool:
    """Whether no box lies far beyond this size."""
    right, bottom = width * (1 + OVERHANG), height * (1 + OVERHANG)
    return all(box.x1 <= right and box.y1 <= bottom for box in boxes)
