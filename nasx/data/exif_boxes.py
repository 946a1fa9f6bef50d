"""Whether boxes were drawn on an image as it is stored, or after its EXIF rotation.

The stated size does not tell: many exporters take it from the stored image, although the boxes
were drawn in a browser, which shows the image upright. A box that fits only one way does tell.
"""

from collections import Counter
from collections.abc import Mapping

from nasx.data.dataset import Problem
from nasx.data.images import Header
from nasx.data.labels import Frame, RawBox, RawDataset, RawImage
from nasx.data.stated_sizes import fits, is_size

_AGREEMENT = 0.8  # the share of the images that tell, which settles it for the others
_TURNED = "labelled without its EXIF rotation, so the boxes were turned with the image"
_KEPT = "the stated size ignores the EXIF rotation but the boxes do not, so they are kept"
_UNKNOWN = (
    "the image has an EXIF rotation, and the boxes may have been drawn before or after it. If "
    "after, state the upright image's size in the labels; if before, remove the EXIF rotation"
)


def make_upright(dataset: RawDataset, headers: Mapping[str, Header | str]) -> None:
    """Bring the boxes of rotated images upright, and leave out images that remain in doubt."""
    rotated = [
        (split, image, header)
        for split in dataset.splits.values()
        for image in split.images
        if isinstance(header := headers[image.path], Header) and header.turn > 1 and image.boxes
    ]
    # Fractions fit either way.
    if dataset.fractions or not rotated:
        return
    proofs = [_proof(image, header) for _, image, header in rotated]
    states_stored = [_states_stored_size(image, header) for _, image, header in rotated]
    of_all = _verdict(Counter(proofs), "upright")
    peers = Counter(proof for proof, states in zip(proofs, states_stored, strict=True) if states)
    of_peers = _verdict(peers, dataset.frame)
    doubtful = set()
    for (split, image, header), proof, states in zip(rotated, proofs, states_stored, strict=True):
        frame = proof or (of_peers if states else of_all)
        # A tool that shows images upright may have scaled its boxes to the stored size.
        if frame is None or (frame, dataset.frame) == ("stored", "upright"):
            split.bad_images.append(Problem("left out", _UNKNOWN, image.path))
            doubtful.add(id(image))
        elif frame == "stored":
            image.boxes = [_turned(box, header) for box in image.boxes]
            dataset.warnings.append(Problem("repaired", _TURNED, image.source, value=image.path))
        elif states:
            dataset.warnings.append(Problem("repaired", _KEPT, image.source, value=image.path))
        if states:
            image.declared_wh = header.width, header.height
    for split in dataset.splits.values():
        split.images = [image for image in split.images if id(image) not in doubtful]


def _swaps_sides(header: Header) -> bool:
    return header.turn >= 5 and not is_size((header.height, header.width), *header[:2])


def _states_stored_size(image: RawImage, header: Header) -> bool:
    return _swaps_sides(header) and is_size(image.declared_wh, header.height, header.width)


def _proof(image: RawImage, header: Header) -> Frame | None:
    """What this image's own labels show. Only a tool that applied the rotation knows its size."""
    if not _swaps_sides(header):
        return None
    if is_size(image.declared_wh, header.width, header.height):
        return "upright"
    upright = fits(image.boxes, header.width, header.height)
    if upright == fits(image.boxes, header.height, header.width):
        return None
    return "upright" if upright else "stored"


def _verdict(proofs: Counter[Frame | None], default: Frame | None) -> Frame | None:
    """The frame that the proofs agree on, or the default if there are none."""
    del proofs[None]
    if not proofs:
        return default
    frame, count = proofs.most_common(1)[0]
    return frame if count >= _AGREEMENT * proofs.total() else None


def _turned(box: RawBox, header: Header) -> RawBox:
    x0, y0, x1, y1 = (box.y0, box.x0, box.y1, box.x1) if header.turn >= 5 else box[:4]
    if header.turn in (2, 3, 6, 7):
        x0, x1 = header.width - x1, header.width - x0
    if header.turn in (3, 4, 7, 8):
        y0, y1 = header.height - y1, header.height - y0
    return box._replace(x0=x0, y0=y0, x1=x1, y1=y1)
