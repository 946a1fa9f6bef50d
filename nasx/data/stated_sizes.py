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
            overflows[image.declared_wh].append(not _fits(image.boxes, *image.declared_wh))
    return {size for size, found in overflows.items() if mean(found) >= _DISPROOF}


def reconcile_size(image: RawImage, header: Header, disproved: set[_Size]) -> Problem | None:
    """What to do about the image's stated size, if it is off. This may turn the image's boxes."""
    stated, (width, height) = image.declared_wh, header[:2]
    if not stated or min(stated) <= 0:
        return None
    if max(abs(stated[0] - width), abs(stated[1] - height)) <= _ROUNDING:
        return None
    sizes = f"labels say {stated[0]:g}x{stated[1]:g}, the image is {width}x{height}"
    if header.turn >= 5 and stated == (height, width) and _fits(image.boxes, *stated):
        image.boxes = [_turned(box, header) for box in image.boxes]
        cause = "labelled without its EXIF rotation, so the boxes were turned with the image"
        return Problem("repaired", cause, image.source, value=sizes)
    if not image.boxes:
        return None
    if stated in disproved and _fits(image.boxes, width, height):
        cause = "the boxes lie beyond the stated size, so they are read in the image's own pixels"
        return Problem("repaired", cause, image.source, value=sizes)
    return Problem("left out", _RESIZED, image.path, value=sizes)


def _fits(boxes: list[RawBox], width: float, height: float) -> bool:
    right, bottom = width * (1 + OVERHANG), height * (1 + OVERHANG)
    return all(box.x1 <= right and box.y1 <= bottom for box in boxes)


def _turned(box: RawBox, header: Header) -> RawBox:
    x0, y0, x1, y1 = box.y0, box.x0, box.y1, box.x1
    if header.turn in (6, 7):
        x0, x1 = header.width - x1, header.width - x0
    if header.turn in (7, 8):
        y0, y1 = header.height - y1, header.height - y0
    return box._replace(x0=x0, y0=y0, x1=x1, y1=y1)
