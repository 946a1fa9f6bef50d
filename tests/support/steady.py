"""Fixed figures in place of this machine's speed, for tests whose searches decide by it."""

from types import SimpleNamespace

import onnx

from nasx.deploy.onnx.counts import count_onnx
from nasx.devices.device import Device
from nasx.search.costs.estimates import CostEstimates

_MACS_A_MS = 1e7
_STEP_S = 0.05


def steady_latencies(monkeypatch):
    """Graphs are still run, but their latencies follow from their operations."""

    def run(device, graphs, *arguments, real=Device._run, **options):
        measurements = real(device, graphs, *arguments, **options)
        macs = [count_onnx(onnx.load_from_string(graph.data))[1] for graph in graphs]
        return [
            measurement.model_copy(update={"latency_ms": own / _MACS_A_MS})
            for measurement, own in zip(measurements, macs, strict=True)
        ]

    monkeypatch.setattr(Device, "_run", run)


def steady_plans(monkeypatch):
    """One training step is really tried, and all take a fixed time. Starting up takes none."""

    def calibrate(estimates, time_step, real=CostEstimates.calibrate):
        tried = []

        def fixed(candidate):
            if not tried:
                tried.append(time_step(candidate))
            return _STEP_S

        real(estimates, fixed)

    monkeypatch.setattr(CostEstimates, "calibrate", calibrate)
    for module in ("connections", "preparation"):
        monkeypatch.setattr(f"nasx.search.{module}.time", SimpleNamespace(monotonic=lambda: 0.0))
