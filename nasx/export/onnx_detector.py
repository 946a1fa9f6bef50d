"""Running an ONNX file of nasx's or of a YOLO family's, as it is."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import onnx
from numpy.typing import NDArray

from nasx.common.errors import NasxError, OtherTask
from nasx.export.layouts import Layout, Output, as_columns, layout_of
from nasx.export.metadata import Metadata
from nasx.export.onnx_file import open_session
from nasx.spec.coco import COCO_CLASSES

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
    """A graph that takes [1, 3, H, W] and has one of the `Layout`s. `name` is for messages."""

    def __init__(self, model: onnx.ModelProto, name: object) -> None:
        self.metadata = Metadata.of(model)
        if self.metadata.task != "detect":
            raise OtherTask(name, self.metadata.task)
        self._session = open_session(model)
        first, *others = self._session.get_inputs()
        wrong_layout = NasxError(
            f"{name} is not a detector from [1, 3, H, W] to boxes and scores, as nasx, YOLOv5, "
            "YOLOv8, YOLO11, YOLO26 and YOLOX export them."
        )
        if others or len(first.shape) != 4 or first.shape[1] != 3 or "float" not in first.type:
            raise wrong_layout
        self._input = first.name
        self.input_wh: tuple[int, int] = first.shape[3], first.shape[2]
        self.precision = "fp16" if "float16" in first.type else "fp32"

        blank = np.zeros(first.shape, np.float32)
        output, *further = self._run(blank)
        if len(further) == 1 and further[0].ndim == 4 and output.ndim == 3:
            # YOLOv5's files state no task, but only masks need such a second output.
            raise OtherTask(name, "segment")
        names = self.metadata.names
        layout = layout_of(model, output.shape, self.input_wh, len(names) if names else None)
        if layout is None:
            raise wrong_layout
        self.layout: Layout = layout
        classes = len(names) if names else layout.classes_in(output.shape)
        if not classes:
            raise NasxError(f"{name} lists its detections, but its metadata has no class 'names'.")
        self.classes: int = classes
        # YOLOX's files have no metadata, and all that its makers released are for COCO.
        is_coco = layout.is_yolox and classes == len(COCO_CLASSES)
        self.names = names or (COCO_CLASSES if is_coco else None)

        columns = self.columns(blank)
        if (np.abs(columns[:, 4:] - 0.5) > 0.501).any():
            raise NasxError(
                f"The scores of {name} are not between 0 and 1. Export it with its final sigmoid."
            )
        is_known = self.metadata.by_nasx or layout is not Layout.COLUMNS
        self.box_format = BoxFormat() if is_known else BoxFormat.evident_in(columns)

    def columns(self, image: NDArray[np.float32]) -> Output:
        """For RGB in 0..1, [1, 3, H, W]. The boxes are in the file's `box_format`."""
        return as_columns(self.outputs(image)[0], self.layout, self.input_wh, self.classes)

    def outputs(self, image: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        """All of the graph's outputs, as it gives them, for RGB in 0..1."""
        return self._run(self.as_fed(image))

    def as_fed(self, image: NDArray[np.float32]) -> NDArray[np.float32]:
        """RGB in 0..1, as the file takes it."""
        return image[:, ::-1] * 255 if self.layout.is_yolox else image

    def _run(self, image: NDArray[np.floating]) -> list[NDArray[np.float32]]:
        typed = np.ascontiguousarray(image, np.float16 if self.precision == "fp16" else np.float32)
        return [np.asarray(x, np.float32) for x in self._session.run(None, {self._input: typed})]
