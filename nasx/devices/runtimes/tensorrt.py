"""TensorRT, through trtexec."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from nasx.common.errors import NasxError
from nasx.deploy.onnx.decoding import DECODING_NAMES
from nasx.devices.board import has_int8
from nasx.devices.jetsons import prior_for
from nasx.devices.records import Board, DeviceOptions, Measurement, Setup
from nasx.devices.runtimes import trtexec_log
from nasx.devices.runtimes.base import (
    NOISY,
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

if TYPE_CHECKING:
    from onnx import ModelProto

WARMUP_MS = 500
PRECISION_FLAGS = {"fp32": [], "fp16": ["--fp16"], "int8": ["--fp16", "--int8"]}


def float32_flags(layers: Sequence[str]) -> list[str]:
    """Those by which trtexec 8.4 to 10 keeps layers in float32. It skips names that it lacks."""
    types = ",".join(f"{layer}:fp32" for layer in layers)
    return [
        "--precisionConstraints=obey",
        f"--layerPrecisions={types}",
        f"--layerOutputTypes={types}",
    ]


class TensorRT(Runtime):
    """The runtime for a Jetson's GPU."""

    name = "tensorrt"
    title = "TensorRT"
    int8_form = "symmetric"
    builds_engine = True
    has_cuda_graphs = True

    def __init__(self, setup: Setup, facts: Facts) -> None:
        from nasx.deploy.onnx.tensorrt_rules import OLDEST

        super().__init__(setup, facts)
        self._trtexec = facts["trtexec"]
        self._release = tuple(map(int, setup.version.split(".")))
        self.is_strongly_typed = self._release >= (11,)  # That also reversed several defaults.
        if not OLDEST <= self._release < (12,):
            raise NasxError(
                f"The board has TensorRT {setup.version}, and nasx knows trtexec's flags for 8.0 "
                "to 11.x only. Name such a trtexec with --trtexec, or use --runtime onnxruntime."
            )

    @staticmethod
    def build_s(board: Board) -> float:
        """A rough figure from public logs: ten minutes before Orin, two on it."""
        return 120.0 if any(name in board.model for name in ("Orin", "Thor")) else 600.0

    @staticmethod
    def latency_prior(board: Board) -> TimePrior:
        return prior_for(board.model)

    @staticmethod
    def is_default(facts: Facts, options: DeviceOptions) -> bool:
        return bool(facts["trtexec"] or options.trtexec)

    @staticmethod
    def settings(facts: Facts, options: DeviceOptions, board: Board, host: str) -> dict[str, Any]:
        trtexec = facts["trtexec"]
        if not trtexec:
            raise NasxError(
                f"There is no {options.trtexec or 'trtexec'} on {host}. Install TensorRT there "
                "(sudo apt install nvidia-jetpack), or give its path with --trtexec."
            )
        if not board.tensorrt:
            said = facts["trtexec_help"].strip().partition("\n")[0] or "it printed nothing"
            raise NasxError(f"{trtexec} on {host} gives no version ({said}). Reinstall it.")
        if options.precision == "int8" and not has_int8(facts):
            raise NasxError(f"{board.model} has no INT8 hardware. Use --precision fp16.")
        if options.threads:
            raise NasxError("--threads is for --runtime onnxruntime; TensorRT runs on the GPU.")
        precision, cuda_graph = options.precision or "fp16", options.cuda_graph is not False
        return {"version": board.tensorrt, "precision": precision, "cuda_graph": cuda_graph}

    def check(self, model: "ModelProto") -> None:
        from nasx.deploy.onnx.metadata import Metadata
        from nasx.deploy.onnx.quantised import is_quantised
        from nasx.deploy.onnx.tensorrt_rules import tensorrt_problems

        if is_quantised(model) and self.setup.precision != "int8":
            raise NasxError("The file is in INT8. Add --precision int8.")
        # Another tool's file may do what the rules do not foresee, so trtexec is its judge.
        problems = tensorrt_problems(model, self._release) if Metadata.of(model).by_nasx else []
        if problems:
            raise NasxError(
                f"TensorRT {self.setup.version} cannot read the model. {problems[0]} If it is a "
                "file from an earlier nasx, or one for another target, export it again."
            )

    def files(self) -> dict[str, bytes]:
        return {}

    def steps(self, models: list[str], layers: bool) -> list[Step]:
        (model,) = models
        # The GPU shares the board's memory, and builds with a large workspace get killed.
        workspace_mib = min(max(self.setup.board.memory_mb // 8, 256), 2048)
        workspace = "--workspace=" if self._release < (8, 4) else "--memPoolSize=workspace:"
        build = [
            self._trtexec,
            f"--onnx={model}",
            "--saveEngine=model.engine",
            *self._precision_flags(),
            f"{workspace}{workspace_mib}",
            f"--timingCacheFile=../../tensorrt-{self.setup.version}-{self.setup.board.id}.cache",
            *("--warmUp=0", "--duration=0", "--iterations=1"),
        ]
        load = [self._trtexec, "--loadEngine=model.engine", f"--warmUp={WARMUP_MS}"]
        # Below 100 runs, p99 would be the maximum.
        time = [*load, "--duration=3", "--iterations=100", "--exportTimes=times.json"]
        time += self._timing_flags()
        profile = [*load, "--exportProfile=layers.json"]
        if not self.is_strongly_typed:
            profile.append("--separateProfileRun")
        steps = [
            Step("build", "building the engine, which takes minutes", build, 4 * 3600, once=True),
            Step("time", "timing", time, collect=["times.json"], watch=True),
            Step("layers", "timing each layer", profile, collect=["layers.json"], once=True),
        ]
        return steps if layers else steps[:2]

    def image_steps(self, model: str, input_name: str, inputs: list[str]) -> list[Step]:
        """trtexec takes one input for each process. Before 8.4, it must not be named in quotes."""
        run = [self._trtexec, "--loadEngine=model.engine", "--warmUp=0", "--duration=0"]
        run += ["--iterations=1"]
        if self.is_strongly_typed:
            run.append("--includeDataTransfers")
        return [
            Step(
                name,
                f"running image {number} of {len(inputs)}",
                [*run, f"--loadInputs={input_name}:{name}", f"--exportOutput={name}.json"],
                collect=[f"{name}.json"],
            )
            for number, name in enumerate(inputs, 1)
        ]

    def _precision_flags(self) -> list[str]:
        """With a bare --fp16, TensorRT chooses each layer's precision, even that of the boxes."""
        flags = [] if self.is_strongly_typed else PRECISION_FLAGS[self.setup.precision]
        if flags and self._release >= (8, 4):
            return [*flags, *float32_flags(DECODING_NAMES)]
        return flags

    def _timing_flags(self) -> list[str]:
        """Every version then times the copies too, and does not keep a core busy by polling."""
        if not self.is_strongly_typed:
            return ["--useCudaGraph"] if self.setup.cuda_graph else []
        flags = ["--includeDataTransfers", "--noSpinWait"]
        return flags if self.setup.cuda_graph else [*flags, "--noCudaGraph"]

    def read(self, outcomes: dict[str, Outcome]) -> list[Timing]:
        logs = {name: self._checked(outcome) for name, outcome in outcomes.items()}
        log, timed = logs["time"], outcomes["time"]
        if not log.gpu_compute_ms or "median" not in log.gpu_compute_ms or not log.queries:
            raise NasxError(
                "trtexec said PASSED but printed no timings, so there is no latency. It does that "
                "when profiling is on: check that --trtexec is not a wrapper that adds flags."
            )
        scatter = spread(trtexec_log.compute_times_ms(timed["files"]["times.json"], WARMUP_MS))
        noisy = max(scatter or 0, (log.unstable_cv_percent or 0) / 100) > NOISY
        exported = outcomes["layers"]["files"]["layers.json"] if "layers" in outcomes else ""
        flags = {
            "noisy": noisy,
            "low memory in build": logs["build"].tactics_skipped,
            "bound by enqueue": log.enqueue_bound,
            "CUDA graph failed": log.capture_failed,
        }
        measurement = Measurement(
            latency_ms=log.gpu_compute_ms["median"],
            p99_ms=log.gpu_compute_ms.get("p99"),
            samples=log.queries,
            spread=scatter,
            end_to_end_ms=(log.latency_ms or {}).get("median"),
            build_s=logs["build"].build_s,
            flags=tuple(flag for flag, applies in flags.items() if applies),
            layers=trtexec_log.layers(exported),
        )
        start = time_of(timed, "Starting inference") + WARMUP_MS / 1000
        period_ms = 1000 / log.throughput_qps if log.throughput_qps else measurement.latency_ms
        return [Timing(measurement, (start, time_of(timed, "Warmup completed")), period_ms)]

    def _checked(self, outcome: Outcome) -> trtexec_log.TrtexecLog:
        raise_if_ended_early(outcome, "trtexec")
        text = log_of(outcome)
        log = trtexec_log.read_log(text)
        if log.status == "PASSED" and not outcome["code"]:
            return log
        if log.cause == "out of memory":
            raise NasxError(
                "TensorRT ran out of memory. Close other programs on the board, or use a smaller "
                "model or image size."
            )
        if log.cause == "unsupported operator":
            which = f"the operator {log.operator}" if log.operator else "an operator of the model"
            raise NasxError(
                f"TensorRT {self.setup.version} does not support {which}. "
                "Export the model with opset 13, or use --runtime onnxruntime."
            )
        said = log.complaint or text.rpartition("\n")[2]
        raise NasxError(
            f"trtexec failed with status {outcome['code']}: {said.rstrip('.')}. For all that it "
            "printed, run `nasx profile` with --raw-output FILE."
        )
