"""The forms in which the YOLO families' ONNX files give their boxes, and how each is told."""

from enum import Enum, auto

import numpy as np
import onnx
from numpy.typing import NDArray

from nasx.data.labels import MAX_CLASSES
from nasx.deploy.onnx.counts import tensor_shapes
from nasx.deploy.onnx.pixel_values import begins_with_focus

Output = NDArray[np.float32]  # [1, 4 + classes, boxes]: centre, size and scores
YOLOX_STRIDES = (8, 16, 32)
_MOST_GROWTH = 8.0  # of a side's logarithm, so that no box overflows


class Layout(Enum):
    """The shape and the meaning of a file's first output."""

    COLUMNS = auto()  # [1, 4 + classes, boxes], as nasx and Ultralytics write it
    YOLOV5 = auto()  # [1, boxes, 5 + classes], with an objectness
    YOLOX = auto()  # likewise, with one box a cell
    YOLOX_UNDECODED = auto()  # likewise, with its boxes in cells and logarithms
    BEST_CLASS = auto()  # [1, boxes, 6]: every box, its best score and class, as for DeepStream
    AFTER_NMS = auto()  # [1, boxes, 6]: corners, score and class, over a confidence threshold
    END_TO_END = auto()  # likewise, with no threshold

    @property
    def is_list(self) -> bool:
        return self in (Layout.AFTER_NMS, Layout.END_TO_END)

    @property
    def numbers_classes(self) -> bool:
        """Whether a row ends in the number of its class."""
        return self.is_list or self is Layout.BEST_CLASS


def layout_of(
    model: onnx.ModelProto,
    output: NDArray[np.float32],
    input_wh: tuple[int, int],
    classes: int | None,
) -> Layout | None:
    """The layout of this output. `classes` is the number of names that the file has."""
    if output.ndim != 3:
        return None
    operators = {node.op_type for node in model.graph.node}
    _, rows, columns = output.shape
    if columns == 6 and "NonMaxSuppression" in operators:
        return Layout.AFTER_NMS
    if columns == 6 and "TopK" in operators:
        return Layout.END_TO_END
    if classes and rows == 4 + classes:
        return Layout.COLUMNS
    # With several classes, six values leave no room for a score of each.
    has_several = bool(classes and classes > 1)
    if columns == 6 and (has_several or "ArgMax" in operators or has_class_column(output)):
        return Layout.BEST_CLASS
    rows_fit = columns == 5 + classes if classes else 5 < columns < rows
    if rows_fit and has_one_box_a_cell(output, input_wh) and begins_with_focus(model):
        return Layout.YOLOX if "Exp" in operators else Layout.YOLOX_UNDECODED
    if rows_fit and rows % 3 == 0 and (classes or "Pow" in operators):
        return Layout.YOLOV5
    return Layout.COLUMNS if not classes and 5 <= rows <= columns else None


def has_class_column(output: NDArray[np.float32]) -> bool:
    """Whether its rows are of six values, and end in whole numbers that are no scores."""
    if output.shape[2] != 6:
        return False
    last = output[0, output[0, :, 4] > 0, 5]
    # YOLOv5 does not train the score of a lone class, which may round to 1 throughout.
    return bool((last == np.rint(last)).all() and (last != 1).any())


def has_one_box_a_cell(output: NDArray[np.float32], input_wh: tuple[int, int]) -> bool:
    """Whether it has as many rows as the three scales have cells."""
    return bool(output.shape[1] == len(_cells(input_wh)))


def classes_in(model: onnx.ModelProto, output: NDArray[np.float32], layout: Layout) -> int | None:
    """How many classes a file without names has. A list of detections does not tell."""
    if layout.is_list:
        return None
    if layout is not Layout.BEST_CLASS:
        return int(output.shape[1] - 4 if layout is Layout.COLUMNS else output.shape[2] - 5)
    shapes = tensor_shapes(model)
    for node in reversed(model.graph.node):
        if node.op_type == "ArgMax" and node.input[0] in shapes:
            axis = next((each.i for each in node.attribute if each.name == "axis"), 0)
            return shapes[node.input[0]][axis]
    highest = output[0, :, 5].max(initial=0)
    return int(highest) + 1 if highest < MAX_CLASSES else None


def as_columns(
    output: NDArray[np.float32], layout: Layout, input_wh: tuple[int, int], classes: int
) -> Output:
    """One image's output in nasx's own layout."""
    if layout is Layout.COLUMNS:
        return output
    # An NMS may leave no row at all.
    rows = output[0] if output.size else np.zeros((1, output.shape[2]), np.float32)
    boxes = rows[:, :4]
    if layout.numbers_classes:
        scores = rows[:, 4:5] * (np.rint(rows[:, 5:6]) == np.arange(classes))
    else:
        scores = rows[:, 4:5] * rows[:, 5:]
    if layout.is_list:
        low, high = boxes[:, :2], boxes[:, 2:]
        boxes = np.hstack([(low + high) / 2, high - low])
    if layout is Layout.YOLOX_UNDECODED:
        cells, sides = _cells(input_wh), np.exp(boxes[:, 2:].clip(max=_MOST_GROWTH))
        boxes = np.hstack([boxes[:, :2] + cells[:, :2], sides]) * cells[:, 2:]
    return np.hstack([boxes, scores], dtype=np.float32).T[None]


def _cells(input_wh: tuple[int, int]) -> NDArray[np.int64]:
    """Each cell's column, row and stride."""
    scales = []
    for stride in YOLOX_STRIDES:
        rows, columns = np.indices((input_wh[1] // stride, input_wh[0] // stride)).reshape(2, -1)
        scales.append(np.column_stack([columns, rows, np.full_like(rows, stride)]))
    return np.concatenate(scales)
