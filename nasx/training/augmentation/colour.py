"""Augmentation that leaves the boxes where they are."""

import io

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from nasx.spec.recipe import Augmentation
from nasx.training.hardware.compute import upload

_GREY = np.full((3, 3), 1 / 3)
_TURN = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / np.sqrt(3)  # about the axis of greys


def recolour(images: Tensor, settings: Augmentation, rng: np.random.Generator) -> Tensor:
    """From 0..255 to 0..1, [batch, 3, height, width]."""
    count = len(images)

    def put(values: NDArray[np.float64]) -> Tensor:
        return upload(values.astype(np.float32), images.device)

    def draw(limit: float) -> NDArray[np.float64]:
        return limit * rng.uniform(-1, 1, (count, 1, 1))

    brightness = 1 + draw(settings.colour)
    saturation = 1 + draw(settings.colour if settings.saturation is None else settings.saturation)
    angle = 2 * np.pi * draw(settings.hue) if settings.hue else np.zeros((count, 1, 1))
    tint = np.cos(angle) * (np.eye(3) - _GREY) + np.sin(angle) * _TURN
    values = torch.bmm(put(brightness * (_GREY + saturation * tint) / 255), images.flatten(2))
    if settings.contrast:
        values = values.mean((1, 2), keepdim=True).lerp(values, put(1 + draw(settings.contrast)))
    values = values.clamp_(0, 1)
    if settings.gamma != (1, 1):
        values = values.pow_(
            put(rng.uniform(min(settings.gamma), max(settings.gamma), (count, 1, 1)))
        )
    return values.view(images.shape)


def recompress(pixels: Tensor, lowest_quality: int, rng: np.random.Generator) -> Tensor:
    """Bytes, [batch, height, width, 3], as they come back from JPEG."""
    images = []
    for image, quality in zip(pixels, rng.integers(lowest_quality, 101, len(pixels)), strict=True):
        Image.fromarray(image.numpy()).save(file := io.BytesIO(), "JPEG", quality=int(quality))
        images.append(np.asarray(Image.open(file)))
    return torch.from_numpy(np.stack(images))
