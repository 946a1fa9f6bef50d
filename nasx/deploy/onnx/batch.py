"""A graph for several images at once."""

import numpy as np
import onnx

from nasx.common.errors import NasxError
from nasx.deploy.onnx.file import open_session, set_batch
from nasx.deploy.onnx.graph_edits import copied, make_initializers
from nasx.deploy.onnx.metadata import Metadata, set_entries


def with_batch(model: onnx.ModelProto, batch: int) -> onnx.ModelProto:
    """The model is for one image. nasx's own networks take any number as they are."""
    model = copied(model)
    set_batch(model, batch)
    if Metadata.of(model).by_nasx:
        set_entries(model, batch=batch)
        return model
    _free_reshapes(model.graph)
    if not _gives_batches(model, batch):
        raise NasxError(f"The file is fixed to one image, so it cannot take a batch of {batch}.")
    return model


def _free_reshapes(graph: onnx.GraphProto) -> None:
    """A leading 1 in a new shape is the batch. A 0 there keeps whatever the batch is."""
    make_initializers(graph)
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type != "Reshape" or node.input[1] not in tensors:
            continue
        shape = onnx.numpy_helper.to_array(tensors[node.input[1]]).copy()
        if shape[:1].tolist() == [1] and node.input[0] not in tensors:
            shape[0], node.input[1] = 0, f"{node.output[0]}.shape"
            graph.initializer.append(onnx.numpy_helper.from_array(shape, node.input[1]))
            del node.attribute[:]  # With `allowzero`, a 0 would be a size.


def _gives_batches(model: onnx.ModelProto, batch: int) -> bool:
    try:
        session = open_session(model)
        feed = {
            entry.name: np.zeros(entry.shape, np.float16 if "16" in entry.type else np.float32)
            for entry in session.get_inputs()
        }
        return all(len(output) == batch for output in session.run(None, feed))
    except Exception:  # ONNX Runtime's errors share no narrower base class.
        return False
