"""What is asked of a device, what it is, and what it measured."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from nasx.common.errors import NasxError, suggest
from nasx.common.files import digest
from nasx.common.progress import count
from nasx.devices.jetsons import JETSONS, SOURCE
from nasx.spec.base import Settings
from nasx.surrogate.time_model import TimePrior

if TYPE_CHECKING:
    from nasx.devices.runtimes.base import Runtime

Precision = Literal["fp32", "fp16", "int8"]
MOST_BATCH = 64
DISTURBED = "disturbed"  # the flag of a timing that another program slowed


def _runtime_named(name: str) -> "type[Runtime]":
    # The runtimes import this module, for what they measure.
    from nasx.devices.runtimes.table import RUNTIMES

    if name not in RUNTIMES:
        raise ValueError(f"there is no runtime '{name}'. {suggest(name, RUNTIMES)}")
    return RUNTIMES[name]


RuntimeName = Annotated[str, AfterValidator(lambda name: _runtime_named(name).name)]


def _known_board(name: str) -> str:
    if name not in JETSONS:
        raise ValueError(f"there are no timings of a board '{name}'. {suggest(name, JETSONS)}")
    return name


BoardName = Annotated[str, AfterValidator(_known_board)]


class Unavailable(NasxError):
    """The board cannot measure now, but may again: it is out of reach, or its state changed."""


class DeviceOptions(Settings):
    """Where and how to time. Each field is the flag of the same name."""

    remote: str | None = None  # None is this machine
    board: BoardName | None = None  # Its latencies are predicted, and nothing is timed.
    ssh_config: str | None = None
    runtime: RuntimeName | None = None  # None takes the first that the device has
    precision: Precision | None = None
    threads: int | None = Field(default=None, ge=1, le=256)
    batch: int | None = Field(default=None, ge=1, le=MOST_BATCH)
    cuda_graph: bool | None = None  # None replays one wherever the runtime can
    trtexec: str | None = None
    python: str | None = None


class Record(BaseModel):
    """A frozen value that nasx stores or reports."""

    model_config = ConfigDict(frozen=True)


class Board(Record):
    """A machine that times models: its hardware, its software and its present state."""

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
    cuda_graph: bool = False  # The runtime replays its captured launches.
    batch: int = 1
    qdq: bool = False  # INT8 is timed in the form that ships, not by the runtime's own choice.
    remote: str | None = None
    predicted: bool = False  # It is one of JETSONS, by its board's id, and nothing ran on it.

    @property
    def traits(self) -> "type[Runtime]":
        return _runtime_named(self.runtime)

    @property
    def engine_build_s(self) -> float:
        return 0.0 if self.predicted else self.traits.build_s(self.board)

    @property
    def latency_prior(self) -> TimePrior:
        if self.predicted:
            # Its figures come from these very rates, so next to nothing is in doubt.
            return TimePrior(JETSONS[self.board.id].rates, 0.001, 0.001, 0.001, 0.001)
        return self.traits.latency_prior(self.board).for_batch(self.batch)

    @property
    def prediction_error(self) -> float | None:
        """The mean relative error of its latencies, if they are predicted."""
        return JETSONS[self.board.id].error if self.predicted else None

    @property
    def caution(self) -> str | None:
        """What must be said beside its latencies."""
        if not self.predicted:
            return None
        return (
            f"Latencies for the {self.board.model} are predicted, not measured. They are fitted to "
            f"{SOURCE}, which they miss by {self.prediction_error:.0%} on average. Other networks "
            "may be further off, and a CUDA graph makes a small one faster."
        )

    @property
    def conditions(self) -> dict[str, object]:
        return {
            "board": f"{self.board.model} ({'predicted' if self.predicted else self.board.id[:8]})",
            "runtime": f"{self.runtime} {self.version}".strip(),
            "precision": self.precision,
            "threads": self.threads,
            "power mode": self.board.power_mode,
            "clocks locked": self.board.clocks_locked,
            "CUDA graph": "on" if self.cuda_graph else "off",
            "batch": self.batch,
            "Q/DQ": "on" if self.qdq else "off",
        }

    @property
    def key(self) -> str:
        # Stored studies hold keys that were made before these conditions could differ.
        silent = {"CUDA graph": "off", "batch": 1, "Q/DQ": "off"}.items()
        return digest(dict(item for item in self.conditions.items() if item not in silent))[:8]

    @property
    def anonymous(self) -> str:
        """A description without the login and the address, for what is passed around."""
        return self._described(self.board.model)

    def __str__(self) -> str:
        return self._described(self.place)

    @property
    def place(self) -> str:
        if self.predicted:
            return self.board.model
        return f"{self.remote or 'this machine'} ({self.board.model})"

    def _described(self, where: str) -> str:
        board = self.board
        parts = [
            f"{where} (predicted)" if self.predicted else where,
            f"{self.traits.title} {self.version}".strip(),
            self.precision.upper(),
            self.batch > 1 and f"batch {self.batch}",
            self.traits.has_cuda_graphs and ("CUDA graph" if self.cuda_graph else "no CUDA graph"),
            self.threads and count(self.threads, "thread"),
            board.power_mode and f"power mode {board.power_mode}",
            {True: "clocks locked", False: "clocks not locked", None: ""}[board.clocks_locked],
        ]
        return ", ".join(str(part) for part in parts if part)


class Layer(Record):
    """The time of one layer, as the runtime names it."""

    name: str
    ms: float


class Measurement(Record):
    """One graph's timing on one device. A figure is None where the device has no such reading."""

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
    predicted: bool = False  # Nothing was run: the latency follows from the graph's work.
    reference_ms: float | None = None  # of the reference graph, timed in turns with it
    slowdown: float = 1.0  # by how much a disturbance seems to have slowed it

    @property
    def disturbed(self) -> bool:
        return DISTURBED in self.flags

    @property
    def likely_ms(self) -> float:
        """A guess at the latency on a quiet machine. It guides the search, and is never shown."""
        return self.latency_ms / self.slowdown
