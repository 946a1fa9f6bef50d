"""The sizes of a dataset's objects, from which a search takes its inputs."""

from dataclasses import replace

import numpy as np
import pytest

from nasx.data.loading import load_dataset
from nasx.data.summary import small_box_share, usual_box_share


def test_a_rare_class_of_small_objects_counts_as_much_as_a_common_one(shapes):
    dataset = load_dataset(shapes)
    train = dataset.split("train")
    boxes = train.boxes.copy()
    is_rare = np.arange(len(boxes)) == 0
    long_sides = train.sizes_wh[boxes["image"]].max(1)
    boxes["label"] = is_rare
    boxes["xyxy"] = np.outer(np.where(is_rare, 0.05, 0.4) * long_sides, [0, 0, 1, 1])
    dataset = replace(dataset, splits={"train": replace(train, boxes=boxes)})
    assert usual_box_share(dataset) == pytest.approx(0.4)
    assert small_box_share(dataset) == pytest.approx(0.05)
