"""From a network's output to detections."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from nasx.common.errors import NasxError
from nasx.data.dataset import Split
from nasx.data.letterbox import Letterbox
from nasx.inference.frames import Frames, Indices, as_input
from nasx.inference.nms import thinned
from nasx.metrics.detections import DETECTION, Detections, places_among_equals
from nasx.metrics.thresholds import Judged
from nasx.models.torch_device import exact_float32

# Images [batch, 3, height, width] to the exported layout, [batch, 4 + classes, boxes].
Network = Callable[[Tensor], Tensor]

CONFIDENCE = 0.001
NMS_IOU = 0.65
PREDICTION_NMS_IOU = 0.45  # AP forgives near duplicates, and people do not
MOST = 300  # detections an image
_BATCH_PIXELS = 1_000_000


class NotFinite(NasxError):
    """A loss or an output turned NaN or infinite."""


def suppress(
    output: Tensor,
    images: Indices,
    letterbox: Letterbox,
    confidence: float = CONFIDENCE,
    most: int | None = MOST,
    iou: float = NMS_IOU,
) -> Detections:
    """Per-class NMS on a batch. A box may carry several labels. `most` None keeps them all."""
    if not output.isfinite().all():
        raise NotFinite("The model's output is not finite (NaN), so it has no score.")
    boxes = output.shape[2]
    scores = output[:, 4:].flatten(1)
    if most is None:
        most = max(int((scores > confidence).sum(1).max()), 1)
    scores, best = scores.topk(min(10 * most, scores.shape[1]))
    labels = best // boxes
    xy, wh = output[:, :4].gather(2, (best % boxes)[:, None].expand(-1, 4, -1)).mT.split(2, 2)
    corners = torch.cat([xy - wh / 2, xy + wh / 2], 2).cpu()
    scores, labels = scores.cpu(), labels.cpu()
    place, rank = torch.nonzero(scores > confidence, as_tuple=True)
    corners, scores, labels = corners[place, rank], scores[place, rank], labels[place, rank]
    found = np.empty(len(place), DETECTION)
    found["image"], found["label"] = images[place.numpy()], labels.numpy()
    found["xyxy"], found["score"] = corners.numpy(), scores.numpy()
    found = thinned(found, iou, most=most)
    found = found[places_among_equals(found["image"]) < most]
    found["xyxy"] = letterbox.to_image(found["image"], found["xyxy"])
    return found


def prediction_iou(scoring_iou: float) -> float:
    """The IoU of the NMS that ships. A model that is scored without one needs none."""
    return 1.0 if scoring_iou == 1 else PREDICTION_NMS_IOU


def as_predicted(detections: Detections, split: Split, scoring_iou: float) -> Judged:
    """Detections that were made for AP, judged as `predict` would show them."""
    return Judged.of(thinned(detections, prediction_iou(scoring_iou)), split)


def batch_size(input_wh: tuple[int, int]) -> int:
    """The images that a network is given at once."""
    width, height = input_wh
    return max(round(_BATCH_PIXELS / (width * height)), 1)


@torch.no_grad()
@exact_float32()
def detect(network: Network, frames: Frames, device: torch.device, iou: float) -> Detections:
    """Everything that `network` finds in a split, as AP is computed from it."""
    batches = frames.in_order(batch_size(frames.letterbox.input_wh))
    most = max(MOST, 2 * frames.split.detection_cap)
    found = [
        suppress(network(as_input(pixels.to(device))), batch, frames.letterbox, most=most, iou=iou)
        for batch, pixels in zip(batches, frames.images(batches), strict=True)
    ]
    return np.concatenate(found)
