"""The programs that a model can be exported for, and what each demands of it."""

from dataclasses import dataclass, field

import numpy as np
import onnx

from nasx.common.errors import NasxError, suggest
from nasx.deploy.onnx.decoding import name_decoding
from nasx.deploy.onnx.graph_edits import copied
from nasx.deploy.onnx.metadata import Metadata, set_entries
from nasx.devices.runtimes.base import Runtime
from nasx.devices.runtimes.table import RUNTIMES
from nasx.devices.runtimes.tensorrt import TensorRT
from nasx.inference.detect import PREDICTION_NMS_IOU
from nasx.inference.pipeline import Pipeline


@dataclass(frozen=True)
class Target:
    """Its `name` is also that of its folder of templates."""

    name: str
    title: str
    runtime: type[Runtime] = TensorRT  # that runs the model inside it
    pipeline: Pipeline = field(default_factory=Pipeline)
    takes_batches: bool = True
    is_square: bool = False
    fixed_output: tuple[int, int] | None = None  # the classes and the boxes that it assumes

    def fitted(self, model: onnx.ModelProto) -> onnx.ModelProto:
        """The model, with its output filled up with zeros to the shape that the target assumes."""
        if self.fixed_output is None:
            return model
        most_classes, most_boxes = self.fixed_output
        _, rows, boxes = (dim.dim_value for dim in model.graph.output[0].type.tensor_type.shape.dim)
        if rows - 4 > most_classes:
            raise NasxError(f"{self.title} reads {most_classes} classes, and this has {rows - 4}.")
        if boxes > most_boxes:
            raise NasxError(
                f"{self.title} reads {most_boxes:,} boxes, and this model gives {boxes:,}. Give a "
                "smaller --image-size."
            )
        model = copied(model)
        _append_zeros(model.graph, (1, 4 + most_classes - rows, boxes), axis=1)
        _append_zeros(model.graph, (1, 4 + most_classes, most_boxes - boxes), axis=2)
        name_decoding(model.graph)
        names = Metadata.of(model).names or []
        names += [f"unused {label}" for label in range(len(names), most_classes)]
        set_entries(model, names=dict(enumerate(names)))
        return model


TARGETS = (
    *(Target(runtime.name, runtime.title, runtime) for runtime in RUNTIMES.values()),
    Target("deepstream", "DeepStream", pipeline=Pipeline(pad=0, nms_iou=PREDICTION_NMS_IOU)),
    Target(
        "isaac_ros",
        "Isaac ROS",
        pipeline=Pipeline(pad=0, one_class_a_box=True, nms_iou=PREDICTION_NMS_IOU),
        takes_batches=False,
        # Its stock launch file cannot pass on another number of classes.
        fixed_output=(80, 8400),
    ),
    Target(
        "frigate",
        "Frigate",
        pipeline=Pipeline(pad=0, one_class_a_box=True, nms_iou=0.4, least_score=0.4, most=20),
        takes_batches=False,
        is_square=True,
    ),
)


def target_named(name: str) -> Target:
    """The target of `--for`."""
    by_name = {target.name: target for target in TARGETS}
    if name not in by_name:
        raise NasxError(f"--for: there is no target '{name}'. {suggest(name, by_name)}")
    return by_name[name]


def _append_zeros(graph: onnx.GraphProto, shape: tuple[int, ...], axis: int) -> None:
    if not shape[axis]:
        return
    output = graph.output[0]
    before, zeros = f"{output.name}.before{axis}", f"{output.name}.zeros{axis}"
    next(node for node in graph.node if output.name in node.output).output[0] = before
    graph.initializer.append(onnx.numpy_helper.from_array(np.zeros(shape, np.float32), zeros))
    graph.node.append(onnx.helper.make_node("Concat", [before, zeros], [output.name], axis=axis))
    output.type.tensor_type.shape.dim[axis].dim_value += shape[axis]
