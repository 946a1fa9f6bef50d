"""The pixel values that an ONNX file expects, which its first layer shows."""

from enum import Enum, auto
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from nasx.data.letterbox import PAD

_FOCUS_CHANNELS = 12  # YOLOX's first convolution takes four subsampled images.
_WEIGHT_PLACES = {"Conv": 1, "ConvInteger": 1, "QLinearConv": 3}
_ALIASES = ("Cast", "DequantizeLinear", "Identity", "QuantizeLinear")
_ARITHMETIC = ("Add", "Div", "Mul", "Sub")
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32).reshape(3, 1, 1)
_IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32).reshape(3, 1, 1)
_GRAIN = 10  # the deviation of the pixels of a grainy grey image, in 0..255
_MOST_RESPONSE = 20  # of a first layer to that image. A batch norm keeps it to a few units.


class PixelValues(Enum):
    """How an image is written as numbers."""

    RGB = auto()  # in 0..1
    BGR_BYTES = auto()  # in 0..255, as YOLOX takes it
    NORMALISED = auto()  # RGB by ImageNet's mean and deviation, as YOLOX's "legacy" weights take it

    def of(self, image: NDArray[np.float32]) -> NDArray[np.float32]:
        """From RGB in 0..1, [batch, 3, height, width]."""
        if self is PixelValues.BGR_BYTES:
            return image[:, ::-1] * 255
        if self is PixelValues.NORMALISED:
            return (image - _IMAGENET_MEAN) / _IMAGENET_STD
        return image


def pixel_values_of(model: onnx.ModelProto, *, one_box_a_cell: bool) -> PixelValues:
    """YOLOX and the early YOLOv5 both begin with Focus, but YOLOv5 has three boxes a cell."""
    if not begins_with_focus(model):
        return PixelValues.RGB
    layer = _first_layer(model)
    fits_bytes = takes_bytes(*layer) if layer else None
    if fits_bytes is None:
        fits_bytes = one_box_a_cell
    if fits_bytes:
        return PixelValues.BGR_BYTES
    return PixelValues.NORMALISED if one_box_a_cell else PixelValues.RGB


def takes_bytes(weight: NDArray[Any], bias: NDArray[Any]) -> bool | None:
    """Whether a first layer, with its norm folded in, was trained on values in 0..255.

    One that was trained on small values overshoots on them many times over. One without a bias has
    not been trained, and does not tell.
    """
    if not bias.any():
        return None
    filters = weight.reshape(len(weight), -1).astype(np.float64)
    to_grey = PAD * filters.sum(1) + bias
    to_grain = _GRAIN * np.linalg.norm(filters, axis=1)
    return bool(np.sqrt(np.mean(to_grey**2 + to_grain**2)) <= _MOST_RESPONSE)


def begins_with_focus(model: onnx.ModelProto) -> bool:
    """Whether the image is sliced up before the first convolution, which takes 12 channels."""
    first = next((node for node in model.graph.node if node.op_type in _WEIGHT_PLACES), None)
    if first is None:
        return False
    aliases = {node.output[0]: node for node in model.graph.node if node.op_type in _ALIASES}
    name = first.input[_WEIGHT_PLACES[first.op_type]]
    while name in aliases:
        name = aliases.pop(name).input[0]
    shape = next((list(each.dims) for each in model.graph.initializer if each.name == name), [])
    return len(shape) == 4 and shape[1] == _FOCUS_CHANNELS


def _first_layer(model: onnx.ModelProto) -> tuple[NDArray[Any], NDArray[Any]] | None:
    """Its weight and bias, if both are stored as they are, and it gets the input's own values."""
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type == "Conv" and len(node.input) == 3 and stored.keys() >= {*node.input[1:]}:
            weight, bias = (numpy_helper.to_array(stored[name]) for name in node.input[1:])
            return weight, bias
        if node.op_type in (*_WEIGHT_PLACES, *_ARITHMETIC):
            break
    return None
