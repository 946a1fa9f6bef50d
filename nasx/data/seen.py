"""The images that a model trained on, known by their content, so that it is not scored on them."""

import base64
import io
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from nasx.common.errors import NasxError
from nasx.common.progress import count
from nasx.data.appearance import look_alikes
from nasx.data.copies import COPY_REACH
from nasx.data.dataset import LOOK_VALUES, Dataset, Split
from nasx.data.holdout import MOST_OVER, wanted_size, whole_scenes
from nasx.data.splitting import with_near_copies_found_again

_RECORD = np.dtype([("content", "<u8"), ("look", np.uint8, LOOK_VALUES)])
_UNRECORDED = np.dtype([("is_partial", np.bool_), ("apart_from", "U64")])
_CROWD = 9  # An image with all its mirrors and turns makes eight, so more are other images.


@dataclass(frozen=True)
class SeenImages:
    """Digests of images. They hold no names, and no picture can be rebuilt from them."""

    records: NDArray[np.void]
    # It also trained on images of which there is no record, as a model from another trainer did.
    is_partial: bool = False
    # The fingerprint of a dataset whose scored images are known not to be among those.
    apart_from: str | None = None

    @classmethod
    def none(cls, *, is_partial: bool = False, apart_from: str | None = None) -> Self:
        """A record of no image."""
        return cls(np.zeros(0, _RECORD), is_partial, apart_from)

    @classmethod
    def of(cls, split: Split) -> Self:
        records = np.zeros(len(split), _RECORD)
        records["content"] = split.traits["content"]
        records["look"] = split.traits["look"]
        return cls(np.unique(records))

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                records = np.load(file).astype(_RECORD)
                # Format 3 has only the first array.
                is_partial, apart_from = np.load(file).item() if file.peek(1) else (False, "")
            return cls(records, is_partial, apart_from or None)
        except (EOFError, TypeError, ValueError) as error:
            raise NasxError(f"{path} is damaged: {error}") from error

    @classmethod
    def from_text(cls, contents: str, looks: str | None) -> Self:
        """From the texts of `as_text`. Files of release 0.3 have no looks."""
        digests = np.frombuffer(base64.b64decode(contents), "<u8")
        records = np.zeros(len(digests), _RECORD)
        records["content"] = digests
        if looks:
            values = np.frombuffer(base64.b64decode(looks), np.uint8)
            records["look"] = values.reshape(-1, LOOK_VALUES)
        return cls(records)

    def as_file(self) -> bytes:
        file = io.BytesIO()
        np.save(file, self.records)
        np.save(file, np.array((self.is_partial, self.apart_from or ""), _UNRECORDED))
        return file.getvalue()

    def as_text(self, field: Literal["content", "look"]) -> str:
        """For an exported file's metadata."""
        return base64.b64encode(self.records[field].tobytes()).decode()

    def joined(self, other: "SeenImages") -> Self:
        records = np.unique(np.concatenate([self.records, other.records]))
        partial = [each for each in (self, other) if each.is_partial]
        # A dataset is new to the two together only if it is new to each.
        datasets = {each.apart_from for each in partial}
        apart_from = datasets.pop() if len(datasets) == 1 else None
        return type(self)(records, is_partial=bool(partial), apart_from=apart_from)

    def vouched_for(self, dataset: Dataset, unseen: bool) -> Self:
        """If `unseen`, record the user's word that the model trained on no image of `dataset`."""
        return replace(self, apart_from=dataset.fingerprint) if unseen and self.is_partial else self

    def may_know(self, dataset: Dataset) -> bool:
        """Whether the model may have trained on images of `dataset` that are not in the record.

        `dataset` must be as it was loaded, with no image left out yet.
        """
        return self.is_partial and self.apart_from != dataset.fingerprint

    def among(self, images: Split) -> NDArray[np.bool_]:
        """For each of `images`, whether it is one of these, or of the same family as one."""
        if not len(self.records):
            return np.zeros(len(images), bool)
        found = np.isin(images.traits["content"], self.records["content"])
        # An image whose old pixels are gone may have been resized or saved again.
        gone = np.flatnonzero(~np.isin(self.records["content"], images.traits["content"]))
        if len(gone):
            distances, nearest = look_alikes(
                images.traits["look"], self.records["look"], _CROWD, 3 * COPY_REACH
            )
            looks_the_same = (distances[:, 0] <= COPY_REACH) & np.isin(nearest[:, 0], gone)
            # Among many look-alikes, as from a fixed camera, a look proves nothing.
            stands_out = np.isinf(distances[:, -1])
            found |= looks_the_same & stands_out & images.labelled
        families = images.traits["family"]
        return np.isin(families, families[found])


