"""What a network's graph asks of a machine, counted from one small pass through it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nasx.models.counts import ShapesOnly, convolutions
from nasx.models.detector import Detector
from nasx.spec.candidate import Candidate
from nasx.spec.custom import registered
from nasx.surrogate.encoding import Floats

# A ragged convolution has channel counts or groups that keep it off a runtime's vector kernels.
KINDS = (
    "layers",
    "weights",
    "pixels",
    "values",
    "ragged values",
    "ragged groups",
    "pointwise MACs",
    "spatial MACs",
    "ragged MACs",
    "depthwise MACs",
    "ragged depthwise MACs",
)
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

    @classmethod
    def of(cls, candidate: Candidate, classes: int) -> Self:
        recipe = candidate.recipe
        frozen = candidate.backbone.pretrained_blocks, recipe.frozen_stride
        # A user's part can be registered anew, with other layers.
        code = tuple(registered(*part) for part in candidate.custom_parts)
        key = candidate.architecture(), classes, frozen, code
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
        outputs, per_group, kernel, _ = conv.weight.shape
        groups = conv.inputs // per_group
        if groups > 1:
            ragged = bool(conv.inputs % 4 or outputs != groups)
            kind = "ragged depthwise" if ragged else "depthwise"
        else:
            ragged = bool(conv.inputs % 4 and conv.inputs > 8)
            kind = "ragged" if ragged else "spatial" if kernel > 1 else "pointwise"
        grows = int(conv.values > outputs)  # not after global pooling
        share = _FROZEN if conv.weight in frozen else 1
        for name, scales, amount in (
            ("layers", 0, 1),
            ("weights", 0, conv.weight.numel()),
            ("ragged groups", 0, groups * ragged),
            ("values", grows, conv.values),
            ("ragged values", grows, conv.values * bool(ragged or outputs % 8)),
            (f"{kind} MACs", grows, conv.macs),
        ):
            counts[:, scales, KINDS.index(name)] += amount, amount * share
    return counts, sum(weight.numel() for weight in model.parameters())
