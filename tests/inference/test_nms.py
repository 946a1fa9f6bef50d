import numpy as np
import pytest
import torch
from torchvision.ops import batched_nms

from nasx.inference.nms import thinned
from nasx.metrics.detections import DETECTION


@pytest.mark.parametrize("by_class", [True, False])
@pytest.mark.parametrize("iou", [0.45, 0.5, 0.65, 1.0])
def test_nms_keeps_what_torchvisions_does(iou, by_class):
    rng = np.random.default_rng(0)
    found = np.zeros(600, DETECTION)
    found["image"], found["label"] = rng.integers(3, size=(2, 600))
    # On a grid, IoUs fall exactly on the limit, and some boxes have no area.
    corner, size = rng.integers(6, size=(2, 600, 2))
    found["xyxy"], found["score"] = np.hstack([corner, corner + size]), rng.random(600).round(1)
    groups = found["image"] * 3 + found["label"] * by_class
    kept = batched_nms(*map(torch.tensor, (found["xyxy"], found["score"], groups)), iou)
    assert np.array_equal(thinned(found, iou, by_class=by_class), found[np.sort(kept.numpy())])
