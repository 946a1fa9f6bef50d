import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nasx.data.letterbox import Letterbox
from nasx.spec.recipe import Augmentation
from nasx.training.augmentation.batch import augment
from nasx.training.augmentation.colour import recolour
from nasx.training.objects import Objects
from tests.support.scenes import scene

CPU = torch.device("cpu")


@given(st.integers(0, 10**6), st.sampled_from([(128, 96), (160, 160), (96, 128)]))
def test_augmented_boxes_still_cover_their_objects(seed, input_wh):
    scenes = [scene(seed + i) for i in range(3)]
    letterbox = Letterbox.fit(np.array([one.image.size for one in scenes]), input_wh)
    pixels = np.stack([letterbox.draw(i, np.asarray(one.image)) for i, one in enumerate(scenes)])
    rows = np.array([(i, *box) for i, one in enumerate(scenes) for box in one.boxes])
    objects = Objects(rows[:, 0], rows[:, 1], letterbox.to_input(rows[:, 0], rows[:, 2:]))
    settings = Augmentation(vertical_flip=0.5, scale=1.5, shift=0.2)
    images, moved = augment(
        torch.from_numpy(pixels), objects, settings, np.random.default_rng(seed), CPU
    )
    assert len(moved.labels) and 0 <= images.min() <= images.max() <= 1
    for place, label, box in zip(*moved, strict=True):
        ys, xs = np.nonzero((images[place, 1 - label] - images[place, 2]).numpy() > 0.45)
        np.testing.assert_allclose([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], box, atol=1.1)


@pytest.mark.parametrize(
    "changes",
    [
        {"mosaic": 0.7},
        {"mixup": 0.7},
        {"cutmix": 0.7},
        {"rotation": 30, "shear": 10, "aspect": 0.3},
        {"gamma": (0.8, 1.2), "contrast": 0.1, "hue": 0.02, "jpeg_quality": 90},
    ],
)
def test_every_box_has_its_object_and_nearly_every_object_its_box(changes):
    scenes = [scene(i) for i in range(24)]
    pixels = torch.from_numpy(np.stack([np.asarray(one.image) for one in scenes]))
    rows = np.array([(i, *box) for i, one in enumerate(scenes) for box in one.boxes])
    objects = Objects(rows[:, 0], rows[:, 1], rows[:, 2:].astype(float))
    plain, (images, moved) = (
        augment(pixels, objects, Augmentation(**given), np.random.default_rng(0), CPU)
        for given in ({}, changes)
    )
    assert not torch.equal(plain[0], images)
    painted = (images[:, [1, 0]] - images[:, 2:]).numpy() > 0.2
    boxed = np.zeros_like(painted)
    for place, label, box in zip(*moved, strict=True):
        left, top, right, bottom = box.round().astype(int)
        boxed[place, label, max(top - 2, 0) : bottom + 2, max(left - 2, 0) : right + 2] = (
            True  # blur
        )
        assert painted[place, label, top:bottom, left:right].mean() > 0.2
    # What is left are slivers of objects that are mostly cut off.
    assert (painted & ~boxed).sum() < 0.05 * painted.sum()


def test_a_third_of_the_colour_wheel_turns_red_to_green():
    class Extreme:
        def uniform(self, low, high, shape):
            return np.ones(shape)

    red = torch.tensor([255.0, 0, 0]).view(1, 3, 1, 1)
    turned = recolour(red, Augmentation(colour=0, hue=1 / 3), Extreme())
    assert turned.flatten().tolist() == pytest.approx([0, 1, 0], abs=1e-6)
