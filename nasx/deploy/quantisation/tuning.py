"""A short quantisation-aware fine-tuning, in which an INT8 graph learns to copy the float one."""

import numpy as np
import onnx
import torch

from nasx.common.progress import Progress
from nasx.deploy.onnx.graph_edits import copied, network_nodes
from nasx.deploy.quantisation.calibration import traits
from nasx.deploy.quantisation.interpreter import Interpreter
from nasx.inference.frames import Frames, as_input

STEPS, _BATCH = 150, 4
_RATE = 2e-4  # as a share of a channel's largest weight
_BIAS_UNIT = 5.0  # A bias moves in the units of the activations, which are near 1.


def tuned(
    quantised: onnx.ModelProto,
    exact: onnx.ModelProto,
    frames: Frames,
    device: torch.device,
    progress: Progress,
) -> onnx.ModelProto:
    """`quantised`, with other weights and biases. Its scales stay, and no label is read."""
    student, teacher = Interpreter(quantised, device), Interpreter(exact, device)
    nodes = zip(exact.graph.node, network_nodes(exact.graph), strict=True)
    learnt = [node for node, is_inside in nodes if is_inside and node.op_type == "Conv"]
    starts = {name: student.stored[name] for node in learnt for name in node.input[1:]}
    # With batch norm folded in, the channels' weights differ in size by orders of magnitude.
    units = {
        name: start.abs().amax((1, 2, 3), keepdim=True) if start.ndim == 4 else _BIAS_UNIT
        for name, start in starts.items()
    }
    changes = {name: torch.zeros_like(start, requires_grad=True) for name, start in starts.items()}
    optimizer = torch.optim.Adam(changes.values(), _RATE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _RATE, STEPS, pct_start=0.1)

    def apply_changes() -> None:
        student.stored |= {name: starts[name] + units[name] * changes[name] for name in starts}

    batches = list(np.random.default_rng(0).integers(len(frames), size=(STEPS, _BATCH)))
    for step, pixels in enumerate(frames.images(batches)):
        progress.status(f"Fine-tuning in INT8: step {step + 1} of {STEPS}")
        images = as_input(pixels.to(device))
        with torch.no_grad():
            wanted = teacher(images)
        apply_changes()
        optimizer.zero_grad()
        (traits(student(images), wanted) - traits(wanted, wanted)).square().sum().backward()
        optimizer.step()
        schedule.step()
    apply_changes()
    model = copied(quantised)
    for tensor in model.graph.initializer:
        if tensor.name in starts:
            values = student.stored[tensor.name].detach().cpu().numpy()
            tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
    return model
