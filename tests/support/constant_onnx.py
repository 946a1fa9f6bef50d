"""ONNX detectors that always give the same boxes, so that their right score is known."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SIDE = 128


def constant_detector(path, boxes, names, *, corners=False, fractions=False, grid=False):
    """`boxes` are (label, x0, y0, x1, y1) in input pixels. A `grid` adds unsure boxes all over."""
    rows = [(*box, 0.9) for box in boxes]
    if grid:
        cells = [(x, y) for x in range(8, SIDE, 16) for y in range(8, SIDE, 16)]
        rows += [(0, x - 5, y - 6, x + 5 + y % 3, y + 6 + x % 3, 0.0) for x, y in cells]
    output = np.zeros((1, 6, 84), np.float32)
    for column, (label, x0, y0, x1, y1, score) in enumerate(rows):
        values = (x0, y0, x1, y1) if corners else ((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0)
        output[0, :4, column] = np.divide(values, SIDE if fractions else 1)
        output[0, 4 + label, column] = score
    return constant_output(path, output, names)


def constant_output(path, output, names=None, *, then=(), **stored):
    """The nodes in `then` go on from the tensor "constant", and may read the `stored` arrays."""
    constants = {"kernel": np.zeros((4, 3, 3, 3), np.float32), "boxes": np.float32(output)} | stored
    nodes = [
        helper.make_node("Conv", ["images", "kernel"], ["maps"], pads=[1] * 4),
        helper.make_node("ReduceMean", ["maps"], ["zero"], keepdims=0),
        helper.make_node("Add", ["zero", "boxes"], ["constant" if then else "output0"]),
        *then,
    ]
    graph = helper.make_graph(
        nodes,
        "constant",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, SIDE, SIDE])],
        [
            helper.make_tensor_value_info(
                "output0", TensorProto.FLOAT, [1, "rows", "columns"] if then else np.shape(output)
            )
        ],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)])
    if names:
        helper.set_model_props(model, {"names": repr(dict(enumerate(names)))})
    onnx.save(model, path)
    return path
