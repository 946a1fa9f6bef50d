"""The names of the nodes that decode a graph's boxes, by which a runtime keeps them in float32."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onnx import GraphProto

# They count back from the output, where the values are pixels and rounding costs most.
DECODING_NAMES = tuple(f"decode{number}" for number in range(32))


def name_decoding(graph: "GraphProto") -> None:
    """Give the graph's decoding nodes the `DECODING_NAMES`."""
    from nasx.deploy.onnx.graph_edits import decoding_nodes

    for node, name in zip(reversed(decoding_nodes(graph)), DECODING_NAMES, strict=False):
        node.name = name
