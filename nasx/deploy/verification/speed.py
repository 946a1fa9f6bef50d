"""What a lower precision buys, timed."""

from dataclasses import dataclass

import onnx

from nasx.common.progress import Progress
from nasx.devices import agent
from nasx.devices.device import connect
from nasx.devices.graph import Graph
from nasx.devices.records import DeviceOptions
from nasx.devices.runtimes.tensorrt import TensorRT


@dataclass(frozen=True)
class Speed:
    """Two latencies on one device."""

    device: str
    against: str  # the precision that would ship otherwise
    before_ms: float
    after_ms: float

    @property
    def speedup(self) -> float:
        return self.before_ms / self.after_ms


def speed_of(
    exact: onnx.ModelProto,
    lowered: onnx.ModelProto,
    precision: str,
    runtime: str,
    options: DeviceOptions,
    progress: Progress,
) -> Speed | None:
    """None if the device has another runtime than the one that the file is made for."""
    is_named = options.remote or options.runtime or options.trtexec or options.ssh_config
    if runtime == TensorRT.name and not is_named and not agent.which("trtexec"):
        # Identifying this machine would start two Pythons, only to find that out.
        return None
    progress.status("Timing both precisions")
    with connect(options) as device:
        if device.setup.runtime != runtime:
            return None
        graphs = [Graph.of(exact), Graph.of(lowered)]
        if device.alternates:
            before, after = device.compare(graphs, progress=progress)
            return Speed(device.setup.place, "fp32", before.latency_ms, after.latency_ms)
        # Nobody ships FP32 on TensorRT, so INT8 has to beat FP16.
        against = "fp16" if precision == "int8" else "fp32"
        before, after = (
            device.at(options.changed({"precision": each})).measure(graph, progress=progress)
            for each, graph in zip((against, precision), graphs, strict=True)
        )
        return Speed(device.setup.place, against, before.latency_ms, after.latency_ms)
