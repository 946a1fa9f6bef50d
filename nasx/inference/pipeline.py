"""How a program prepares a model's images and reads its output, where that differs from nasx."""

from dataclasses import dataclass

from torch import Tensor

from nasx.data.letterbox import PAD
from nasx.inference.nms import thinned
from nasx.metrics.detections import Detections, places_among_equals


@dataclass(frozen=True)
class Pipeline:
    """The defaults are nasx's own."""

    pad: int = PAD
    antialias: bool = False
    one_class_a_box: bool = False  # Its NMS then ignores the classes too.
    nms_iou: float | None = None
    least_score: float = 0.0
    most: int | None = None  # detections an image

    def read(self, output: Tensor) -> Tensor:
        """The output, [batch, 4 + classes, boxes], without the scores that it does not look at."""
        if self.one_class_a_box:
            output[:, 4:] *= output[:, 4:] == output[:, 4:].amax(1, keepdim=True)
        return output

    def kept(self, detections: Detections) -> Detections:
        """They must be by image, and the surest first within each."""
        detections = detections[detections["score"] > self.least_score]
        if self.nms_iou is not None:
            detections = thinned(detections, self.nms_iou, by_class=not self.one_class_a_box)
        ranks = places_among_equals(detections["image"])
        return detections if self.most is None else detections[ranks < self.most]
