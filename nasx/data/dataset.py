"""The one dataset type. Boxes are in pixels of the upright image, counted from 0."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from nasx.common.errors import NasxError, suggest
from nasx.common.files import digest
from nasx.data.pixel_range import FULL_RANGE, PixelRange

SPLITS = ("train", "val", "test")
COCO_CAP = 100
FEW_NEAR_COPIES = 3  # A split with more is also scored without them.
BOX = np.dtype(
    [
        ("image", np.int32),  # index into the split's images, ascending
        ("label", np.int32),  # index into the dataset's classes
        ("xyxy", np.float64, 4),
        ("area", np.float64),  # COCO's mask area where it is given
        ("crowd", np.bool_),
        ("difficult", np.bool_),
    ]
)
LOOK_VALUES = 27
TRAITS = np.dtype(
    [
        ("deep", np.bool_),  # It has 16 bits a pixel.
        ("content", np.uint64),  # a digest of its pixels
        ("look", np.uint8, LOOK_VALUES),  # See `appearance.looks`.
        ("family", np.int32),  # shared by equal images, and by those made from one original
        ("scene", np.int32),  # shared by a family, and by images that are nearly the same
        ("near_copy", np.bool_),  # It is nearly the same as an image in an earlier split.
        # These two concern a model from another trainer, which trained on the copies too.
        ("copied", np.bool_),  # The user's training split has a copy of it.
        ("near_copied", np.bool_),  # It is a near copy, if those copies count as training images.
    ]
)
Boxes = NDArray[np.void]
ImageId = int | str


@dataclass(frozen=True)
class Problem:
    """Something wrong with one file or box, and what nasx did about it."""

    action: Literal["repaired", "left out", "warning"]
    cause: str
    file: str
    line: int | None = None
    value: str = ""

    def __str__(self) -> str:
        line = f", line {self.line}" if self.line else ""
        return f"{self.file}{line}: {self.cause}" + (f" ({self.value})" if self.value else "")


@dataclass(frozen=True)
class Tally:
    """Some of the files under a dataset's folder, and what became of them."""

    kind: Literal["image", "label file"]
    fate: str  # "used", or the reason why not
    count: int
    example: str


@dataclass(frozen=True)
class Split:
    """Images with their boxes."""

    paths: list[str]
    image_ids: list[ImageId]  # the user's own, for results files
    category_ids: list[ImageId]  # likewise, one per class
    sizes_wh: NDArray[np.int64]
    boxes: Boxes
    traits: NDArray[np.void] = field(default_factory=lambda: np.zeros(0, TRAITS))  # by image
    pixel_range: PixelRange | None = None  # None where no image has 16 bits

    def __post_init__(self) -> None:
        if not len(self.traits):
            object.__setattr__(self, "traits", np.zeros(len(self), TRAITS))

    def __len__(self) -> int:
        return len(self.paths)

    def boxes_of(self, image: int) -> Boxes:
        start, end = np.searchsorted(self.boxes["image"], [image, image + 1])
        return self.boxes[start:end]

    def subset(self, keep: NDArray[np.bool_]) -> Self:
        boxes = self.boxes[keep[self.boxes["image"]]]
        boxes["image"] = (np.cumsum(keep) - 1)[boxes["image"]]
        kept = np.flatnonzero(keep).tolist()
        return replace(
            self,
            paths=[self.paths[i] for i in kept],
            image_ids=[self.image_ids[i] for i in kept],
            sizes_wh=self.sizes_wh[keep],
            traits=self.traits[keep],
            boxes=boxes,
        )

    def joined(self, other: "Split") -> Self:
        boxes = other.boxes.copy()
        boxes["image"] += len(self)
        return replace(
            self,
            paths=self.paths + other.paths,
            image_ids=self.image_ids + other.image_ids,
            sizes_wh=np.concatenate([self.sizes_wh, other.sizes_wh]),
            boxes=np.concatenate([self.boxes, boxes]),
            traits=np.concatenate([self.traits, other.traits]),
        )

    @property
    def labelled(self) -> NDArray[np.bool_]:
        """For each image, whether it has a box."""
        return np.bincount(self.boxes["image"], minlength=len(self)) > 0

    @property
    def near_copies(self) -> int:
        """How many of its images are nearly the same as one in an earlier split."""
        return int(self.traits["near_copy"].sum())

    @property
    def distinct(self) -> NDArray[np.bool_] | None:
        """Marks the images that are not near copies, if the split is to be scored on them too.

        None if the near copies are few, or if the other images have no boxes.
        """
        distinct = ~self.traits["near_copy"]
        if self.near_copies <= FEW_NEAR_COPIES or not self.labelled[distinct].any():
            return None
        return distinct

    @property
    def most_objects(self) -> int:
        return int(np.bincount(self.boxes["image"], minlength=1).max())

    @property
    def detection_cap(self) -> int:
        """COCO's 100 an image, or half again as many as the fullest image has objects."""
        most = self.most_objects
        return COCO_CAP if most <= COCO_CAP else -(-most * 3 // 200) * 100


@dataclass(frozen=True)
class Dataset:
    """A checked dataset, whatever its format."""

    path: str
    format: str
    classes: list[str]
    splits: dict[str, Split]
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # decisions taken for the user
    val_is_drawn: bool = False  # nasx set the validation images aside itself.
    root: str = ""  # the folder that holds its files, which for an archive is in the cache
    account: list[Tally] = field(default_factory=list)

    def split(self, name: str) -> Split:
        """A split by name; "all" joins them."""
        if name == "all":
            whole, *others = self.splits.values()
            for other in others:
                whole = whole.joined(other)
            return whole
        found = self.splits.get({"valid": "val", "validation": "val"}.get(name, name))
        if found is None:
            raise NasxError(f"{self.path} has no '{name}' split. {suggest(name, self.splits)}")
        return found

    @property
    def aspect(self) -> float:
        """The usual width over height."""
        sizes = next(iter(self.splits.values())).sizes_wh
        return float(np.quantile(sizes[:, 0] / sizes[:, 1], 0.5, method="higher"))

    @property
    def fingerprint(self) -> str:
        """Changes with what training and validation see, but not when the folder moves."""
        parts: list[object] = [self.classes]
        for split in (self.splits[name] for name in ("train", "val") if name in self.splits):
            parts += [split.image_ids, split.sizes_wh.tobytes(), split.boxes.tobytes()]
        if self.pixel_range not in (None, FULL_RANGE):
            parts.append(self.pixel_range)
        return digest(*parts)

    @property
    def contents(self) -> str:
        """Changes with the pixels of the train and val images, which the fingerprint leaves out."""
        splits = [self.splits[name] for name in ("train", "val") if name in self.splits]
        return digest(*(split.traits["content"].tobytes() for split in splits))

    @property
    def test_digest(self) -> str | None:
        """Changes with the images or the labels of the test split."""
        test = self.splits.get("test")
        return digest(test.traits["content"].tobytes(), test.boxes.tobytes()) if test else None

    @property
    def pixel_range(self) -> PixelRange | None:
        """The range of its 16-bit images, which all splits share."""
        return next(iter(self.splits.values())).pixel_range

    @property
    def near_copies(self) -> dict[str, int]:
        """For each split that is scored, how many images are nearly those of an earlier split."""
        return {name: split.near_copies for name, split in self.splits.items() if name != "train"}
