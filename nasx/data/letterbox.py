"""Fitting an image into a network's input without distorting it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from nasx.data.images import Pixels

PAD = 114


@dataclass(frozen=True)
class Letterbox:
    """Where each of several images sits in the input. Every array is [images, 2]."""

    input_wh: tuple[int, int]
    sizes_wh: NDArray[np.int64]
    fitted_wh: NDArray[np.int64]
    corners_xy: NDArray[np.int64]
    pad: int = PAD
    antialias: bool = True

    @classmethod
    def fit(cls, sizes_wh: NDArray[np.int64], input_wh: tuple[int, int]) -> Self:
        scale = (input_wh / sizes_wh).min(1, keepdims=True)
        fitted = np.maximum(np.rint(sizes_wh * scale), 1).astype(np.int64)
        return cls(input_wh, sizes_wh, fitted, (input_wh - fitted) // 2)

    def draw(self, image: int, pixels: Pixels) -> Pixels:
        (w, h), (x, y) = self.fitted_wh[image], self.corners_xy[image]
        canvas = np.full((*self.input_wh[::-1], 3), self.pad, np.uint8)
        picture, bilinear = Image.fromarray(pixels), Image.Resampling.BILINEAR
        if self.antialias:
            resized = picture.resize((w, h), bilinear)
        else:
            # As in OpenCV and on a GPU, each new pixel reads only the four nearest ones.
            resized = picture.transform(
                (w, h), Image.Transform.EXTENT, (0, 0, *picture.size), bilinear
            )
        canvas[y : y + h, x : x + w] = np.asarray(resized)
        return canvas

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
