"""Scoring the graphs that an export considers, all on the same images."""

from dataclasses import dataclass, field, replace
from functools import partial

import onnx

from nasx.common.files import digest
from nasx.common.progress import SILENT
from nasx.data.dataset import Dataset
from nasx.deploy.onnx.metadata import Metadata
from nasx.deploy.quantisation.interpreter import Interpreter
from nasx.inference.networks import in_parts
from nasx.inference.pipeline import Pipeline
from nasx.inference.predictor import Predictor
from nasx.metrics.coco import Scores, score
from nasx.metrics.detections import Detections
from nasx.models.torch_device import inference_device


@dataclass(frozen=True)
class Scorer:
    """A dataset without the val and test images that the model trained on."""

    dataset: Dataset
    name: str  # of the model
    pipeline: Pipeline = field(default_factory=Pipeline)
    # The threshold is chosen on the detections that gave the AP.
    _found: dict[tuple[str, str, Pipeline], Detections] = field(default_factory=dict)

    def predictor(self, model: onnx.ModelProto) -> Predictor:
        predictor = replace(Predictor.from_onnx(model, self.name), pipeline=self.pipeline)
        if Metadata.of(model).precision != "fp16":
            return predictor
        device = inference_device()
        network = partial(in_parts, Interpreter(model, device))
        return replace(predictor, network=network, device=device)

    def detections(self, model: onnx.ModelProto, split: str = "val") -> Detections:
        key = digest(model.SerializeToString()), split, self.pipeline
        if key not in self._found:
            images = self.dataset.split(split)
            self._found[key] = self.predictor(model).detect_split(self.dataset, images, SILENT)
        return self._found[key]

    def scores(self, model: onnx.ModelProto, split: str = "val") -> Scores:
        return score(self.detections(model, split), self.dataset.split(split))
