"""An exported graph, run by torch, with gradients and with the rounding of its precision.

ONNX Runtime gives no gradients, and on a CPU it computes a float16 graph in float32.
"""

import operator
from collections.abc import Callable, Collection
from typing import Any

import onnx
import torch
from torch import Tensor
from torch.nn import functional as F

from nasx.common.errors import NasxError

_TYPES = {onnx.TensorProto.FLOAT: torch.float32, onnx.TensorProto.FLOAT16: torch.float16}
_TYPES[onnx.TensorProto.INT64] = torch.int64


def _sliced(x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor, steps: Any = None) -> Tensor:
    index = [slice(None)] * x.ndim
    for place, axis in enumerate(axes.tolist()):
        step = 1 if steps is None else int(steps[place])
        index[axis] = slice(int(starts[place]), int(ends[place]), step)
    return x[tuple(index)]


def _quantised(x: Tensor, scale: Tensor, zero: Tensor, **_: Any) -> Tensor:
    """Whole numbers, as floats less the zero point. The gradient passes straight through."""
    limits = torch.iinfo(zero.dtype)
    offset = int(zero.flatten()[0])
    steps = (x / _by_channel(scale)).clamp(limits.min - offset, limits.max - offset)
    return steps + (steps.round() - steps).detach()


def _by_channel(scale: Tensor) -> Tensor:
    return scale.view(-1, 1, 1, 1) if scale.ndim else scale


def _convolved(*tensors: Any, strides: Any = 1, pads: Any = (0, 0), **others: Any) -> Tensor:
    x, weights, bias, *_ = *tensors, None
    dilations, groups = others.get("dilations", 1), others.get("group", 1)
    return F.conv2d(x, weights, bias, strides, pads[:2], dilations, groups)


def _max_pooled(
    x: Tensor,
    kernel_shape: Any,
    strides: Any = 1,
    pads: Any = (0, 0),
    dilations: Any = 1,
    ceil_mode: int = 0,
) -> Tensor:
    return F.max_pool2d(x, kernel_shape, strides, pads[:2], dilations, bool(ceil_mode))


def _averaged(
    x: Tensor, kernel_shape: Any, strides: Any = 1, pads: Any = (0, 0), **flags: int
) -> Tensor:
    rounds_up, counts_padding = (
        bool(flags.get(each)) for each in ("ceil_mode", "count_include_pad")
    )
    return F.avg_pool2d(x, kernel_shape, strides, pads[:2], rounds_up, counts_padding)


def _resized(x: Tensor, roi: Any, scales: Any, sizes: Any = None, **settings: Any) -> Tensor:
    mode = {b"nearest": "nearest", b"linear": "bilinear", b"cubic": "bicubic"}[settings["mode"]]
    at_corners = settings.get("coordinate_transformation_mode") == b"align_corners"
    size, factors = (None, scales[2:].tolist()) if sizes is None else (sizes[2:].tolist(), None)
    return F.interpolate(x, size, factors, mode, at_corners or None)


_OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "AveragePool": _averaged,
    "BatchNormalization": lambda x, scale, shift, mean, variance, epsilon=1e-5, **_: F.batch_norm(
        x, mean, variance, scale, shift, eps=epsilon
    ),
    "Cast": lambda x, to: x.to(_TYPES[to]),
    "Clip": torch.clamp,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _convolved,
    "DequantizeLinear": lambda x, scale, zero, **_: x * _by_channel(scale),
    "Div": operator.truediv,
    "Erf": torch.erf,
    "Exp": torch.exp,
    "Gather": lambda x, places, axis=0: x[(slice(None),) * axis + (places,)],
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: (alpha * x + beta).clamp(0, 1),
    "LeakyRelu": lambda x, alpha=0.01: F.leaky_relu(x, alpha),
    "MatMul": operator.matmul,
    "MaxPool": _max_pooled,
    "Mul": operator.mul,
    "QuantizeLinear": _quantised,
    "ReduceMean": lambda x, axes, keepdims=1: x.mean(axes, keepdim=bool(keepdims)),
    "ReduceSum": lambda x, axes, keepdims=1: x.sum(axes.tolist(), keepdim=bool(keepdims)),
    "Relu": torch.relu,
    "Reshape": lambda x, shape: x.reshape(shape.tolist()),
    "Resize": _resized,
    "Shape": lambda x: torch.tensor(x.shape, device=x.device),
    "Sigmoid": torch.sigmoid,
    "Slice": _sliced,
    "Softmax": lambda x, axis=-1: x.softmax(axis),
    "Softplus": F.softplus,
    "Split": lambda x, sizes, axis=0: x.split(sizes.tolist(), axis),
    "Sub": operator.sub,
    "Tanh": torch.tanh,
    "Transpose": lambda x, perm: x.permute(perm),
    "Unsqueeze": lambda x, axes: x.unsqueeze(int(axes)),
}
# In float16, torch gives these the float32 result, rounded, so they need no conversions.
_ROUNDED_ONCE = {"Add", "Cast", "Concat", "Mul", "Relu", "Sigmoid", "Split"}


class Interpreter:
    """Runs one of nasx's own graphs, on any number of images. `stored` holds its initializers."""

    def __init__(self, model: onnx.ModelProto, device: torch.device) -> None:
        graph = model.graph
        unknown = {node.op_type for node in graph.node} - _OPERATORS.keys()
        if unknown:
            raise NasxError(
                f"nasx cannot lower the precision of a network with the operator {min(unknown)}. "
                "Export it in FP32, and let the runtime choose its precision."
            )
        self._input, self.output = graph.input[0].name, graph.output[0].name
        self._steps = [
            (node, {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute})
            for node in graph.node
        ]
        self._last_reads = {
            name: place for place, node in enumerate(graph.node) for name in node.input
        }
        self.stored = {tensor.name: _stored(tensor, device) for tensor in graph.initializer}

    def __call__(self, images: Tensor) -> Tensor:
        return self.tensors(images)[self.output]

    def tensors(self, images: Tensor, names: Collection[str] = ()) -> dict[str, Tensor]:
        """The output and these tensors, by name. The others are freed once they have been read."""
        values = self.stored | {self._input: images}
        wanted = {*names, self.output}
        for place, (node, attributes) in enumerate(self._steps):
            outputs = _applied(node.op_type, [values.get(name) for name in node.input], attributes)
            values.update(zip(node.output, outputs, strict=True))
            for name in node.input:
                if self._last_reads[name] == place and name not in wanted:
                    values.pop(name, None)
        return {name: values[name] for name in wanted}


def _stored(tensor: onnx.TensorProto, device: torch.device) -> Tensor:
    values = torch.from_numpy(onnx.numpy_helper.to_array(tensor).copy()).to(device)
    # The images come channels-last, so other weights would be reordered at every call.
    return values.to(memory_format=torch.channels_last) if values.ndim == 4 else values


def _applied(op_type: str, inputs: list[Any], attributes: dict[str, Any]) -> list[Tensor]:
    """A node's outputs. As on a GPU, float16 is summed in float32, and each result is rounded."""
    is_widened = inputs[0].dtype is torch.float16 and op_type not in _ROUNDED_ONCE
    if is_widened:
        inputs = list(map(_widened, inputs))
    found = _OPERATORS[op_type](*inputs, **attributes)
    outputs = found if isinstance(found, tuple) else (found,)
    return [each.half() if is_widened and each.is_floating_point() else each for each in outputs]


def _widened(tensor: Tensor | None) -> Tensor | None:
    return tensor.float() if tensor is not None and tensor.dtype is torch.float16 else tensor
