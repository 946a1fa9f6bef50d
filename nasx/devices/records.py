"""What is asked of a device, what it is, and what it measured."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from nasx.common.errors import NasxError
from nasx.common.files import digest
from nasx.spec.base import Settings

RuntimeName = Literal["onnxruntime", "tensorrt"]
Precision = Literal["fp32", "fp16", "int8"]


class Unavailable(NasxError):
    """The board cannot measure now, but may again: it is out of reach, or its state changed."""


class DeviceOptions(Settings):
    remote: str | None = None  # None is this machine
    ssh_config: str | None = None
    runtime: RuntimeName | None = None  # None takes TensorRT where there is one
    precision: Precision | None = None
    threads: int | None = Field(default=None, ge=1, le=256)
    trtexec: str | None = None
    python: str | None = None


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Board(Record):
    id: str
    hostname: str
    model: str
    l4t: str | None = None
    jetpack: str | None = None
    tensorrt: str | None = None
    onnxruntime: str | None = None
    python: str
    cores: int
    memory_mb: int
    free_disk_mb: int
    power_mode: str | None = None
    clocks_locked: bool | None = None


class Setup(Record):
    """Everything that a latency depends on, other than the graph."""

    board: Board
    runtime: RuntimeName
    version: str
    precision: Precision
    threads: int | None = None
    remote: str | None = None

    @property
    def conditions(self) -> dict[str, object]:
        return {
            "board": f"{self.board.model} ({self.board.id[:8]})",
            "runtime": f"{self.runtime} {self.version}",
            "precision": self.precision,
            "threads": self.threads,
            "power mode": self.board.power_mode,
            "clocks locked": self.board.clocks_locked,
        }

    @property
    def key(self) -> str:
        return digest(self.conditions)[:8]

    def __str__(self) -> str:
        board = self.board
        parts = [
            f"{self.remote or 'this machine'} ({board.model})",
            f"{'TensorRT' if self.runtime == 'tensorrt' else 'ONNX Runtime'} {self.version}",
            self.precision.upper() + (" (speed only)" if self.precision == "int8" else ""),
            self.threads and f"{self.threads} thread{'s' * (self.threads > 1)}",
            board.power_mode and f"power mode {board.power_mode}",
            {True: "clocks locked", False: "clocks not locked", None: ""}[board.clocks_locked],
        ]
        return ", ".join(str(part) for part in parts if part)


class Layer(Record):
    name: str
    ms: float


class Measurement(Record):
    latency_ms: float  # the median
    p99_ms: float | None
    samples: int
    spread: float | None = None  # the interquartile range, as a share of the median
    end_to_end_ms: float | None = None  # with the copies to and from the GPU
    build_s: float | None = None
    power_w: float | None = None
    energy_mj: float | None = None  # of the whole board, per inference
    temperature_c: float | None = None
    peak_ram_mb: int | None = None
    peak_swap_mb: int | None = None
    flags: tuple[str, ...] = ()
    layers: tuple[Layer, ...] = ()
    measured_at: str = ""
    cached: bool = False
