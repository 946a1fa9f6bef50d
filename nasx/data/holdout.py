"""Setting validation images aside, for a dataset that comes without any."""

import numpy as np
from numpy.typing import NDArray

from nasx.common.files import digest
from nasx.data.dataset import Split

VAL_SHARE = 0.2
MAX_VAL_IMAGES = 5000
MOST_OVER = 2.5  # Keeping scenes whole may make the validation split so many times too large.


def wanted_size(images: int) -> int:
    """The size of the validation split that is drawn from so many images."""
    return min(max(round(VAL_SHARE * images), 1), MAX_VAL_IMAGES)


def whole_scenes(split: Split, wanted: int) -> NDArray[np.bool_]:
    """About `wanted` images, or fewer if the scenes are too large.

    Their names fix the order in which scenes are taken, so every command gets the same split.
    """
    _, firsts, scenes = np.unique(split.traits["scene"], return_index=True, return_inverse=True)
    sizes = np.bincount(scenes)
    has_objects = np.bincount(scenes, split.labelled) > 0
    order = sorted(range(len(sizes)), key=lambda scene: digest(split.image_ids[firsts[scene]]))
    chosen: list[int] = []
    taken = 0
    left_with_objects = int(has_objects.sum())
    for scene in order:
        # Both sides need objects: val starts with a scene that has some, and train keeps one.
        allowed = left_with_objects > 1 if has_objects[scene] else bool(chosen)
        if allowed and taken < wanted and taken + sizes[scene] <= MOST_OVER * wanted:
            chosen.append(scene)
            taken += sizes[scene]
            left_with_objects -= has_objects[scene]
    return np.isin(scenes, chosen)


def last_images(split: Split, wanted: int) -> NDArray[np.bool_]:
    """The last `wanted` images by name, with the rest of their families."""
    families = split.traits["family"]
    return np.isin(families, families[-wanted:])
