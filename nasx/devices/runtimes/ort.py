"""ONNX Runtime on the CPU, timed by the agent itself."""

import json
import re
from collections import defaultdict
from typing import Any

import numpy as np

from nasx.common.errors import NasxError
from nasx.devices.disturbance import judged_by_waiting, reference_graph
from nasx.devices.records import Board, DeviceOptions, Layer, Measurement
from nasx.devices.runtimes.base import (
    NOISY,
    SCRIPT,
    Facts,
    Outcome,
    Runtime,
    Step,
    Timing,
    log_of,
    raise_if_ended_early,
    spread,
    time_of,
)
from nasx.surrogate.time_model import TimePrior

SCHEDULE = {"warmup_s": 0.2, "seconds": 1.0, "rounds": 10}  # per model
_REFERENCE = "reference.onnx"
# One core's rates, in the order of work.KINDS.
_RATES_MS = np.array([4e-3, 1e-7, 5e-6, 1e-6, 1e-6, 3e-4, 2e-8, 2e-8, 2e-8, 1e-7, 8e-7])
CPU_PRIOR = TimePrior(_RATES_MS, rate_deviation=0.7, network_deviation=0.12, timing_deviation=0.04)


class OnnxRuntime(Runtime):
    """The runtime for any CPU."""

    name = package = "onnxruntime"
    title = "ONNX Runtime"
    int8_form = "integer"
    alternates = True

    @staticmethod
    def latency_prior(board: Board) -> TimePrior:
        return CPU_PRIOR

    @staticmethod
    def settings(facts: Facts, options: DeviceOptions, board: Board, host: str) -> dict[str, Any]:
        if not board.onnxruntime:
            said = facts["onnxruntime"].strip().rpartition("\n")[2] or "it crashes"
            raise NasxError(
                f"{host} has {'no' if options.runtime else 'neither trtexec nor'} onnxruntime in "
                f"its Python {board.python} ({said}). Run `python3 -m pip install --user "
                "onnxruntime` there, or name another Python with --python, or TensorRT with "
                "--trtexec."
            )
        if options.precision == "fp16":
            raise NasxError("ONNX Runtime computes in fp32 or int8 on a CPU. fp16 needs TensorRT.")
        precision, threads = options.precision or "fp32", options.threads or 1
        return {"version": board.onnxruntime, "precision": precision, "threads": threads}

    def files(self) -> dict[str, bytes]:
        return {_REFERENCE: reference_graph()}

    def steps(self, models: list[str], layers: bool) -> list[Step]:
        settings = SCHEDULE | {
            "models": models,
            "threads": self.setup.threads,
            "layers": layers,
            "reference": _REFERENCE,
        }
        argv = ["{python}", "agent.py", self.name, json.dumps(settings)]
        return [Step("time", "timing", argv, 4 * 3600, ["times.json"], watch=True)]

    def image_steps(self, model: str, input_name: str, inputs: list[str]) -> list[Step]:
        argv = ["{python}", SCRIPT, "infer", model, *inputs]
        return [Step("infer", "running the images", argv, collect=[f"{n}.json" for n in inputs])]

    def read(self, outcomes: dict[str, Outcome]) -> list[Timing]:
        for each in outcomes.values():
            raise_if_ended_early(each, self.title)
            if each["code"]:
                raise NasxError(self._explain(each))
        outcome = outcomes["time"]
        found = json.loads(outcome["files"]["times.json"])
        durations_us = defaultdict(list)
        for name, duration_us in found["events"]:
            durations_us[name.removesuffix("_kernel_time")].append(duration_us)
        layers = tuple(
            Layer(name=n, ms=float(np.median(us)) / 1000) for n, us in durations_us.items()
        )
        window = time_of(outcome, "Starting inference"), time_of(outcome, "Finished inference")
        timings = []
        reference_ms = float(np.median(found["reference_runs"], 0)[0])
        for runs in found["runs"]:
            times_ms, processor_ms = np.transpose(runs).tolist()
            scatter = spread(times_ms)
            measurement = Measurement(
                latency_ms=float(np.median(times_ms)),
                p99_ms=float(np.percentile(times_ms, 99)),
                samples=len(times_ms),
                spread=scatter,
                flags=("noisy",) if (scatter or 0) > NOISY else (),
                layers=layers,
                reference_ms=reference_ms,
            )
            # On a kernel with a coarse clock, a short run can show no processor time at all.
            if min(processor_ms) > 0:
                measurement = judged_by_waiting(measurement, float(np.median(processor_ms)))
            timings.append(Timing(measurement, window, float(np.mean(times_ms))))
        return timings

    def _explain(self, outcome: Outcome) -> str:
        log, name = log_of(outcome), f"{self.title} {self.setup.version}"
        missing = re.search(
            r"No Op registered for (\w+)|(\w+)(?:\(-?\d+\))? is not a registered function"
            r"|Could not find an implementation for (?:the node \S*:)?(\w+)",
            log,
        )
        if missing:
            return (
                f"{name} does not support the operator {missing[missing.lastindex or 0]}. Export "
                "the model with opset 13 and standard operators, or upgrade onnxruntime there."
            )
        if re.search(r"IR version|[Oo]pset \d+ is under development", log):
            return f"The model is too new for {name}. Export it with opset 13 and IR version 7."
        if re.search(r"MemoryError|bad_alloc|Failed to allocate", log):
            return f"{name} ran out of memory. Use a smaller model or image size."
        said = log.strip().rpartition("\n")[2] or f"exit status {outcome['code']}"
        return f"{name} could not run the model: {said}"
