"""A board that is not at hand. Its latencies are predicted from each graph's work."""

from contextlib import AbstractContextManager, nullcontext

import onnx

from nasx.common.errors import NasxError
from nasx.common.progress import SILENT, Progress
from nasx.deploy.onnx.file import batch_of
from nasx.deploy.onnx.quantised import is_quantised
from nasx.devices.device import Device, connect
from nasx.devices.graph import Graph
from nasx.devices.graph_work import work_of
from nasx.devices.jetsons import JETSONS
from nasx.devices.records import Board, DeviceOptions, Measurement, Setup
from nasx.devices.transcript import Transcript

# How the published timings were taken. No other device option can go with --board.
_AS_PUBLISHED = {"runtime": "tensorrt", "precision": "fp16", "batch": 1, "cuda_graph": False}
_ONLY = "--board predicts only TensorRT in FP16, at batch 1 and without a CUDA graph."


class PredictedBoard:
    """It answers as a `Device` does, but runs nothing and caches nothing."""

    is_here = alternates = False

    def __init__(self, options: DeviceOptions) -> None:
        assert options.board
        if options.remote:
            raise NasxError("Give either --board, to predict, or --remote, to measure.")
        for name, value in options.model_dump(exclude={"board"}, exclude_none=True).items():
            if value != _AS_PUBLISHED.get(name):
                raise NasxError(f"{_ONLY} Leave out --{name.replace('_', '-')}.")
        self._jetson = JETSONS[options.board]
        board = Board(
            id=options.board,
            model=self._jetson.title,
            jetpack=self._jetson.jetpack,
            hostname="",
            python="",
            cores=0,
            memory_mb=0,
            free_disk_mb=0,
        )
        self.setup = Setup.model_validate(
            {"board": board, "version": "", "predicted": True} | _AS_PUBLISHED
        )

    def measure(
        self,
        graph: Graph,
        *,
        fresh: bool = False,
        layers: bool = False,
        progress: Progress = SILENT,
    ) -> Measurement:
        model = onnx.load_from_string(graph.data)
        if is_quantised(model) or (batch_of(model) or 1) > 1:
            raise NasxError(f"{_ONLY} This file is in INT8, or has a larger batch.")
        work = work_of(model)
        if work is None:
            raise NasxError(
                "--board predicts from a file's convolutions, and this one has none, or does not "
                "tell their shapes. Time it on a board with --remote."
            )
        latency_ms = float(work @ self._jetson.rates)
        return Measurement(latency_ms=latency_ms, p99_ms=None, samples=0, predicted=True)


AnyDevice = Device | PredictedBoard


def open_device(
    options: DeviceOptions, transcript: Transcript | None = None
) -> AbstractContextManager[AnyDevice]:
    """As `connect`, for the commands that can also do with a prediction."""
    return nullcontext(PredictedBoard(options)) if options.board else connect(options, transcript)
