"""Augmentation of a whole batch at once.

The random draws and the boxes stay on the host; only the pixels are touched on the device, so a
GPU is never waited for.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from nasx.data.letterbox import PAD
from nasx.spec.recipe import Augmentation
from nasx.training.compute import upload

_VISIBLE = 0.25  # an object that is cut down to less of its area is no longer a target


class Objects(NamedTuple):
    places: NDArray[np.int64]  # which image of the batch
    labels: NDArray[np.int64]
    boxes_xyxy: NDArray[np.float64]


def augment(
    pixels: Tensor, objects: Objects, settings: Augmentation, rng: np.random.Generator
) -> tuple[Tensor, Objects]:
    """Bytes, [batch, height, width, 3], to network input in 0..1, with the boxes moved along."""
    count, height, width, _ = pixels.shape
    flips = np.where(rng.random((count, 2)) < (settings.flip, settings.vertical_flip), -1, 1)
    # In coordinates from -1 to 1, a point p moves to p * zoom + shift.
    zoom = settings.scale ** rng.uniform(-1, 1, (count, 1)) * flips
    shift = rng.uniform(-2, 2, (count, 2)) * settings.shift
    brightness, saturation = 1 + settings.colour * rng.uniform(-1, 1, (2, count, 1, 1))
    colour = brightness * (saturation * np.eye(3) + (1 - saturation) / 3) / 255

    def put(values: NDArray[np.float64]) -> Tensor:
        return upload(values.astype(np.float32), pixels.device)

    xs, ys = (
        put(((np.arange(side) * 2 + 1) / side - 1 - shift[:, axis, None]) / zoom[:, axis, None])
        for axis, side in enumerate((width, height))
    )
    grid = torch.stack(torch.broadcast_tensors(xs[:, None, :], ys[:, :, None]), 3)
    source = pixels.permute(0, 3, 1, 2).float().sub_(PAD)
    moved = F.grid_sample(source, grid, align_corners=False).add_(PAD)
    images = torch.bmm(put(colour), moved.flatten(2)).clamp_(0, 1).view(count, 3, height, width)

    half = np.array([width, height]) / 2
    corners = objects.boxes_xyxy.reshape(-1, 2, 2) / half - 1
    corners = corners * zoom[objects.places, None] + shift[objects.places, None]
    corners = (np.sort(corners, 1) + 1) * half
    inside = corners.clip(0, 2 * half)
    area, whole = (np.diff(c, axis=1)[:, 0].prod(1) for c in (inside, corners))
    keep = area > _VISIBLE * whole
    return images, Objects(objects.places[keep], objects.labels[keep], inside[keep].reshape(-1, 4))
