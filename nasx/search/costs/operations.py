"""What a network's graph asks of a machine, counted from one small pass through it."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np

from nasx.models.counts import ShapesOnly, convolutions
from nasx.models.detector import Detector
from nasx.spec.candidate import Candidate
from nasx.spec.custom import registered
from nasx.surrogate.encoding import Floats
from nasx.surrogate.work import FIXED, KINDS, convolution_work

_MACS = np.char.endswith(KINDS, "MACs")
_DEPTHWISE = np.char.endswith(KINDS, "depthwise MACs")
_FROZEN = 0.35  # of a trained layer's time, for one that has only a forward pass
_SIDE = 64
_counted: dict[tuple[object, ...], tuple[Floats, int]] = {}


@dataclass(frozen=True)
class Operations:
    """How much of each of the KINDS a candidate has."""

    inference: Floats  # by kind, for one image
    training: Floats  # by kind, for one step
    parameters: int
    network: Hashable  # equal for candidates that differ only in their input or their training

    @classmethod
    def of(cls, candidate: Candidate, classes: int) -> Self:
        recipe = candidate.recipe
        frozen = candidate.backbone.pretrained_blocks, recipe.frozen_stride
        # A user's part can be registered anew, with other layers.
        code = tuple(registered(*part) for part in candidate.custom_parts)
        network = candidate.architecture()
        key = network, classes, frozen, code
        if key not in _counted:
            _counted[key] = _count(candidate, classes)
        counts, parameters = _counted[key]
        area = np.prod(candidate.input_wh) / _SIDE**2
        passes = 2 if recipe.adversarial_gain else 1
        inference, training = counts[0], counts[1] * passes
        return cls(
            inference[0] + inference[1] * area,
            training[0] + training[1] * area * recipe.batch_size,
            parameters,
            network,
        )

    @property
    def macs(self) -> int:
        return round(float(self.inference[_MACS].sum()))

    @property
    def depthwise_share(self) -> float:
        return float(self.inference[_DEPTHWISE].sum() / self.macs)


def _count(candidate: Candidate, classes: int) -> tuple[Floats, int]:
    """[inference or training, fixed or growing with the area, kinds], and the parameters."""
    with ShapesOnly():
        model = Detector(candidate, classes)
    frozen_layers = model.pretrained(candidate.recipe.frozen_stride or 0)
    frozen = {weight for layer in frozen_layers for weight in layer.parameters(recurse=False)}
    counts = np.zeros((2, 2, len(KINDS)))
    counts[:, 1, KINDS.index("pixels")] = _SIDE**2
    for conv in convolutions(model, (_SIDE, _SIDE)):
        work = convolution_work(conv.weight.shape, conv.inputs, conv.values)
        grows = ~FIXED & (conv.values > len(conv.weight))  # not after global pooling
        parts = np.array([work * ~grows, work * grows])
        counts += parts, parts * (_FROZEN if conv.weight in frozen else 1)
    return counts, sum(weight.numel() for weight in model.parameters())
