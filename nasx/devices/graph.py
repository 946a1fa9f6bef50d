"""What a device times."""

from dataclasses import dataclass
from typing import Self

import onnx

from nasx.common.files import digest
from nasx.deploy.onnx.file import real_inputs


@dataclass(frozen=True)
class Graph:
    """An ONNX file's bytes."""

    data: bytes
    key: str  # the same for any weights
    input_size: str = ""  # WIDTHxHEIGHT for an image, and else the whole shape

    @classmethod
    def of(cls, model: onnx.ModelProto) -> Self:
        sides = [dim.dim_value for dim in real_inputs(model)[0].type.tensor_type.shape.dim]
        is_image = sides[1:2] == [3]
        input_size = "x".join(map(str, reversed(sides[2:]) if is_image else sides))
        return cls(model.SerializeToString(), _structure(model), input_size)


def _structure(model: onnx.ModelProto) -> str:
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    values: dict[str, object] = {
        entry.name: [place, entry.type.SerializeToString().hex()]
        for place, entry in enumerate(real_inputs(model))
    }
    steps: list[object] = [[(entry.domain, entry.version) for entry in model.opset_import]]
    for node in model.graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            constants[node.output[0]] = node.attribute[0].t
        elif node.op_type == "Identity" and node.input[0] in constants:
            # Exporters share tensors that happen to be equal, which depends on the weights.
            constants[node.output[0]] = constants[node.input[0]]
        else:
            inputs = [
                _constant(constants[name], node) if name in constants else values.get(name)
                for name in node.input
            ]
            attributes = [digest(attribute.SerializeToString()) for attribute in node.attribute]
            steps.append([node.domain, node.op_type, inputs, attributes])
            values |= {name: [len(steps), place] for place, name in enumerate(node.output)}
    functions = [function.SerializeToString() for function in model.functions]
    return digest(steps, [values.get(entry.name) for entry in model.graph.output], *functions)


def _constant(tensor: onnx.TensorProto, user: onnx.NodeProto) -> object:
    """A weight counts by its shape. A constant that sets shapes counts by its value too."""
    sets_shapes = user.op_type in ("Resize", "Upsample", "Range")
    if sets_shapes or tensor.data_type == onnx.TensorProto.INT64:
        return onnx.numpy_helper.to_array(tensor).tolist()
    return [tensor.data_type, *tensor.dims]
