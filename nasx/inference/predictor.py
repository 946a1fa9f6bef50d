"""Trained weights or an ONNX file, behind one interface."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor

from nasx.artifacts.imported import ImportedModel
from nasx.artifacts.trained import TrainedModel
from nasx.artifacts.weights import pixel_range_of, seen_by
from nasx.common.errors import NasxError
from nasx.common.progress import SILENT, Progress, count
from nasx.data.class_names import MERGED
from nasx.data.class_pairs import ClassPairs, merges_classes
from nasx.data.dataset import Dataset, Split
from nasx.data.images import Pixels
from nasx.data.letterbox import Letterbox
from nasx.data.pixel_range import PixelRange
from nasx.data.seen import SeenImages
from nasx.data.store import DecodedFile, ImageStore
from nasx.data.threads import pixel_pool
from nasx.deploy.onnx.box_format import BoxFormat
from nasx.deploy.onnx.layouts import Layout
from nasx.inference.detect import NMS_IOU, Network, as_predicted, detect, prediction_iou, suppress
from nasx.inference.frames import Frames, as_input
from nasx.inference.networks import OnnxNetwork, TorchNetwork, torch_network
from nasx.inference.pipeline import Pipeline
from nasx.metrics.detections import Detections, rows_with
from nasx.metrics.misreads import SUSPECT_AP50, is_far_better, other_class_order
from nasx.metrics.thresholds import Judged
from nasx.metrics.voc import voc_ap50
from nasx.models.torch_device import exact_float32, inference_device

EXPORT_PIXELS = 12_000_000  # of input, in which ONNX Runtime gains the time that an export takes
_PROBE_IMAGES = 32  # on which other readings of a file's boxes are tried
_LEAST_AP50 = 0.1  # that confirms a pairing for which only the order of some classes speaks


@dataclass(frozen=True)
class Predictor:
    """A model that is ready to detect. `name` is for messages."""

    name: str
    network: Network
    device: torch.device
    input_wh: tuple[int, int]
    classes: list[str]
    precision: str = "fp32"
    nms_iou: float = NMS_IOU
    pixel_range: PixelRange | None = None  # None takes the range of the images that it is given.
    seen: SeenImages = field(default_factory=SeenImages.none)
    by_nasx: bool = True
    has_names: bool = True
    confidence: float | None = None  # its own threshold
    pipeline: Pipeline = field(default_factory=Pipeline)

    @classmethod
    def from_weights(cls, trained: TrainedModel, name: str) -> Self:
        device = inference_device()
        is_imported = isinstance(trained, ImportedModel)
        numbers = [str(label) for label in range(len(trained.classes))]
        return cls(
            name,
            torch_network(trained, device),
            device,
            trained.candidate.input_wh,
            trained.classes,
            nms_iou=trained.candidate.scoring_nms_iou,
            pixel_range=pixel_range_of(trained),
            seen=seen_by(trained),
            by_nasx=not is_imported,
            has_names=not is_imported or trained.classes != numbers,
            confidence=trained.confidence,
        )

    @classmethod
    def from_onnx(cls, model: onnx.ModelProto, name: str) -> Self:
        network = OnnxNetwork.of(model, name)
        detector = network.detector
        metadata = detector.metadata
        numbers = [str(label) for label in range(detector.classes)]
        return cls(
            name,
            network,
            torch.device("cpu"),
            detector.input_wh,
            detector.names or numbers,
            detector.layer_precision,
            1.0 if detector.layout.is_list else metadata.nms_iou or NMS_IOU,
            metadata.pixel_range,
            metadata.seen_by_model(detector.names),
            metadata.by_nasx,
            has_names=metadata.by_nasx or detector.names not in (None, numbers),
            confidence=metadata.confidence,
        )

    def for_images(self, count: float) -> Self:
        """On a CPU, it is exported to ONNX Runtime if this many images make up for the export."""
        is_long = count * math.prod(self.input_wh) >= EXPORT_PIXELS
        if not (is_long and self.device.type == "cpu" and isinstance(self.network, TorchNetwork)):
            return self
        from nasx.deploy.onnx.to_onnx import to_onnx

        try:
            graph = to_onnx(self.network.detector, self.classes)
            return replace(self, network=OnnxNetwork.of(graph, self.name))
        except Exception:
            # A user's own part can fail to export in any way, and torch still runs it.
            return self

    def as_trained_on(self, dataset: Dataset, progress: Progress) -> Dataset:
        """The dataset, with its classes merged into one if this model's were."""
        if not merges_classes(dataset.classes, self.classes):
            return dataset
        progress.note(
            f"{self.name} has the one class that single_cls makes, so the dataset's "
            f"{len(dataset.classes)} classes are merged."
        )
        splits = {name: _with_one_class(split) for name, split in dataset.splits.items()}
        return replace(dataset, classes=MERGED, splits=splits)

    def detect_split(self, dataset: Dataset, split: Split, progress: Progress) -> Detections:
        """Detections with the dataset's labels. A model that is evidently misread is refused."""
        pairs = ClassPairs.of(dataset.classes, self.classes)
        for note in self._notes(dataset.classes, pairs):
            progress.note(note)
        if pairs.by_order and len(dataset.classes) < len(self.classes):
            return self._detect_first_classes(dataset.classes, split, progress)
        return self._detect_checked(dataset.classes, split, pairs, progress)

    def _notes(self, classes: list[str], pairs: ClassPairs) -> Iterator[str]:
        """What a score on these classes rests on."""
        if pairs.by_order:
            yield "One side has no class names, so classes are matched by their order."
        for own, other in pairs.renamed(classes, self.classes).items():
            yield f"The class '{other}' of {self.name} is taken to be the dataset's '{own}'."
        missing = pairs.missing(classes)
        if missing:
            yield f"{self.name} lacks these classes, which score 0: {', '.join(missing)}."
        network = self.network
        if isinstance(network, OnnxNetwork) and network.detector.layout is Layout.AFTER_NMS:
            yield (
                f"{self.name} is scored with its own NMS, which drops faint detections and so "
                "understates its AP. For the full AP, export it without NMS."
            )

    def _detect_checked(
        self, classes: list[str], split: Split, pairs: ClassPairs, progress: Progress
    ) -> Detections:
        detections = self._detect(split, pairs, progress)
        if len(split.boxes):
            self._check_box_format(split, pairs, detections)
            if pairs.by_order or not self.has_names:
                self._check_class_order(classes, split, detections)
        return detections

    def _detect_first_classes(
        self, classes: list[str], split: Split, progress: Progress
    ) -> Detections:
        """For nameless labels. The model's further classes can show that the ids mean others."""
        numbers = [str(label) for label in range(len(self.classes))]
        widened = replace(split, category_ids=list(numbers))
        pairs = ClassPairs.of(numbers, self.classes)
        detections = self._detect_checked(numbers, widened, pairs, progress)
        detections = detections[detections["label"] < len(classes)]
        if len(split.boxes) and voc_ap50(detections, split) < _LEAST_AP50:
            raise NasxError(
                f"The dataset has no class names, and its ids do not seem to be the first "
                f"{len(classes)} of the {len(numbers)} classes of {self.name}. List its names in a "
                "data.yaml or a classes.txt."
            )
        return detections

    def judge(self, detections: Detections, split: Split) -> Judged:
        """The detections of `detect_split`, as `detect_images` would give them."""
        return as_predicted(detections, split, self.nms_iou)

    def frames(self, split: Split, progress: Progress = SILENT, *, reused: bool = True) -> Frames:
        """The split's images as this model is given them."""
        if split.pixel_range and self.pixel_range:
            split = replace(split, pixel_range=self.pixel_range)
        file = DecodedFile.for_scoring(split, self.input_wh, antialias=self.pipeline.antialias)
        store = ImageStore(file, progress)
        return Frames(store, self.input_wh, pad=self.pipeline.pad, reused=reused)

    def _detect(self, split: Split, pairs: ClassPairs, progress: Progress = SILENT) -> Detections:
        in_dataset, in_model = 4 + torch.tensor([pairs.in_dataset, pairs.in_model])

        def network(images: Tensor) -> Tensor:
            output = self.network(images)
            paired = output.new_zeros(len(output), 4 + len(split.category_ids), output.shape[2])
            paired[:, :4] = output[:, :4]
            paired[:, in_dataset] = output[:, in_model]
            return self.pipeline.read(paired)

        frames = self.frames(split, progress, reused=False)
        progress.status(f"Detecting in {count(len(split), 'image')}")
        return self.pipeline.kept(detect(network, frames, self.device, self.nms_iou))

    def _check_box_format(self, split: Split, pairs: ClassPairs, detections: Detections) -> None:
        """Labels can show a format that the file's output did not show by itself."""
        if not isinstance(self.network, OnnxNetwork) or self.network.detector.metadata.by_nasx:
            return
        own_ap50 = voc_ap50(detections, split)
        if own_ap50 > SUSPECT_AP50:
            return
        probe = split.subset(split.labelled & (split.labelled.cumsum() <= _PROBE_IMAGES))
        scores = {}
        for corners, fractions in itertools.product((False, True), repeat=2):
            network = replace(self.network, box_format=BoxFormat(corners, fractions))
            found = replace(self, network=network)._detect(probe, pairs)
            scores[network.box_format] = voc_ap50(found, probe)
        best = max(scores, key=scores.__getitem__)
        if is_far_better(scores[best], scores[self.network.box_format]):
            raise NasxError(
                f"The boxes of {self.name} seem to be {best}. Export it with {BoxFormat()}."
            )

    def _check_class_order(self, classes: list[str], split: Split, detections: Detections) -> None:
        order = other_class_order(detections, split)
        if order:
            names = ", ".join(classes[label] for label in order[:20])
            raise NasxError(
                f"The classes of {self.name} and of the dataset can only be matched by their "
                f"order, which differs: the model's seem to be {names}. Give both their class "
                "names. An ONNX file keeps them in its metadata, under 'names'."
            )

    @torch.no_grad()
    @exact_float32()
    def detect_images(self, images: Sequence[Pixels], confidence: float) -> list[Detections]:
        """For each image of one batch, all that is above the threshold, however much that is."""
        letterbox, batch = self._input(*images)
        numbers, iou = np.arange(len(images)), prediction_iou(self.nms_iou)
        found = suppress(self.network(batch), numbers, letterbox, confidence, None, iou)
        return [found[rows] for rows in rows_with(numbers, found["image"])]

    @torch.no_grad()
    def feature_maps(self, pixels: Pixels) -> dict[str, dict[int, NDArray[np.float32]]]:
        """By part and stride, the largest value over the channels, without the padding."""
        assert isinstance(self.network, TorchNetwork)
        letterbox, image = self._input(pixels)
        (x, y), (w, h) = letterbox.corners_xy[0], letterbox.fitted_wh[0]

        def heat(maps: Tensor) -> NDArray[np.float32]:
            whole = torch.nn.functional.interpolate(maps.amax(1, keepdim=True), image.shape[2:])
            return whole[0, 0, y : y + h, x : x + w].cpu().numpy()

        stages = self.network.detector.features(image)
        return {part: {s: heat(x) for s, x in maps.items()} for part, maps in stages.items()}

    def _input(self, *images: Pixels) -> tuple[Letterbox, Tensor]:
        sizes_wh = np.array([pixels.shape[1::-1] for pixels in images])
        letterbox = Letterbox.fit(sizes_wh, self.input_wh)
        with pixel_pool() as pool:
            canvases = list(pool.map(letterbox.draw, range(len(images)), images))
        return letterbox, as_input(torch.from_numpy(np.stack(canvases))).to(self.device)


def _with_one_class(split: Split) -> Split:
    boxes = split.boxes.copy()
    boxes["label"] = 0
    return replace(split, boxes=boxes, category_ids=split.category_ids[:1])
