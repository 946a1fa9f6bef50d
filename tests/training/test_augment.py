import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from nasx.data.letterbox import Letterbox
from nasx.spec.recipe import Augmentation
from nasx.training.augment import Objects, augment
from tests.support.scenes import scene


@given(st.integers(0, 10**6), st.sampled_from([(128, 96), (160, 160), (96, 128)]))
def test_augmented_boxes_still_cover_their_objects(seed, input_wh):
    scenes = [scene(seed + i) for i in range(3)]
    letterbox = Letterbox.fit(np.array([one.image.size for one in scenes]), input_wh)
    pixels = np.stack([letterbox.draw(i, np.asarray(one.image)) for i, one in enumerate(scenes)])
    rows = np.array([(i, *box) for i, one in enumerate(scenes) for box in one.boxes])
    objects = Objects(rows[:, 0], rows[:, 1], letterbox.to_input(rows[:, 0], rows[:, 2:]))
    settings = Augmentation(vertical_flip=0.5, scale=1.5, shift=0.2)
    images, moved = augment(
        torch.from_numpy(pixels), objects, settings, np.random.default_rng(seed)
    )
    assert len(moved.labels) and 0 <= images.min() <= images.max() <= 1
    for place, label, box in zip(*moved, strict=True):
        ys, xs = np.nonzero((images[place, 1 - label] - images[place, 2]).numpy() > 0.45)
        np.testing.assert_allclose([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], box, atol=1.1)
