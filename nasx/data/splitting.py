"""Keeping the images that are scored apart from those that are trained on."""

from dataclasses import replace

import numpy as np

from nasx.common.errors import NasxError
from nasx.common.progress import SILENT, Progress, count
from nasx.data.appearance import Thumbnails, examine
from nasx.data.checking import stop_if_many
from nasx.data.copies import copies_in, families
from nasx.data.dataset import SPLITS, Dataset, Problem
from nasx.data.holdout import last_images, wanted_size, whole_scenes
from nasx.data.images import range_of
from nasx.data.pixel_range import FULL_RANGE
from nasx.data.similar import Likeness, compare, connected

_NEAR_COPY = "a {} image is nearly the same as a {} image, so AP may be slightly too high"


def separate(dataset: Dataset, progress: Progress) -> Dataset:
    """Drop what does not decode, keep copies out of training, and draw a missing val split."""
    dataset, thumbnails = _examined(_with_pixel_range(dataset), progress)
    dataset = _with_trait(dataset, "family", families(dataset.split("all")))
    if "train" in dataset.splits:
        dataset = _with_copied_marked(dataset)
        for name in ("val", "test"):
            dataset = _without_copies(dataset, name)
        dataset = _with_near_copied_marked(dataset, thumbnails)
        if "val" not in dataset.splits:
            likeness = _compared(dataset, thumbnails, _split_numbers(dataset))
            scenes = connected(likeness.groups, dataset.split("all").traits["family"])
            dataset = _with_drawn_val(_with_trait(dataset, "scene", scenes))
            if not _scenes_span_splits(dataset):
                return dataset
    return _with_near_copies(dataset, _compared(dataset, thumbnails, _split_numbers(dataset)))


def with_near_copies_found_again(dataset: Dataset) -> Dataset:
    """For a dataset whose images have changed splits since it was separated."""
    causes = {_NEAR_COPY.format(later, earlier) for later in SPLITS for earlier in SPLITS}
    problems = [problem for problem in dataset.problems if problem.cause not in causes]
    images = dataset.split("all")
    dataset = _with_trait(
        replace(dataset, problems=problems), "near_copy", np.zeros(len(images), bool)
    )
    if not _scenes_span_splits(dataset):
        return dataset
    _, thumbnails, _ = examine(images, SILENT)
    likeness = compare(thumbnails, images.traits["look"], _split_numbers(dataset))
    return _with_near_copies(dataset, likeness)


def _with_pixel_range(dataset: Dataset) -> Dataset:
    """Fit the range to the first split with 16-bit images, which is train wherever it has any."""
    for split in dataset.splits.values():
        pixel_range = range_of(split.subset(split.traits["deep"]).paths)
        if pixel_range:
            break
    else:
        return dataset
    splits = {
        name: replace(split, pixel_range=pixel_range) for name, split in dataset.splits.items()
    }
    notes = list(dataset.notes)
    if pixel_range != FULL_RANGE:
        notes.append(
            f"The 16-bit images use the counts from {pixel_range.low:,} to {pixel_range.high:,}, "
            "which are read as black to white. Models and exported files store this range."
        )
    return replace(dataset, splits=splits, notes=notes)


def _examined(dataset: Dataset, progress: Progress) -> tuple[Dataset, dict[str, Thumbnails]]:
    """The dataset without its damaged images, and every image's thumbnail by its path."""
    splits, problems = {}, list(dataset.problems)
    by_path: dict[str, Thumbnails] = {}
    for name, given in dataset.splits.items():
        split, thumbnails, damaged = examine(given, progress)
        bad = [Problem("left out", cause, split.paths[i]) for i, cause in sorted(damaged.items())]
        stop_if_many(bad, len(split), f"images in the {name} split")
        problems += bad
        splits[name] = split.subset(~np.isin(np.arange(len(split)), list(damaged)))
        by_path.update(zip(split.paths, thumbnails, strict=True))
    return replace(dataset, splits=splits, problems=problems), by_path


def _with_trait(dataset: Dataset, trait: str, values: np.ndarray) -> Dataset:
    """`values` has an entry for each image of the splits in turn."""
    splits = {}
    start = 0
    for name, split in dataset.splits.items():
        traits = split.traits.copy()
        traits[trait] = values[start : start + len(split)]
        splits[name] = replace(split, traits=traits)
        start += len(split)
    return replace(dataset, splits=splits)


