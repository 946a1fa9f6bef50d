"""Validation images, run through one ONNX file on this machine and on a device."""

import math
from dataclasses import replace

import numpy as np
import onnx
import torch

from nasx.common.errors import NasxError
from nasx.common.progress import SILENT, Progress
from nasx.data.dataset import Dataset
from nasx.deploy.onnx.detector import OnnxDetector
from nasx.deploy.onnx.file import real_inputs
from nasx.deploy.onnx.layouts import as_columns
from nasx.devices.device import Device
from nasx.devices.graph import Graph
from nasx.devices.real_images import BoardRun, Floats, UsualFrame
from nasx.inference.detect import prediction_iou
from nasx.inference.frames import as_input
from nasx.inference.predictor import Predictor
from nasx.metrics.detections import Detections
from nasx.metrics.thresholds import USUAL_CONFIDENCE

_MOST_VALUES = 8_000_000  # of all outputs, which come back from a board as text


class FieldTest:
    """Outputs are [images, 4 + classes, boxes]. The last image is blank, and is not scored."""

    def __init__(
        self, model: onnx.ModelProto, name: str, dataset: Dataset, images: int, progress: Progress
    ) -> None:
        self._model, self._dataset, self._progress = model, dataset, progress
        self._detector = detector = OnnxDetector(model, name)
        if detector.precision != "fp32" or detector.layout.is_list:
            raise NasxError(
                f"{name} takes float16 or lists its detections, so it cannot be verified as it is. "
                "Pass it through `nasx export` first."
            )
        self._predictor = Predictor.from_onnx(model, name)
        self.confidence = self._predictor.confidence or USUAL_CONFIDENCE
        blank = np.zeros((1, 3, *detector.input_wh[::-1]), np.float32)
        self._output_shape = detector.outputs(blank)[0].shape

        val = dataset.split("val")
        labelled = np.flatnonzero(val.labelled)
        if not len(labelled):
            raise NasxError("The validation split has no labelled image that is new to the model.")
        images = min(images, max(_MOST_VALUES // math.prod(self._output_shape), 1))
        chosen = labelled[np.linspace(0, len(labelled) - 1, images).astype(int)]
        self.split = val.subset(np.isin(np.arange(len(val)), chosen))
        self._frames = frames = self._predictor.frames(self.split, progress)
        # The blank image shows that the input matters, even if all the others are alike.
        self._images = [*(as_input(x).numpy() for x in frames.images(frames.in_order(1))), blank]
        self.host_outputs = self._standard([detector.outputs(x)[0] for x in self._images])

    def on(self, device: Device) -> tuple[BoardRun, Floats]:
        """The device's run, and its outputs."""
        size, count = device.setup.batch, len(self._images)
        fed = np.concatenate(list(map(self._detector.as_fed, self._images)))
        # The last batch is filled up from the first.
        batches = np.resize(fed, (-(-count // size), size, *fed.shape[1:]))
        names = real_inputs(self._model)[0].name, self._model.graph.output[0].name
        graph = Graph.of(self._model)
        run = device.run_images(graph, names, list(batches), self._usual_frame(), self._progress)
        if {output.size for output in run.outputs} != {size * math.prod(self._output_shape)}:
            raise NasxError("The device's output has another size than this machine's.")
        outputs = np.concatenate(run.outputs).reshape(-1, *self._output_shape)
        return run, self._standard(list(outputs[:count]))

    def detections(self, outputs: Floats) -> Detections:
        waiting = iter(torch.from_numpy(outputs))

        def replayed(images: torch.Tensor) -> torch.Tensor:
            return torch.stack([next(waiting) for _ in images])

        predictor = replace(self._predictor, network=replayed)
        return predictor.detect_split(self._dataset, self.split, SILENT)

    def _standard(self, outputs: list[Floats]) -> Floats:
        detector = self._detector
        about = detector.layout, detector.input_wh, detector.classes
        columns = np.concatenate([as_columns(output, *about) for output in outputs])
        return detector.box_format.to_standard(columns, detector.input_wh)

    def _usual_frame(self) -> UsualFrame:
        """The image with the median number of boxes to suppress."""
        boxes = (self.host_outputs[:-1, 4:] > self.confidence).sum((1, 2))
        image = int(np.argsort(boxes)[len(boxes) // 2])
        letterbox = self._frames.letterbox
        return UsualFrame(
            tuple(letterbox.sizes_wh[image].tolist()),
            tuple(letterbox.fitted_wh[image].tolist()),
            letterbox.input_wh,
            self.host_outputs[image],
            self.confidence,
            prediction_iou(self._predictor.nms_iou),
        )
