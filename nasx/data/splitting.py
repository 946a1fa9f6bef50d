"""Keeping validation apart from training."""

import os
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from nasx.common.errors import NasxError
from nasx.common.files import digest
from nasx.common.progress import Progress, count
from nasx.data.checking import stop_if_many
from nasx.data.dataset import SPLITS, Dataset, Problem, Split
from nasx.data.similar import compare, thumbnails

VAL_SHARE = 0.2
MAX_VAL_IMAGES = 5000


def separate(dataset: Dataset, progress: Progress) -> Dataset:
    """Drop what does not decode, list leaks between splits, and make a missing val split."""
    problems, notes = list(dataset.problems), list(dataset.notes)
    splits = _without_shared_files(dataset.splits, notes)
    thumbs = []
    for name, split in splits.items():
        found, damaged = thumbnails(split.paths, progress)
        bad = [Problem("left out", cause, split.paths[i]) for i, cause in sorted(damaged.items())]
        stop_if_many(bad, len(split), f"images in the {name} split")
        problems += bad
        keep = ~np.isin(np.arange(len(split)), list(damaged))
        splits[name] = split.subset(keep)
        thumbs.append(found[keep])

    paths = [path for split in splits.values() for path in split.paths]
    ranks = np.repeat([SPLITS.index(name) for name in splits], list(map(len, splits.values())))
    everything = np.concatenate(thumbs)
    likeness = compare(everything, ranks)
    if (dark := everything.max(1) < 16).mean() > 0.5:
        notes.append(
            f"{count(int(dark.sum()), 'image')} are almost black. If they are 16-bit files that "
            "use only part of the range, stretch them to 8 bits as your pipeline will."
        )
    for image, twin in sorted(likeness.twins.items()):
        later, earlier = SPLITS[ranks[image]], SPLITS[ranks[twin]]
        cause = f"a {later} image is the same as a {earlier} image, or nearly, which flatters AP"
        problems.append(Problem("warning", cause, paths[image], value=paths[twin]))

    if "train" in splits and "val" not in splits:
        train = splits["train"]
        held = _hold_out(train, likeness.groups[: len(train)], notes)
        splits |= {"train": train.subset(~held), "val": train.subset(held)}
    ordered = {name: splits[name] for name in SPLITS if name in splits}
    return replace(dataset, splits=ordered, problems=problems, notes=notes)


def _without_shared_files(given: dict[str, Split], notes: list[str]) -> dict[str, Split]:
    splits = dict(given)
    if "train" not in splits or "val" not in splits:
        return splits
    in_val = set(map(_file, splits["val"].paths))
    shared = np.array([_file(path) in in_val for path in splits["train"].paths])
    if shared.all():
        del splits["val"]
        notes.append("The validation split lists the training images, so it is not used.")
    elif shared.any():
        splits["train"] = splits["train"].subset(~shared)
        notes.append(
            f"{count(shared.sum(), 'image')} listed in both train and val: used for val only."
        )
    return splits


def _file(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _hold_out(split: Split, alike: NDArray[np.int32], notes: list[str]) -> NDArray[np.bool_]:
    """Whole groups, in an order that their names fix, so that every command gets the same split."""
    wanted = min(max(round(VAL_SHARE * len(split)), 1), MAX_VAL_IMAGES)
    labelled = np.bincount(split.boxes["image"], minlength=len(split)) > 0
    _, firsts, groups = np.unique(alike, return_index=True, return_inverse=True)
    sizes, useful = np.bincount(groups), np.bincount(groups, labelled) > 0
    order = sorted(range(len(sizes)), key=lambda group: digest(split.image_ids[firsts[group]]))
    chosen: list[int] = []
    taken, useful_left = 0, int(useful.sum())
    for group in order:
        # Both sides need objects: val starts with a group that has some, and train keeps one.
        allowed = useful_left > 1 if useful[group] else bool(chosen)
        if taken < wanted and taken + sizes[group] <= 2.5 * wanted and allowed:
            chosen.append(group)
            taken += sizes[group]
            useful_left -= useful[group]
    held = np.isin(groups, chosen)
    how = "at random with a fixed seed, keeping images that are nearly the same together"
    if taken < wanted / 2:
        held = np.arange(len(split)) >= len(split) - wanted
        how = (
            "from the end, because the images are too alike to be kept apart. AP will be "
            "flattering; a validation split from other scenes would be better"
        )
    if not (labelled[held].any() and labelled[~held].any()):
        raise NasxError(
            f"{count(int(labelled.sum()), 'image')} with boxes are too few to both train and "
            "validate on. Add labelled images, or a validation split."
        )
    notes.append(
        f"There is no validation split, so {held.sum():,} of the {len(split):,} training images "
        f"were set aside {how}."
    )
    return held
