"""A Roboflow name is a hint that the pixels must confirm."""

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from nasx.data.loading import load_dataset
from tests.support import scenes


def photo(seed):
    levels = np.random.default_rng(seed).integers(30, 226, (20, 20, 3), np.uint8)
    return Image.fromarray(levels).resize((160, 160), Image.Resampling.BICUBIC)


def named(image, source, number):
    box = (0, 10 + number % 50, 10, 90, 90)
    return scenes.Scene(f"{source}_jpg.rf.{number:032x}", image, [box])


def noisy(image):
    pixels = np.array(image)
    pixels[np.random.default_rng(0).random(pixels.shape[:2]) < 0.05] = 255
    return Image.fromarray(pixels)


AUGMENTATIONS = {
    "flipped": ImageOps.flip,
    "quarter turn": lambda image: image.rotate(90),
    "turned": lambda image: image.rotate(-13),
    "cropped": lambda image: image.crop((25, 5, 155, 135)).resize(image.size),
    "sheared": lambda image: image.transform(
        image.size, Image.Transform.AFFINE, (1, 0.2, -16, 0.1, 1, -8)
    ),
    "grey and dark": lambda image: ImageEnhance.Brightness(image.convert("L")).enhance(0.6),
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(2)),
    "noisy": noisy,
    "several": lambda image: noisy(ImageOps.mirror(image).crop((0, 9, 145, 154)).rotate(100)),
}


def train_ids(root, train, val):
    dataset = load_dataset(scenes.write_yolo(root, {"train": train, "val": val}))
    return dataset.split("train").image_ids


@pytest.mark.parametrize("augment", AUGMENTATIONS.values(), ids=AUGMENTATIONS)
def test_a_version_leaves_training_and_an_unrelated_namesake_stays(tmp_path, augment):
    train = [named(augment(photo(seed)), "1", 10 + seed) for seed in (0, 1)]
    assert train_ids(tmp_path / "set", train, [named(photo(0), "1", 0)]) == [train[1].name]


@pytest.mark.parametrize("colour", ["black", "white"])
def test_padding_does_not_make_namesakes_alike(tmp_path, colour):
    images = [
        ImageOps.pad(photo(seed).crop((0, 0, 160, 90)), (160, 160), color=colour)
        for seed in range(4)
    ]
    *train, val = (named(image, "1", number) for number, image in enumerate(images))
    assert len(train_ids(tmp_path / "set", train, [val])) == 3


def test_a_name_that_all_images_share_joins_only_true_versions(tmp_path):
    train = [named(photo(seed), "image", seed) for seed in range(30)]
    val = [named(ImageOps.mirror(photo(0)), "image", 100), named(photo(99), "image", 101)]
    assert train_ids(tmp_path / "set", train, val) == [one.name for one in train[1:]]


def test_versions_stay_on_one_side_of_a_drawn_split(tmp_path):
    versions = [
        named(photo(seed).rotate(degrees), f"p{seed:02}", degrees)
        for seed in range(20)
        for degrees in (0, 20)
    ]
    dataset = load_dataset(scenes.write_yolo(tmp_path / "set", {"train": versions}))
    train, val = ({name[:3] for name in split.image_ids} for split in dataset.splits.values())
    assert (len(train), len(val), train & val) == (16, 4, set())


def test_the_copies_in_crops_are_mirror_images_and_no_namesakes(shared):
    dataset = load_dataset(shared / "data/crops")
    assert [len(split) for split in dataset.splits.values()] == [2114, 355, 708]
