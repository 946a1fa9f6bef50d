"""Noticing that another program slowed a timing on a CPU.

There are two signs. The timed thread may have waited for its core. Or a fixed reference graph,
timed in turns with the model, may have been slower than it usually is on that device.
"""

from collections.abc import Iterable
from functools import cache

import numpy as np

from nasx.devices.records import DISTURBED, Measurement

_MOST_WAITING = 1.15  # wall time over the thread's processor time
# This is the reference graph's time over its usual time. A busy neighbour on a shared host that
# slows a detector by a third slows that graph by only a fifth.
_MOST_DRIFT = 1.15
_CHANNELS, _SIDE, _LAYERS = 32, 40, 2


@cache
def reference_graph() -> bytes:
    """A few convolutions that take about a millisecond. Changing it makes old timings look odd."""
    from onnx import TensorProto, helper, numpy_helper

    weights = np.full((_CHANNELS, _CHANNELS, 3, 3), 1 / (9 * _CHANNELS), np.float32)
    nodes = [
        helper.make_node("Conv", [f"map{layer}", "weights"], [f"map{layer + 1}"], pads=[1] * 4)
        for layer in range(_LAYERS)
    ]
    first, last = (
        helper.make_tensor_value_info(
            f"map{layer}", TensorProto.FLOAT, [1, _CHANNELS, _SIDE, _SIDE]
        )
        for layer in (0, _LAYERS)
    )
    stored = [numpy_helper.from_array(weights, "weights")]
    graph = helper.make_graph(nodes, "reference", [first], [last], stored)
    model = helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)])
    return bytes(model.SerializeToString())


def usual_reference_ms(measurements: Iterable[Measurement]) -> float | None:
    """The reference graph's time on a quiet device: the lower quartile of these measurements'."""
    # The models of one round share a time, which must count only once.
    times_ms = list({each.reference_ms for each in measurements if each.reference_ms})
    return float(np.quantile(times_ms, 0.25, method="lower")) if times_ms else None


def judged_by_waiting(measurement: Measurement, processor_ms: float) -> Measurement:
    """Flagged, if its runs took much longer than the processor worked on them."""
    return _flagged_above(measurement, measurement.latency_ms / processor_ms, _MOST_WAITING)


def judged_by_reference(measurement: Measurement, usual_ms: float | None) -> Measurement:
    """Flagged, if the reference graph was much slower beside it than usual."""
    if not (measurement.reference_ms and usual_ms):
        return measurement
    return _flagged_above(measurement, measurement.reference_ms / usual_ms, _MOST_DRIFT)


def _flagged_above(measurement: Measurement, slowdown: float, most: float) -> Measurement:
    if slowdown <= max(most, measurement.slowdown):
        return measurement
    flags = tuple(dict.fromkeys([*measurement.flags, DISTURBED]))
    return measurement.model_copy(update={"slowdown": slowdown, "flags": flags})
