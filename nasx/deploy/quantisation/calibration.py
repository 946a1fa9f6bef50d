"""Each tensor's INT8 range, and how much each layer's rounding would harm the detections.

A value counts by the squared gradient of the detections with respect to it. So a range spends no
steps on values that change nothing, such as the far negative inputs of a SiLU.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor

from nasx.deploy.quantisation.int8_layout import Form, Int8Layout, Range
from nasx.deploy.quantisation.interpreter import Interpreter
from nasx.deploy.quantisation.qdq import weight_scales

_BINS = 1024
_CLIPS = np.geomspace(1, 0.05, 20)  # shares of a tensor's extreme values that a range may end at
_EVEN_SHARE = 0.1  # of the mean weight, which every value gets for the sake of other images
_BOX_WEIGHT = 2.0  # A box that is off by a tenth is about as bad as a score off by 0.25.
_LEAST_SCORE = 1e-3


def traits(output: Tensor, reference: Tensor) -> Tensor:
    """The output in units where equal distances harm about equally, near `reference`."""
    sureness = reference[:, 4:].amax(1, keepdim=True).sqrt()
    sizes = reference[:, 2:4].abs().clamp(min=1).repeat(1, 2, 1)
    boxes = output[:, :4] / sizes * sureness * _BOX_WEIGHT
    return torch.cat([boxes, (output[:, 4:] + _LEAST_SCORE).sqrt()], 1)


@dataclass(frozen=True)
class _Histogram:
    """A tensor's values, weighted by how much they matter."""

    values: NDArray[np.float64]
    weights: NDArray[np.float64]

    def harm(self, ranges: NDArray[np.float64], form: Form) -> NDArray[np.float64]:
        """Of clipping and rounding, for each of [ranges, 2]."""
        low, high = ranges[:, :1], ranges[:, 1:]
        if form == "symmetric":
            high = np.maximum(high, -low)
            low = -high
        outside = self.values - self.values.clip(low, high)
        rounding = ((high - low) / 255) ** 2 / 12
        return np.asarray(np.where(outside == 0, rounding, outside**2) @ self.weights)

    def best_range(self, form: Form) -> Range:
        lows, highs = self.values[0] * _CLIPS, self.values[-1] * _CLIPS
        if form == "integer":
            lows, highs = map(np.ravel, np.meshgrid(lows, highs))
        ranges = np.column_stack([lows, highs])
        low, high = ranges[self.harm(ranges, form).argmin()].tolist()
        return low, high


@dataclass(frozen=True)
class Calibration:
    """What a few training images show about a float graph."""

    ranges: dict[str, Range]  # by tensor
    harms: dict[int, float]  # by convolution, if it alone were in INT8

    @classmethod
    def of(cls, model: onnx.ModelProto, layout: Int8Layout, images: Sequence[Tensor]) -> Self:
        """Each of `images` is [1, 3, height, width]."""
        interpreter, form = Interpreter(model, images[0].device), layout.form
        names = list(layout.readers(layout.convolutions))
        weights = {place: model.graph.node[place].input[1] for place in layout.convolutions}
        histograms, squares = _gathered(interpreter, names, list(weights.values()), images)
        ranges = {name: histograms[name].best_range(form) for name in names}
        tensor_harms = {
            name: histograms[name].harm(np.array([bounds]), form).item()
            for name, bounds in layout.shared(ranges).items()
        }
        harms = {}
        for place, name in weights.items():
            values = interpreter.stored[name].detach().cpu().numpy()
            scales = weight_scales(values, form).reshape(-1, 1, 1, 1)
            errors = np.rint(values / scales) * scales - values
            harms[place] = float((errors**2 * squares[name]).sum())
            harms[place] += sum(tensor_harms[each] for each in layout.readers([place]))
        return cls(ranges, harms)


def _gathered(
    interpreter: Interpreter, names: list[str], weights: list[str], images: Sequence[Tensor]
) -> tuple[dict[str, _Histogram], dict[str, NDArray[np.float32]]]:
    """The histogram of each named tensor, and the summed squared gradient of each weight."""
    bounds = _extremes(interpreter, names, images)
    counts = {name: np.zeros(_BINS) for name in names}
    squares = {name: torch.zeros_like(interpreter.stored[name]) for name in weights}
    for name in weights:
        interpreter.stored[name].requires_grad_(True)
    rng = torch.Generator().manual_seed(0)
    wanted = [*names, *weights]
    for image in images:
        tensors = interpreter.tensors(image.clone().requires_grad_(True), wanted)
        found = traits(tensors[interpreter.output], tensors[interpreter.output].detach())
        # Along a random direction, a squared gradient is on average that of all traits together.
        direction = torch.randn(found.shape, generator=rng).to(found.device)
        # Given the direction as an argument, torch would import SymPy to check its shape.
        gradients = torch.autograd.grad((found * direction).sum(), [tensors[n] for n in wanted])
        for name, gradient in zip(wanted, gradients, strict=True):
            if name in squares:
                squares[name].addcmul_(gradient, gradient)
            else:
                counts[name] += _weighted_counts(tensors[name].detach(), gradient, bounds[name])
    histograms = {
        name: _Histogram(np.linspace(*bounds[name], _BINS), counts[name]) for name in names
    }
    return histograms, {name: square.cpu().numpy() for name, square in squares.items()}


def _weighted_counts(values: Tensor, gradient: Tensor, bounds: Range) -> NDArray[np.float32]:
    low, high = bounds
    bins = (_flat(values) - low).mul_((_BINS - 1) / (high - low)).add_(0.5).int()
    weights = _flat(gradient).square()
    weights += _EVEN_SHARE * weights.mean()
    return bins.bincount(weights, _BINS).cpu().numpy()


def _flat(tensor: Tensor) -> Tensor:
    """In the order in which a channels-last tensor is stored, which spares a copy."""
    return tensor.movedim(1, -1).flatten()


@torch.no_grad()
def _extremes(
    interpreter: Interpreter, names: list[str], images: Sequence[Tensor]
) -> dict[str, Range]:
    """Every range holds 0, and is never empty."""
    bounds = dict.fromkeys(names, (0.0, 1e-6))
    for image in images:
        tensors = interpreter.tensors(image, names)
        for name, (low, high) in bounds.items():
            least, most = map(float, _flat(tensors[name]).aminmax())
            bounds[name] = min(low, least), max(high, most)
    return bounds
