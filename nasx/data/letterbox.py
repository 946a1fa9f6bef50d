"""Fitting an image into a network's input without distorting it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nasx.data.images import Pixels, resized

PAD = 114


@dataclass(frozen=True)
class Letterbox:
    """Where each of several images sits in the input. Every array is [images, 2]."""

    input_wh: tuple[int, int]
    sizes_wh: NDArray[np.int64]
    fitted_wh: NDArray[np.int64]
    corners_xy: NDArray[np.int64]
    pad: int = PAD

    @classmethod
    def fit(cls, sizes_wh: NDArray[np.int64], input_wh: tuple[int, int]) -> Self:
        scale = (input_wh / sizes_wh).min(1, keepdims=True)
        fitted = np.maximum(np.rint(sizes_wh * scale), 1).astype(np.int64)
        return cls(input_wh, sizes_wh, fitted, (input_wh - fitted) // 2)

    def draw(self, image: int, pixels: Pixels, *, antialias: bool = False) -> Pixels:
        (w, h), (x, y) = self.fitted_wh[image].tolist(), self.corners_xy[image]
        canvas = np.full((*self.input_wh[::-1], 3), self.pad, np.uint8)
        canvas[y : y + h, x : x + w] = resized(pixels, (w, h), antialias=antialias)
        return canvas

    def repad(self, image: int, canvas: Pixels, pad: int) -> None:
        """Give a drawn image another padding, in place."""
        (w, h), (x, y) = self.fitted_wh[image], self.corners_xy[image]
        canvas[:y] = canvas[y + h :] = canvas[:, :x] = canvas[:, x + w :] = pad

    def to_input(
        self, images: NDArray[np.integer], boxes_xyxy: NDArray[np.floating]
    ) -> NDArray[np.float64]:
        scale = self.fitted_wh[images] / self.sizes_wh[images]
        return np.asarray(boxes_xyxy * np.tile(scale, 2) + np.tile(self.corners_xy[images], 2))

    def to_image(
        self, images: NDArray[np.integer], boxes_xyxy: NDArray[np.floating]
    ) -> NDArray[np.float64]:
        scale = self.sizes_wh[images] / self.fitted_wh[images]
        boxes = (boxes_xyxy - np.tile(self.corners_xy[images], 2)) * np.tile(scale, 2)
        return np.asarray(boxes.clip(0, np.tile(self.sizes_wh[images], 2)))
