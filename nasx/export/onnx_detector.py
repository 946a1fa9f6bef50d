"""Running an ONNX file that is laid out like those of nasx, YOLOv8 and YOLO11."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import onnx
from numpy.typing import NDArray

from nasx.common.errors import NasxError
from nasx.export.metadata import Metadata
from nasx.export.onnx_file import open_session

Output = NDArray[np.float32]  # [1, 4 + classes, boxes]
_LARGEST_FRACTION = 4.0  # A box may reach past the input, but is never only a few pixels wide.
_FEWEST_BOXES = 16  # from which corners can be told without labels


@dataclass(frozen=True)
class BoxFormat:
    """What a file's four box values are. By default: centre and size, in input pixels."""

    corners: bool = False
    fractions: bool = False  # of the input's sides

    @classmethod
    def evident_in(cls, output: Output) -> Self:
        """The format that an output shows by itself, or else the default."""
        boxes = np.unique(output[0, :4].T, axis=0)
        fractions = 0 < np.abs(boxes).max() <= _LARGEST_FRACTION
        if len(boxes) < _FEWEST_BOXES or not boxes.std(0).all():
            return cls(fractions=bool(fractions))
        # A far corner lies past the near one and moves with it over the grid. A size does neither.
        ordered = (boxes[:, 2:] >= boxes[:, :2]).all(1).mean() > 0.95
        together = np.diagonal(np.corrcoef(boxes.T), 2).min() > 0.3
        return cls(bool(ordered and together), bool(fractions))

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


class OnnxDetector:
    """A graph from [1, 3, H, W] to [1, 4 + classes, boxes]. `name` is for messages."""

    def __init__(self, model: onnx.ModelProto, name: object) -> None:
        self.metadata = Metadata.of(model)
        self._session = open_session(model)
        first, *others = self._session.get_inputs()
        wrong_layout = NasxError(
            f"{name} is not a detector from [1, 3, H, W] to [1, 4 + classes, boxes], as nasx, "
            "YOLOv8 and YOLO11 export them. Export it for detection, without NMS."
        )
        if others or len(first.shape) != 4 or first.shape[1] != 3 or "float" not in first.type:
            raise wrong_layout
        self._input = first.name
        self.input_wh: tuple[int, int] = first.shape[3], first.shape[2]
        self.precision = "fp16" if "float16" in first.type else "fp32"
        output = self.raw_output(np.zeros(first.shape, np.float32))
        if output.ndim != 3 or output.shape[1] < 5:
            raise wrong_layout
        self.classes: int = output.shape[1] - 4
        names = self.metadata.names
        fits = self.classes == len(names) if names else output.shape[1] <= output.shape[2]
        if not fits:
            raise wrong_layout
        if (np.abs(output[:, 4:] - 0.5) > 0.501).any():
            raise NasxError(
                f"The scores of {name} are not between 0 and 1. Export it with its final sigmoid."
            )
        self.box_format = BoxFormat() if self.metadata.by_nasx else BoxFormat.evident_in(output)

    def raw_output(self, image: NDArray[np.float32]) -> Output:
        """As the file gives it, for one image of [1, 3, H, W]."""
        typed = np.ascontiguousarray(image, np.float16 if self.precision == "fp16" else np.float32)
        return np.asarray(self._session.run(None, {self._input: typed})[0], np.float32)
