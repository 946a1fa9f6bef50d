"""The convolutions of an ONNX file, found by how they are connected.

Exporters and simplifiers name and order the nodes as they like, so neither is relied on.
"""

from collections import defaultdict
from dataclasses import dataclass

import onnx
import torch
from onnx import NodeProto, numpy_helper
from torch import Tensor

from nasx.artifacts.importing.layers import LINEAR, SILU, Layer, Misfit, Norm
from nasx.models.heads.distances import BINS

_OTHER_ACTIVATIONS = {"Clip", "Elu", "HardSigmoid", "HardSwish", "LeakyRelu", "Mish", "PRelu"}
_OTHER_ACTIVATIONS |= {"Relu", "Softplus"}


@dataclass(frozen=True)
class OnnxLayers:
    """A file's layers, and the tensors that hold its head's raw predictions."""

    layers: list[Layer]
    predictions: list[list[str]]  # for each scale, finest first
    strides: tuple[int, ...]  # of those scales


def read_layers(model: onnx.ModelProto, file: object) -> OnnxLayers:
    """The layers in the order that `layers.py` describes."""
    graph = _Graph(model.graph, file)
    nodes = graph.upstream([model.graph.output[0].name])
    convs = [node for node in nodes if graph.is_layer(node)]
    inner = {id(node) for node in graph.upstream([conv.input[0] for conv in convs])}
    strides = _strides(nodes)
    by_stride: dict[float, list[str]] = defaultdict(list)
    for conv in convs:
        if id(conv) not in inner:
            by_stride[strides[conv.output[0]]].append(conv.output[0])
    predictions = [by_stride[stride] for stride in sorted(by_stride)]
    # The coarsest scale depends on the whole neck, so a walk from there meets the trunk in order.
    ordered = graph.upstream([name for scale in reversed(predictions) for name in scale])
    layers = [graph.layer(node) for node in ordered if graph.is_layer(node)]
    layers[:1] = [layer.without_focus() for layer in layers[:1]]
    # A Focus layer halves the map before the first convolution does anything.
    unseen = (layers[0].stride or 1) / _stride(convs[0]) if layers else 1
    return OnnxLayers(layers, predictions, tuple(int(s * unseen) for s in sorted(by_stride)))


def layers_by_weight(model: onnx.ModelProto, file: object) -> dict[str, Layer]:
    """The layers, by the names of their weights."""
    graph = _Graph(model.graph, file)
    return {node.input[1]: graph.layer(node) for node in model.graph.node if graph.is_layer(node)}


class _Graph:
    """A graph's nodes, by the tensors that they make and use."""

    def __init__(self, graph: onnx.GraphProto, file: object) -> None:
        self._file = file
        self._stored = {tensor.name: tensor for tensor in graph.initializer}
        self._makers = {name: node for node in graph.node for name in node.output}
        self._users: dict[str, list[NodeProto]] = defaultdict(list)
        for node in graph.node:
            for name in node.input:
                self._users[name].append(node)

    def upstream(self, tensors: list[str]) -> list[NodeProto]:
        """The nodes that these tensors' values come from. Each follows those that it uses."""
        found: list[NodeProto] = []
        entered: set[int] = set()
        stack = [(name, False) for name in reversed(tensors)]
        while stack:
            name, inputs_are_done = stack.pop()
            node = self._makers.get(name)
            if node is None or node.op_type == "Shape":
                continue
            if inputs_are_done:
                found.append(node)
            elif id(node) not in entered:
                entered.add(id(node))
                stack.append((name, True))
                stack += [(each, False) for each in reversed(node.input)]
        return found

    def is_layer(self, node: NodeProto) -> bool:
        """A convolution, unless it only takes the mean of a side's bins."""
        if "Conv" in node.op_type and node.op_type != "Conv":
            raise Misfit(self._file, f"its layer {_name(node)} is a {node.op_type}")
        return node.op_type == "Conv" and self._constant(node, 1).shape != (1, BINS, 1, 1)

    def layer(self, conv: NodeProto) -> Layer:
        has_bias = len(conv.input) > 2 and conv.input[2]
        weight, last, norm = self._constant(conv, 1), conv, None
        if weight.ndim != 4:
            raise Misfit(self._file, f"its layer {_name(conv)} is not a 2D convolution")
        users = self._users[conv.output[0]]
        if [user.op_type for user in users] == ["BatchNormalization"]:
            (last,) = users
            scale, shift, mean, variance = (self._constant(last, place) for place in range(1, 5))
            epsilon = next((each.f for each in last.attribute if each.name == "epsilon"), 1e-5)
            norm = Norm(scale, shift, mean, variance, epsilon)
        bias = self._constant(conv, 2) if has_bias else None
        return Layer(_name(conv), weight, bias, norm, _stride(conv), self._activation(last))

    def _activation(self, node: NodeProto) -> str:
        following = {user.op_type for user in self._users[node.output[0]]}
        others = following & _OTHER_ACTIVATIONS
        if others:
            return min(others)
        return SILU if following & {"Sigmoid", "Swish"} else LINEAR

    def _constant(self, node: NodeProto, place: int) -> Tensor:
        """An input that is stored in the file, also if it is aliased or of half precision."""
        name = node.input[place]
        while name in self._makers and self._makers[name].op_type in ("Identity", "Cast"):
            name = self._makers[name].input[0]
        maker = self._makers.get(name)
        is_constant = maker is not None and maker.op_type == "Constant"
        stored = maker.attribute[0].t if maker and is_constant else self._stored.get(name)
        if stored is None:
            cause = f"the weights of its layer {_name(node)} are computed, and not stored"
            raise Misfit(self._file, cause)
        return torch.from_numpy(numpy_helper.to_array(stored).astype("float32"))


def _strides(nodes: list[NodeProto]) -> dict[str, float]:
    """Each map's stride, up to a common factor. The families only ever enlarge a map by two."""
    strides: dict[str, float] = defaultdict(lambda: 1.0)
    for node in nodes:
        stride = strides[node.input[0]] if node.input else 1.0
        if node.op_type == "Conv":
            stride *= _stride(node)
        elif node.op_type in ("Resize", "Upsample"):
            stride /= 2
        strides.update(dict.fromkeys(node.output, stride))
    return strides


def _stride(conv: NodeProto) -> int:
    return next((int(each.ints[0]) for each in conv.attribute if each.name == "strides"), 1)


def _name(node: NodeProto) -> str:
    return str(node.name or node.output[0])
