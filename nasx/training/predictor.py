"""Trained weights or an ONNX file, behind one interface."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nasx.common.errors import NasxError
from nasx.common.progress import Progress
from nasx.data.dataset import Dataset, Split
from nasx.data.images import Pixels
from nasx.data.letterbox import Letterbox
from nasx.data.store import ImageStore
from nasx.export.onnx_file import OnnxDetector
from nasx.metrics.detections import Detections
from nasx.models.detector import Deployed
from nasx.spec.trained import TrainedModel
from nasx.training.compute import best_device
from nasx.training.detect import NMS_IOU, PREDICTION_NMS_IOU, Network, detect, suppress
from nasx.training.frames import Frames, as_input
from nasx.training.weights import load_detector


@dataclass(frozen=True)
class Predictor:
    network: Network
    device: torch.device
    input_wh: tuple[int, int]
    classes: list[str]
    precision: str = "fp32"
    nms_iou: float = NMS_IOU

    @classmethod
    def from_weights(cls, trained: TrainedModel) -> Self:
        device, spec = best_device(), trained.candidate
        network = Deployed(load_detector(trained)).to(device)
        return cls(network, device, spec.input_wh, trained.classes, nms_iou=spec.recipe.nms_iou)

    @classmethod
    def from_onnx(cls, path: Path, input_wh: tuple[int, int] | None = None) -> Self:
        model = OnnxDetector(path, input_wh)

        def network(images: Tensor) -> Tensor:
            return torch.from_numpy(np.concatenate([model(x[None].numpy()) for x in images]))

        classes = model.names or [str(label) for label in range(model.classes)]
        cpu = torch.device("cpu")
        return cls(network, cpu, model.input_wh, classes, model.precision)

    def detect_split(self, dataset: Dataset, split: Split, progress: Progress) -> Detections:
        """Detections with the dataset's labels."""
        theirs, own = self.matching_classes(dataset, progress)

        def network(images: Tensor) -> Tensor:
            output = self.network(images)
            matched = output.new_zeros(len(output), 4 + len(dataset.classes), output.shape[2])
            matched[:, :4], matched[:, 4 + theirs] = output[:, :4], output[:, 4 + own]
            return matched

        frames = Frames(ImageStore(split, max(self.input_wh), progress), self.input_wh)
        progress.status(f"Detecting in {len(split):,} images")
        return detect(network, frames, self.device, self.nms_iou)

    @torch.no_grad()
    def detect_image(self, pixels: Pixels, confidence: float) -> Detections:
        letterbox, image = self._input(pixels)
        output = self.network(image)
        return suppress(output, np.array([0]), letterbox, confidence, 1000, PREDICTION_NMS_IOU)

    @torch.no_grad()
    def feature_maps(self, pixels: Pixels) -> dict[str, list[NDArray[np.float32]]]:
        """Per part and scale, the largest value over the channels, without the padding."""
        if not isinstance(self.network, Deployed):
            raise NasxError("Heatmaps need a trained model's folder or a trial, not an ONNX file.")
        letterbox, image = self._input(pixels)
        (x, y), (w, h) = letterbox.corners_xy[0], letterbox.fitted_wh[0]

        def heat(maps: Tensor) -> NDArray[np.float32]:
            whole = torch.nn.functional.interpolate(maps.amax(1, keepdim=True), image.shape[2:])
            return whole[0, 0, y : y + h, x : x + w].cpu().numpy()

        stages = self.network.detector.features(image)
        return {name: list(map(heat, maps)) for name, maps in stages.items()}

    def _input(self, pixels: Pixels) -> tuple[Letterbox, Tensor]:
        letterbox = Letterbox.fit(np.array([pixels.shape[1::-1]]), self.input_wh)
        return letterbox, as_input(torch.from_numpy(letterbox.draw(0, pixels)[None])).to(
            self.device
        )

    def matching_classes(self, dataset: Dataset, progress: Progress) -> tuple[Tensor, Tensor]:
        """Paired labels of the dataset and the model: by name, since their order may differ."""
        count = len(dataset.classes)
        numbers = [str(label) for label in range(count)]
        nameless = numbers in (self.classes, dataset.classes) and set(self.classes) != set(
            dataset.classes
        )
        if nameless and len(self.classes) == count:
            progress.note("One side has no class names, so classes are matched by their order.")
            return torch.arange(count), torch.arange(count)
        if self.classes == dataset.classes:
            return torch.arange(count), torch.arange(count)
        own = {name.casefold(): label for label, name in enumerate(self.classes)}
        own |= {name: label for label, name in enumerate(self.classes)}
        found = [own.get(name, own.get(name.casefold())) for name in dataset.classes]
        pairs = [(theirs, label) for theirs, label in enumerate(found) if label is not None]
        if not pairs:
            raise NasxError(
                f"The model's classes ({', '.join(self.classes[:5])}) match none of the dataset's "
                f"({', '.join(dataset.classes[:5])}). Evaluate it on the data that it is for."
            )
        if missing := [n for n, label in zip(dataset.classes, found, strict=True) if label is None]:
            progress.note(f"The model lacks these classes, which score 0: {', '.join(missing)}.")
        theirs, labels = torch.tensor(pairs).T
        return theirs, labels
