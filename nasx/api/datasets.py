"""Checking a dataset."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nasx.common.outputs import writable_name
from nasx.common.progress import SILENT, Progress
from nasx.data.dataset import Dataset
from nasx.data.loading import load_dataset
from nasx.data.summary import caveats, too_small_share

REPORTS = Path("reports")
USUAL_SIZES = (160, 320, 640)


@dataclass(frozen=True)
class DataReport:
    """What `check_data` found."""

    dataset: Dataset
    class_counts: dict[str, list[int]]  # per split, in the order of the classes
    box_sizes: dict[str, int]  # COCO's small, medium and large
    too_small: dict[str, float]  # share of the boxes, per image size
    caveats: list[str]
    picture: Path


def check_data(
    path: str | Path,
    *,
    image_sizes: Iterable[int | str] = USUAL_SIZES,
    picture: Path | None = None,
    progress: Progress = SILENT,
) -> DataReport:
    """Read a dataset as `search` and `train` do, and draw some samples with their boxes."""
    from nasx.report.fonts import note_numbered_classes
    from nasx.report.pictures import save_samples

    dataset, sizes = load_dataset(path, progress), list(image_sizes)
    too_small = {str(size): too_small_share(dataset, size) for size in sizes}
    name = Path(dataset.path).stem if dataset.path.endswith(".zip") else Path(dataset.root).name
    picture = picture or writable_name(REPORTS / "datasets", name, ".jpg")
    save_samples(picture, dataset)
    note_numbered_classes(dataset.classes, progress)
    areas = np.bincount(
        np.digitize(dataset.split("all").boxes["area"], [32**2, 96**2]), minlength=3
    )
    return DataReport(
        dataset,
        {
            name: np.bincount(split.boxes["label"], minlength=len(dataset.classes)).tolist()
            for name, split in dataset.splits.items()
        },
        dict(zip(("small", "medium", "large"), areas.tolist(), strict=True)),
        too_small,
        caveats(dataset, sizes),
        picture,
    )