def _with_copied_marked(dataset: Dataset) -> Dataset:
    """Mark the val and test images that have a copy in train, before those copies leave it."""
    train = dataset.splits["train"]
    marks = [
        np.zeros(len(split), bool) if split is train else copies_in(split, train)
        for split in dataset.splits.values()
    ]
    return _with_trait(dataset, "copied", np.concatenate(marks))


def _with_near_copied_marked(dataset: Dataset, thumbnails: dict[str, Thumbnails]) -> Dataset:
    """Mark the images that are nearly the same as a copy that has left train.

    The copy is gone, so its original in val or test is compared as a training image.
    """
    images = dataset.split("all")
    if not images.traits["copied"].any():
        return dataset
    numbers = np.where(images.traits["copied"], SPLITS.index("train"), _split_numbers(dataset))
    twins = _compared(dataset, thumbnails, numbers).twins
    return _with_trait(dataset, "near_copied", np.isin(np.arange(len(images)), list(twins)))


def _without_copies(dataset: Dataset, name: str) -> Dataset:
    """Take the copies of this split's images out of train.

    Where that would leave nothing to train on, they leave this split instead.
    """
    if name not in dataset.splits:
        return dataset
    splits = dict(dataset.splits)
    train, scored = splits["train"], splits[name]
    copies = copies_in(train, scored)
    if not copies.any():
        return dataset
    problems = list(dataset.problems)
    if train.labelled[~copies].any():
        splits["train"] = train.subset(~copies)
        cause = f"a train image is a copy, mirror or other version of a {name} image"
        problems += [Problem("left out", cause, path) for path in train.subset(copies).paths]
        note = f"Left out of training, as copies of {name} images: {count(copies.sum(), 'image')}."
    else:
        splits[name] = scored.subset(~copies_in(scored, train))
        note = f"The {name} split holds all the training images, so only its others are scored."
        if not len(splits[name].boxes):
            del splits[name]
            note = f"The {name} split lists the training images or copies, so it is not used."
    return replace(dataset, splits=splits, problems=problems, notes=[*dataset.notes, note])


def _with_drawn_val(dataset: Dataset) -> Dataset:
    images = dataset.splits["train"]
    wanted = wanted_size(len(images))
    held = whole_scenes(images, wanted)
    how = "at random with a fixed seed, keeping images that are nearly the same together"
    if held.sum() < wanted / 2:
        held = last_images(images, wanted)
        how = (
            "from the end, because the images are too alike to be kept apart. A validation split "
            "from other scenes would be better"
        )
    train, val = images.subset(~held), images.subset(held)
    if len(train) and len(val):
        train = train.subset(~copies_in(train, val))
    if not (len(train.boxes) and len(val.boxes)):
        raise NasxError(
            f"{dataset.path} has too few different images with boxes to both train and validate "
            f"on: {images.labelled.sum():,}, counting copies. Add labelled images."
        )
    note = (
        f"There is no validation split, so {len(val):,} of the {len(images):,} training images "
        f"were set aside {how}."
    )
    splits = dataset.splits | {"train": train, "val": val}
    ordered = {name: splits[name] for name in SPLITS if name in splits}
    return replace(dataset, splits=ordered, notes=[*dataset.notes, note], val_is_drawn=True)


def _scenes_span_splits(dataset: Dataset) -> bool:
    """If none does, no image is like one in another split, and they need not be compared again."""
    each = [np.unique(split.traits["scene"]) for split in dataset.splits.values()]
    return sum(map(len, each)) > len(np.unique(np.concatenate(each)))


def _compared(
    dataset: Dataset, thumbnails: dict[str, Thumbnails], split_numbers: np.ndarray
) -> Likeness:
    images = dataset.split("all")
    stacked = np.stack([thumbnails[path] for path in images.paths])
    return compare(stacked, images.traits["look"], split_numbers)


def _split_numbers(dataset: Dataset) -> np.ndarray:
    sizes = [len(split) for split in dataset.splits.values()]
    return np.repeat([SPLITS.index(name) for name in dataset.splits], sizes)


def _with_near_copies(dataset: Dataset, likeness: Likeness) -> Dataset:
    paths, numbers = dataset.split("all").paths, _split_numbers(dataset)
    problems = list(dataset.problems)
    for image, twin in sorted(likeness.twins.items()):
        later, earlier = SPLITS[numbers[image]], SPLITS[numbers[twin]]
        cause = _NEAR_COPY.format(later, earlier)
        problems.append(Problem("warning", cause, paths[image], value=paths[twin]))
    near_copies = np.isin(np.arange(len(paths)), list(likeness.twins))
    return replace(_with_trait(dataset, "near_copy", near_copies), problems=problems)