def check_split_is_given(
    dataset: Dataset, seen: SeenImages, model: str, split: str = "val"
) -> None:
    """Refuse a split of nasx's own drawing, if the model may have trained on its images."""
    if dataset.val_is_drawn and split != "test" and seen.may_know(dataset):
        raise NasxError(
            f"{dataset.path} has no validation split, and nasx has no record of the images that "
            f"{model} trained on, so a score could be far too high. Give the split that it was "
            "trained with, as folders named train and val, or as the keys train and val of a "
            "data.yaml. If it has trained on none of these images, add --unseen."
        )


def without_seen(dataset: Dataset, seen: SeenImages, model: str) -> Dataset:
    """The dataset with no image in val or test that `model` trained on. A split may end empty.

    A validation split that nasx drew is drawn again, from the images that the model has not seen.
    """
    is_seen = seen.among(dataset.split("all"))
    ends = np.cumsum([len(split) for split in dataset.splits.values()])
    known = dict(zip(dataset.splits, np.split(is_seen, ends[:-1]), strict=True))
    splits, notes = dict(dataset.splits), list(dataset.notes)
    for name in ("val", "test"):
        # A split without labels is never scored, so it may keep its images.
        if name not in splits or not len(splits[name].boxes):
            continue
        if name == "val" and dataset.val_is_drawn:
            if known["val"].any():
                images = splits["train"].joined(splits["val"])
                held = _unseen_val(images, np.append(known["train"], known["val"]))
                splits |= {"train": images.subset(~held), "val": images.subset(held)}
                notes.append(
                    f"Because {model} trained on some of the images that were set aside, the "
                    f"validation split is instead {count(held.sum(), 'image')} new to it."
                )
            continue
        left_out = known[name]
        if seen.may_know(dataset):
            traits = splits[name].traits.copy()
            traits["near_copy"] |= traits["near_copied"]
            splits[name] = replace(splits[name], traits=traits)
            left_out = left_out | traits["copied"]
        if left_out.any():
            splits[name] = splits[name].subset(~left_out)
            notes.append(
                f"Left out of the {name} split, because {model} trained on them or on their "
                f"copies: {count(left_out.sum(), 'image')}."
            )
    changed = replace(dataset, splits=splits, notes=notes)
    redrawn = dataset.val_is_drawn and splits["val"] is not dataset.splits["val"]
    return with_near_copies_found_again(changed) if redrawn else changed


def _unseen_val(images: Split, seen: NDArray[np.bool_]) -> NDArray[np.bool_]:
    scenes = images.traits["scene"]
    unseen = ~np.isin(scenes, scenes[seen])
    if not unseen.any():
        unseen = ~seen
    wanted = wanted_size(len(images))
    if unseen.sum() <= MOST_OVER * wanted:
        return unseen
    chosen = whole_scenes(images.subset(unseen), wanted)
    places = np.flatnonzero(unseen)
    return np.isin(np.arange(len(images)), places[chosen] if chosen.any() else places[-wanted:])


def for_training_after(dataset: Dataset, seen: SeenImages, model: str) -> Dataset:
    """As `without_seen`, for a training or a search, which cannot do without validation boxes."""
    dataset = without_seen(dataset, seen, model)
    if not len(dataset.split("val").boxes):
        raise NasxError(
            f"No score would be honest, because {model} trained on every labelled image that could "
            "validate here. Give the dataset a validation split of images that it has not seen."
        )
    return dataset
