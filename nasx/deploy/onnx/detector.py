"""Running an ONNX file of nasx's or of a YOLO family's, as it is."""

import numpy as np
import onnx
from numpy.typing import NDArray

from nasx.common.errors import NasxError, OtherTask
from nasx.deploy.onnx.box_format import BoxFormat, in_fractions
from nasx.deploy.onnx.file import has_half_weights, open_session
from nasx.deploy.onnx.layouts import (
    Layout,
    Output,
    as_columns,
    classes_in,
    has_class_column,
    has_one_box_a_cell,
    layout_of,
)
from nasx.deploy.onnx.metadata import Metadata
from nasx.deploy.onnx.pixel_values import PixelValues, pixel_values_of
from nasx.deploy.onnx.probe_image import probe_image
from nasx.deploy.onnx.quantised import is_quantised, output_step
from nasx.spec.coco import COCO_CLASSES

_COARSEST_STEP = 0.1  # of a quantised output whose scores can still be ranked
_ROUNDING = 0.001  # by which a score in floating point may leave 0..1


class OnnxDetector:
    """A graph that takes [1, 3, H, W] and has one of the `Layout`s. `name` is for messages.

    A probe image shows how to read its output. That reading is checked again on every real image.
    """

    def __init__(self, model: onnx.ModelProto, name: object, threads: int = 0) -> None:
        self._name = name
        self.metadata = Metadata.of(model)
        if self.metadata.task != "detect":
            raise OtherTask(name, self.metadata.task)
        self._session = open_session(model, threads)
        first, *others = inputs = self._session.get_inputs()
        if others or len(first.shape) != 4 or first.shape[1] != 3 or "float" not in first.type:
            raise self._unknown("takes", [f"{each.shape} as {each.type}" for each in inputs])
        self._input = first.name
        self.input_wh: tuple[int, int] = first.shape[3], first.shape[2]
        self.precision = "fp16" if "float16" in first.type else "fp32"  # of its input
        self.layer_precision = self.metadata.precision or _layer_precision(model)
        self._step = output_step(model)
        if self._step > _COARSEST_STEP:
            raise NasxError(
                f"{name} is in INT8, and its output is quantised too, in steps of "
                f"{self._step:.3g}. That destroys its scores, which lie between 0 and 1. Quantise "
                "it again with the nodes after its last convolutions left out, or give the float "
                "model to `nasx export --precision int8`."
            )

        probe = probe_image(*self.input_wh)
        output, *further = outputs = self._run(probe)
        if len(further) == 1 and further[0].ndim == 4 and output.ndim == 3:
            # YOLOv5's files state no task, but only masks need such a second output.
            raise OtherTask(name, "segment")
        names = self.metadata.names
        layout = layout_of(model, output, self.input_wh, len(names) if names else None)
        if layout is None:
            shapes = [str(list(each.shape)) for each in outputs]
            raise self._unknown(
                f"names {len(names)} classes and gives" if names else "gives", shapes
            )
        self.layout: Layout = layout
        self.pixel_values = pixel_values_of(
            model, one_box_a_cell=has_one_box_a_cell(output, self.input_wh)
        )
        if self.pixel_values is not PixelValues.RGB:
            output = self.outputs(probe)[0]
        classes = len(names) if names else classes_in(model, output, layout)
        if not classes:
            raise NasxError(f"{name} lists its detections, but its metadata has no class 'names'.")
        self.classes: int = classes
        # YOLOX's files have no metadata, and all that its makers released are for COCO.
        is_coco = self.pixel_values is not PixelValues.RGB and classes == len(COCO_CLASSES)
        self.names = names or (COCO_CLASSES if is_coco else None)

        columns = self._checked_columns(output)
        is_own = self.metadata.by_nasx
        self.box_format = BoxFormat() if is_own else BoxFormat.evident_in(columns, layout)

    def columns(self, image: NDArray[np.float32]) -> Output:
        """For RGB in 0..1, [1, 3, H, W]. The boxes are in the file's `box_format`."""
        columns = self._checked_columns(self.outputs(image)[0])
        if not self.box_format.fractions and in_fractions(columns):
            raise NasxError(
                f"The boxes of {self._name} seem to be fractions of the input. Export it with "
                "boxes in pixels."
            )
        return columns

    def outputs(self, image: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        """All of the graph's outputs, as it gives them, for RGB in 0..1."""
        return self._run(self.as_fed(image))

    def as_fed(self, image: NDArray[np.float32]) -> NDArray[np.float32]:
        """RGB in 0..1, as the file takes it."""
        return self.pixel_values.of(image)

    def _run(self, image: NDArray[np.floating]) -> list[NDArray[np.float32]]:
        typed = np.ascontiguousarray(image, np.float16 if self.precision == "fp16" else np.float32)
        try:
            outputs = self._session.run(None, {self._input: typed})
        except Exception as error:  # its errors share no narrower base class
            raise NasxError(f"ONNX Runtime cannot run {self._name}: {error}") from error
        return [np.asarray(each, np.float32) for each in outputs]

    def _checked_columns(self, output: NDArray[np.float32]) -> Output:
        self._check_class_column(output)
        columns = as_columns(output, self.layout, self.input_wh, self.classes)
        scores = columns[:, 4:]
        # YOLO's score can be the product of two values, each of which is rounded.
        slack = _ROUNDING + 2 * self._step
        if scores.min() < -slack or scores.max() > 1 + slack:
            remedy = "Export it with its final sigmoid."
            if self.layer_precision == "int8":
                remedy = "It is in INT8: leave the nodes after its last convolutions in float."
            raise NasxError(
                f"The scores of {self._name} are not between 0 and 1, but from {scores.min():.3g} "
                f"to {scores.max():.3g}. {remedy}"
            )
        scores.clip(0, 1, out=scores)
        return columns

    def _check_class_column(self, output: NDArray[np.float32]) -> None:
        """Rows of six values end in a class's number, or in the score of a lone class."""
        if self.layout.numbers_classes:
            labels = output[0, output[0, :, 4] > 0, 5]
            strays = labels[~np.isin(labels, np.arange(self.classes))]
            if len(strays):
                raise NasxError(
                    f"The rows of {self._name} are read as a box, a score and a class from 0 to "
                    f"{self.classes - 1}, but one ends in {strays[0]:g}. If that is a class, list "
                    "all of the classes in the file's metadata, under 'names'."
                )
        elif self.layout is not Layout.COLUMNS and not self._step and has_class_column(output):
            raise NasxError(
                f"The rows of {self._name} seem to end in a class's number, and not in a score. "
                "List its classes in the file's metadata, under 'names'."
            )

    def _unknown(self, verb: str, tensors: list[str]) -> NasxError:
        return NasxError(
            f"{self._name} is not a detector from [1, 3, H, W] to boxes and scores, as nasx, "
            f"YOLOv5, YOLOv8, YOLO11, YOLO26 and YOLOX export them. It {verb} {', '.join(tensors)}."
        )


def _layer_precision(model: onnx.ModelProto) -> str:
    if is_quantised(model):
        return "int8"
    return "fp16" if has_half_weights(model) else "fp32"
