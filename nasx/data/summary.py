"""What a user should know about a dataset before training on it."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from nasx.data.dataset import COCO_CAP, Dataset, Problem
from nasx.data.letterbox import Letterbox
from nasx.spec.model import ModelSpec

SMALLEST_PX = 4  # half of the finest stride; objects thinner than this are rarely learnt


def too_small_share(dataset: Dataset, image_size: int | str) -> float:
    split = next(iter(dataset.splits.values()))
    input_wh = ModelSpec.parse({"image_size": image_size}, "").shaped(dataset.aspect).input_wh
    boxes = Letterbox.fit(split.sizes_wh, input_wh).to_input(
        split.boxes["image"], split.boxes["xyxy"]
    )
    return float(np.sum((boxes[:, 2:] - boxes[:, :2]).min(1) < SMALLEST_PX) / max(len(boxes), 1))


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
