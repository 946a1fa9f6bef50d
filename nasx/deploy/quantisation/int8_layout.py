"""Which convolutions can run in INT8, and which tensors a runtime then wants quantised."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Literal

import onnx

from nasx.deploy.onnx.graph_edits import network_nodes

# The symmetric form, TensorRT's, quantises what convolutions read. The integer form, ONNX
# Runtime's, also quantises what they write, so that whole chains of layers run in integers.
Form = Literal["symmetric", "integer"]
Range = tuple[float, float]

_MOVES = ("MaxPool", "Resize", "Split")  # They only move values, so these keep their scale.
_INTEGER_OPERATORS = (*_MOVES, "Add", "Clip", "Concat", "LeakyRelu", "Mul", "Relu", "Sigmoid")


class Int8Layout:
    """Nodes are known by their place in the graph."""

    def __init__(self, model: onnx.ModelProto, form: Form) -> None:
        graph, self.form = model.graph, form
        self._nodes, self._in_network = list(graph.node), network_nodes(graph)
        self._stored = {tensor.name: tensor for tensor in graph.initializer}
        self._readers: dict[str, list[int]] = defaultdict(list)
        for place, node in enumerate(self._nodes):
            for name in node.input:
                self._readers[name].append(place)
        self.convolutions = [place for place in range(len(self._nodes)) if self._can_be_int8(place)]

    def readers(self, convolutions: Collection[int]) -> dict[str, set[int]]:
        """For each tensor that is quantised, the nodes that read it so."""
        if self.form == "symmetric":
            return self._inputs_only(convolutions)
        return self._inputs_and_outputs(convolutions)

    def shared(self, ranges: Mapping[str, Range]) -> dict[str, Range]:
        """The ranges, widened where several tensors must have one scale."""
        tying = ("Concat",) if self.form == "symmetric" else _MOVES
        groups = {name: {name} for name in ranges}
        for node in self._nodes:
            tied = [name for name in (*node.input, *node.output) if name in groups]
            if node.op_type in tying and tied:
                joined = set().union(*(groups[name] for name in tied))
                groups |= dict.fromkeys(joined, joined)
        return {
            name: (min(ranges[each][0] for each in group), max(ranges[each][1] for each in group))
            for name, group in groups.items()
        }

    def _can_be_int8(self, place: int) -> bool:
        node = self._nodes[place]
        if not (node.op_type == "Conv" and self._in_network[place]):
            return False
        weights = self._stored.get(node.input[1])
        if weights is None or weights.data_type != onnx.TensorProto.FLOAT:
            return False
        following = self._readers[node.output[0]]
        if self.form == "integer":
            # There an INT8 convolution has an INT8 output, and the logits must stay exact.
            return any(self._in_network[reader] for reader in following)
        # TensorRT 8.5 has failed to build a quantised depthwise convolution with its SiLU.
        has_silu = any(self._nodes[reader].op_type == "Sigmoid" for reader in following)
        return not (weights.dims[1] == 1 and has_silu)

    def _inputs_only(self, convolutions: Collection[int]) -> dict[str, set[int]]:
        """TensorRT fuses a convolution with all that follows it, up to the next quantisation."""
        readers: dict[str, set[int]] = defaultdict(set)
        for place in convolutions:
            readers[self._nodes[place].input[0]].add(place)
        for name, own in readers.items():
            # A residual sum takes its skip branch in INT8 too, or it would not be fused.
            sums = (each for each in self._readers[name] if self._nodes[each].op_type == "Add")
            own.update(each for each in sums if self._in_network[each])
        return readers

    def _inputs_and_outputs(self, convolutions: Collection[int]) -> dict[str, set[int]]:
        """ONNX Runtime runs a node in integers only if all of its tensors are quantised."""
        readers: dict[str, set[int]] = defaultdict(set)
        integers: set[str] = set()
        for place, node in enumerate(self._nodes):
            if place in convolutions:
                readers[node.input[0]].add(place)
            elif not (
                node.op_type in _INTEGER_OPERATORS and self._in_network[place]
            ) or not integers.issuperset(_values_read(node)):
                continue
            for name in node.output:
                integers.add(name)
                readers[name].update(self._readers[name])
        return readers


def _values_read(node: onnx.NodeProto) -> list[str]:
    """Its inputs, without those that are only settings."""
    return list(node.input) if node.op_type in ("Add", "Concat", "Mul") else node.input[:1]
