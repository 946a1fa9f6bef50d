"""The forms in which the YOLO families' ONNX files give their boxes, and how each is told."""

from enum import Enum, auto

import numpy as np
import onnx
from numpy.typing import NDArray

from nasx.spec.model import STRIDES

Output = NDArray[np.float32]  # [1, 4 + classes, boxes]: centre, size and scores
_FOCUS_CHANNELS = 12  # YOLOX's first convolution takes four subsampled images.
_MOST_GROWTH = 8.0  # of a side's logarithm, so that no box overflows


class Layout(Enum):
    """The shape and the meaning of a file's first output."""

    COLUMNS = auto()  # [1, 4 + classes, boxes], as nasx and Ultralytics write it
    YOLOV5 = auto()  # [1, boxes, 5 + classes], with an objectness
    YOLOX = auto()  # likewise, for an input in BGR and 0..255
    YOLOX_UNDECODED = auto()  # likewise, with its boxes in cells and logarithms
    AFTER_NMS = auto()  # [1, boxes, 6]: corners, score and class, over a confidence threshold
    END_TO_END = auto()  # likewise, with no threshold

    @property
    def is_yolox(self) -> bool:
        return self in (Layout.YOLOX, Layout.YOLOX_UNDECODED)

    @property
    def is_list(self) -> bool:
        return self in (Layout.AFTER_NMS, Layout.END_TO_END)

    def classes_in(self, shape: tuple[int, ...]) -> int | None:
        """A list of detections does not tell."""
        if self.is_list:
            return None
        return shape[1] - 4 if self is Layout.COLUMNS else shape[2] - 5


def layout_of(
    model: onnx.ModelProto, shape: tuple[int, ...], input_wh: tuple[int, int], classes: int | None
) -> Layout | None:
    """The layout of an output of this shape. `classes` is the number of names that the file has."""
    if len(shape) != 3:
        return None
    operators = {node.op_type for node in model.graph.node}
    _, rows, columns = shape
    if columns == 6 and "NonMaxSuppression" in operators:
        return Layout.AFTER_NMS
    if columns == 6 and "TopK" in operators:
        return Layout.END_TO_END
    if classes and rows == 4 + classes:
        return Layout.COLUMNS
    rows_fit = columns == 5 + classes if classes else 5 < columns < rows
    if rows_fit and rows == len(_cells(input_wh)) and _begins_with_focus(model):
        return Layout.YOLOX if "Exp" in operators else Layout.YOLOX_UNDECODED
    if rows_fit and rows % 3 == 0 and (classes or "Pow" in operators):
        return Layout.YOLOV5
    return Layout.COLUMNS if not classes and 5 <= rows <= columns else None


def as_columns(
    output: NDArray[np.float32], layout: Layout, input_wh: tuple[int, int], classes: int
) -> Output:
    """One image's output in nasx's own layout."""
    if layout is Layout.COLUMNS:
        return output
    rows = output[0]
    if layout.is_list:
        low, high = rows[:, :2], rows[:, 2:4]
        boxes = np.hstack([(low + high) / 2, high - low])
        scores = rows[:, 4:5] * (np.rint(rows[:, 5:6]) == np.arange(classes))
    else:
        boxes, scores = rows[:, :4], rows[:, 4:5] * rows[:, 5:]
    if layout is Layout.YOLOX_UNDECODED:
        cells, sides = _cells(input_wh), np.exp(boxes[:, 2:].clip(max=_MOST_GROWTH))
        boxes = np.hstack([boxes[:, :2] + cells[:, :2], sides]) * cells[:, 2:]
    return np.hstack([boxes, scores], dtype=np.float32).T[None]


def _cells(input_wh: tuple[int, int]) -> NDArray[np.int64]:
    """Each cell's column, row and stride."""
    scales = []
    for stride in STRIDES:
        rows, columns = np.indices((input_wh[1] // stride, input_wh[0] // stride)).reshape(2, -1)
        scales.append(np.column_stack([columns, rows, np.full_like(rows, stride)]))
    return np.concatenate(scales)


def _begins_with_focus(model: onnx.ModelProto) -> bool:
    """Whether the image is sliced up before the first convolution, which takes 12 channels."""
    first = next((node for node in model.graph.node if node.op_type == "Conv"), None)
    shapes = {tensor.name: list(tensor.dims) for tensor in model.graph.initializer}
    shape = shapes.get(first.input[1], []) if first else []
    return len(shape) == 4 and shape[1] == _FOCUS_CHANNELS
