"""What a user should know about a dataset before training on it."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from nasx.common.progress import Progress, count
from nasx.data.account import USED
from nasx.data.dataset import COCO_CAP, Dataset, Problem
from nasx.data.letterbox import Letterbox
from nasx.spec.model import ModelSpec

SMALLEST_PX = 4  # half of the finest stride; objects thinner than this are rarely learnt


def too_small_share(dataset: Dataset, image_size: int | str) -> float:
    """The share of the boxes that are too thin to learn, in an input of this size."""
    split = next(iter(dataset.splits.values()))
    input_wh = ModelSpec.parse({"image_size": image_size}, "").shaped(dataset.aspect).input_wh
    boxes = Letterbox.fit(split.sizes_wh, input_wh).to_input(
        split.boxes["image"], split.boxes["xyxy"]
    )
    return float(np.sum((boxes[:, 2:] - boxes[:, :2]).min(1) < SMALLEST_PX) / max(len(boxes), 1))


def usual_box_share(dataset: Dataset) -> float:
    """The median training box's shorter side, as a share of its image's longer side."""
    return float(np.median(_box_shares(dataset)))


def small_box_share(dataset: Dataset) -> float:
    """The lower quartile of the same shares. Each class weighs the same, as it does in AP."""
    labels = dataset.split("train").boxes["label"]
    weights = 1 / np.bincount(labels)[labels]
    return float(np.quantile(_box_shares(dataset), 0.25, weights=weights, method="inverted_cdf"))


def _box_shares(dataset: Dataset) -> NDArray[np.float64]:
    train = dataset.split("train")
    corners = train.boxes["xyxy"]
    shorter = (corners[:, 2:] - corners[:, :2]).min(1)
    return np.asarray(shorter / train.sizes_wh[train.boxes["image"]].max(1))


def problem_lines(problems: list[Problem], root: str, examples: int) -> list[str]:
    """Problems by kind, what was left out first, with some examples of each."""
    kinds = defaultdict(list)
    for problem in sorted(problems, key=lambda problem: problem.action):
        kinds[problem.action, problem.cause].append(problem)
    lines = []
    for (action, cause), found in kinds.items():
        lines.append(f"{action.capitalize()} ({len(found):,}): {cause}")
        for problem in found[:examples]:
            place = problem.file + (f", line {problem.line}" if problem.line else "")
            text = ": ".join(filter(None, [place if place != root else "", problem.value]))
            lines.append("  " + text.replace(f"{root}/", ""))
        if len(found) > examples:
            lines.append(f"  and {len(found) - examples:,} more")
    return lines


def caveats(dataset: Dataset, image_sizes: Iterable[int | str] = ()) -> list[str]:
    """Decisions taken for the user, and limits that the data sets on AP."""
    lines = list(dataset.notes)
    for name, split in dataset.splits.items():
        if name != "train" and split.most_objects > COCO_CAP:
            lines.append(
                f"A {name} image has {split.most_objects} objects, so AP counts up to "
                f"{split.detection_cap} detections an image instead of COCO's {COCO_CAP}."
            )
    shares = {size: too_small_share(dataset, size) for size in image_sizes}
    if small := [f"{share:.0%} at {size}" for size, share in shares.items() if share >= 0.01]:
        lines.append(
            f"Boxes too small to learn (under {SMALLEST_PX} px in the input), by image size: "
            f"{', '.join(small)}."
        )
    return lines


def describe_near_copies(near_copies: Mapping[str, int]) -> str | None:
    """A sentence on the near copies in the splits that are scored, if there are any."""
    clauses = [_near_copies_in(split, number) for split, number in near_copies.items() if number]
    return f"{', and '.join(clauses)}, so AP may be too high." if clauses else None


def _near_copies_in(split: str, number: int) -> str:
    nouns = {"val": "validation image", "valid": "validation image", "all": "image"}
    images = count(number, nouns.get(split, f"{split} image"))
    verb = "is" if number == 1 else "are"
    earlier = "training or validation" if split in ("test", "all") else "training"
    return f"{images} {verb} nearly the same as a {earlier} image"


def account_lines(dataset: Dataset) -> list[str]:
    """What became of each file under the dataset's folder."""
    lines = []
    for kind in ("image", "label file"):
        tallies = [tally for tally in dataset.account if tally.kind == kind]
        unused = [tally for tally in tallies if tally.fate != USED]
        total = sum(tally.count for tally in tallies)
        used = f"{total - sum(tally.count for tally in unused):,}" if unused else "all"
        lines.append(f"{count(total, kind)} found, {used} used")
        for tally in unused:
            example = tally.example.removeprefix(f"{dataset.root}/")
            lines += [f"  {tally.count:,} not: {tally.fate}", f"    such as {example}"]
    return lines


def announce(dataset: Dataset, image_sizes: Iterable[int | str], progress: Progress) -> None:
    """Say what is doubtful, before anything is trained or scored on it."""
    of_files = [problem for problem in dataset.problems if problem.file != dataset.path]
    of_whole = [problem for problem in dataset.problems if problem.file == dataset.path]
    reminder = (
        f"The data has warnings, as before. To see them: nasx data {shlex.quote(dataset.path)}"
    )
    if of_files:
        lines = problem_lines(of_files, dataset.root, examples=2)
        progress.note_once(dataset.path, ["\n".join(lines)], reminder)
    # These change what a result means, so every result comes with them.
    if of_whole:
        progress.note("\n".join(problem_lines(of_whole, dataset.path, examples=2)))
    for line in caveats(dataset, image_sizes):
        progress.note(line)
