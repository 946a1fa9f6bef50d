"""A device: a transport and a runtime."""

import os
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError

from nasx.common.errors import NasxError
from nasx.common.files import cache_folder, digest, write_text
from nasx.common.progress import SILENT, Progress
from nasx.devices import agent
from nasx.devices.board import has_int8, read_board, read_state
from nasx.devices.graph import Graph
from nasx.devices.jobs import Job
from nasx.devices.ort import OnnxRuntime
from nasx.devices.records import DeviceOptions, Measurement, Setup, Unavailable
from nasx.devices.runtime import Runtime
from nasx.devices.ssh import Ssh
from nasx.devices.telemetry import with_telemetry
from nasx.devices.tensorrt import TensorRT
from nasx.devices.transport import Local, Transport, call

ATTEMPTS = 3
_WORTH_REPEATING = {"noisy", "throttled", "swapping"}


@contextmanager
def connect(options: DeviceOptions) -> Iterator["Device"]:
    transport: Transport
    if options.remote is not None:
        config = options.ssh_config and os.path.abspath(os.path.expanduser(options.ssh_config))
        transport = Ssh(options.remote, config, options.python)
    elif options.ssh_config:
        raise NasxError("--ssh-config needs --remote, which names the board.")
    else:
        transport = Local(options.python)
    with closing(transport):
        yield Device(transport, options)


class Device:
    def __init__(self, transport: Transport, options: DeviceOptions) -> None:
        self.transport = transport
        facts = call(transport, {"call": "identify", "trtexec": options.trtexec})
        if "log" in facts:
            raise NasxError(f"Cannot identify {transport.name}: {facts['log']}")
        self.setup = _choose_setup(facts, options, transport.name)
        self._runtime: Runtime = (
            TensorRT(facts["trtexec"], self.setup)
            if self.setup.runtime == "tensorrt"
            else OnnxRuntime(self.setup)
        )
        own_boot = agent.read("/proc/sys/kernel/random/boot_id")
        # Also true of ssh to localhost. Timing must then not overlap training.
        self.is_here = not options.remote or (bool(own_boot) and facts["boot_id"] == own_boot)

    def measure(
        self,
        graph: Graph,
        *,
        fresh: bool = False,
        layers: bool = False,
        progress: Progress = SILENT,
    ) -> Measurement:
        if not self.setup.remote:  # this machine's timings drift, so they are never reused
            return self._run([graph], None, layers, progress)[0]
        file = cache_folder("latency") / f"{digest(graph.key, self.setup.conditions)}.json"
        try:
            known = Measurement.model_validate_json(file.read_bytes())
            if not fresh and (known.layers or not layers):
                return known.model_copy(update={"cached": True, "layers": known.layers * layers})
        except (FileNotFoundError, ValidationError):
            pass
        name = None if fresh else digest(file.stem, layers)
        (measurement,) = self._run([graph], name, layers, progress)
        write_text(file, measurement.model_dump_json())
        return measurement

    def compare(self, graphs: list[Graph]) -> list[Measurement]:
        """Time several graphs in alternation, once. ONNX Runtime only."""
        return self._run(graphs, None, False, SILENT, attempts=1)

    def _run(
        self,
        graphs: list[Graph],
        name: str | None,
        layers: bool,
        progress: Progress,
        attempts: int = ATTEMPTS,
    ) -> list[Measurement]:
        """A job with a `name` is left on the board if we are cut off, for the next call to find."""
        files = {f"model{i}.onnx": graph.data for i, graph in enumerate(graphs)}
        job = Job(self.transport, name or uuid.uuid4().hex, files, progress)
        steps = self._runtime.steps(list(files), layers)
        runs: list[list[Measurement]] = []
        try:
            while len(runs) < attempts and (not runs or _doubts(runs[-1])[0]):
                reply = job.run(f"run{len(runs)}", steps)
                timings = self._runtime.read(reply["steps"])
                self._check_state(reply["state"], job)
                runs.append([with_telemetry(timing, reply["steps"]["time"]) for timing in timings])
        except BaseException as error:
            if not (name and isinstance(error, Unavailable | KeyboardInterrupt)):
                job.remove(cancel=not name)
            raise
        job.remove()
        now = datetime.now(UTC).isoformat(timespec="seconds")
        return [m.model_copy(update={"measured_at": now}) for m in min(runs, key=_doubts)]

    def _check_state(self, state: dict[str, Any], job: Job) -> None:
        for key, now in read_state(state).items():
            if now != (before := getattr(self.setup.board, key)):
                job.remove()
                raise Unavailable(
                    f"On {self.transport.name}, {key.replace('_', ' ')} went from {before} to "
                    f"{now}, so its timings no longer compare. Restore it with nvpmodel or "
                    "jetson_clocks."
                )


def _doubts(run: list[Measurement]) -> tuple[int, float]:
    flags = sum(len(_WORTH_REPEATING.intersection(m.flags)) for m in run)
    return flags, sum(m.spread or 0 for m in run)


def _choose_setup(facts: dict[str, Any], options: DeviceOptions, name: str) -> Setup:
    board = read_board(facts)
    if options.runtime == "tensorrt" or (
        not options.runtime and (facts["trtexec"] or options.trtexec)
    ):
        if not facts["trtexec"]:
            raise NasxError(
                f"There is no {options.trtexec or 'trtexec'} on {name}. Install TensorRT there "
                "(sudo apt install nvidia-jetpack), or give its path with --trtexec."
            )
        if not board.tensorrt:
            said = facts["trtexec_help"].strip().partition("\n")[0] or "it printed nothing"
            raise NasxError(
                f"{facts['trtexec']} on {name} gives no version ({said}). Reinstall it."
            )
        if options.precision == "int8" and not has_int8(facts):
            raise NasxError(f"{board.model} has no INT8 hardware. Use --precision fp16.")
        if options.threads:
            raise NasxError("--threads is for --runtime onnxruntime; TensorRT runs on the GPU.")
        return Setup(
            board=board,
            runtime="tensorrt",
            version=board.tensorrt,
            precision=options.precision or "fp16",
            remote=options.remote,
        )
    if not board.onnxruntime:
        said = facts["onnxruntime"].strip().rpartition("\n")[2] or "it crashes"
        raise NasxError(
            f"{name} has {'no' if options.runtime else 'neither trtexec nor'} onnxruntime in its "
            f"Python {board.python} ({said}). Run `python3 -m pip install --user onnxruntime` "
            "there, or name another Python with --python, or TensorRT with --trtexec."
        )
    if options.precision not in (None, "fp32"):
        raise NasxError(f"ONNX Runtime runs a file as it is. {options.precision} needs TensorRT.")
    return Setup(
        board=board,
        runtime="onnxruntime",
        version=board.onnxruntime,
        precision="fp32",
        threads=options.threads or 1,
        remote=options.remote,
    )
