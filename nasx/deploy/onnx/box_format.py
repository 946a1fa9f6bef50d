"""What the four values of a box in another tool's output can mean."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nasx.deploy.onnx.layouts import Layout, Output

_LARGEST_FRACTION = 4.0  # A box may reach past the input, but is never only a few pixels wide.
_FEWEST_BOXES = 16  # from which corners can be told without labels


@dataclass(frozen=True)
class BoxFormat:
    """What a file's four box values are. By default: centre and size, in input pixels."""

    corners: bool = False
    fractions: bool = False  # of the input's sides

    @classmethod
    def evident_in(cls, output: Output, layout: Layout) -> Self:
        """The format that an output shows by itself, or else its layout's usual one."""
        boxes = np.unique(output[0, :4].T, axis=0)
        fractions = in_fractions(output)
        ordered = bool((boxes[:, 2:] >= boxes[:, :2]).all(1).mean() > 0.95)
        if layout is Layout.BEST_CLASS:
            return cls(ordered, fractions)
        if layout.is_list or len(boxes) < _FEWEST_BOXES or not boxes.std(0).all():
            return cls(fractions=fractions)
        # A far corner lies past the near one and moves with it over the grid. A size does neither.
        together = np.diagonal(np.corrcoef(boxes.T), 2).min() > 0.3
        return cls(bool(ordered and together), fractions)

    def to_standard(self, output: Output, input_wh: tuple[int, int]) -> Output:
        """The output with its boxes as centre and size, in input pixels."""
        first, second = output[:, :2], output[:, 2:4]
        if self.corners:
            first, second = (first + second) / 2, second - first
        scale = np.array(input_wh, np.float32)[:, None] if self.fractions else 1
        return np.concatenate([first * scale, second * scale, output[:, 4:]], 1)

    def __str__(self) -> str:
        values = "corners" if self.corners else "centre and size"
        return f"{values}, in {'fractions of the input' if self.fractions else 'pixels'}"


def in_fractions(output: Output) -> bool:
    """Whether its boxes are all too small to be in pixels."""
    return bool(0 < np.abs(output[:, :4]).max() <= _LARGEST_FRACTION)
