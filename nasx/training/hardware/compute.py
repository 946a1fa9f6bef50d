"""Where and how training computes. Rules decide, not timings, so that a run can be repeated."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Literal, Self

import torch
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits
from torch import Tensor

from nasx.models.torch_device import device_name, training_device
from nasx.spec.model import ModelSpec

COMPILE_STEPS = 20_000  # Compiling takes minutes, which only a run this long earns back.
GRAPH_STEPS = 50  # Capturing a CUDA graph takes about as long as ten steps.

Acceleration = Literal["compiled", "CUDA graph"]


@dataclass(frozen=True)
class Compute:
    """The device, memory layout and precision of one training."""

    device: torch.device
    channels_last: bool
    half: torch.dtype | None = None  # of mixed precision
    accelerations: tuple[Acceleration, ...] = ()  # The first that works is taken.

    @classmethod
    def choose(cls, spec: ModelSpec, steps: int) -> Self:
        device = training_device()
        if device.type == "cuda":
            accelerations: list[Acceleration] = []
            # A timm backbone is tapped by hooks, which the compiler cannot follow.
            if steps >= COMPILE_STEPS and not spec.backbone.from_timm:
                accelerations.append("compiled")
            if steps >= GRAPH_STEPS:
                accelerations.append("CUDA graph")
            half = half_precision(torch.cuda.get_device_capability(device))
            # Only tensor cores, which half precision brings into play, want channels last.
            return cls(device, half is not None, half, tuple(accelerations))
        if device.type == "cpu" and spec.backbone.from_timm:
            return cls(device, True)
        # On a CPU, channels-last batch norm is slow unless the channels fill whole vectors, and
        # Ghost convolutions halve them into odd counts.
        plain = spec.backbone_ghost_ratio == spec.neck_ghost_ratio == 1
        regular = device.type == "cpu" and plain and all(c % 16 == 0 for c in spec.channels)
        has_bfloat16 = regular and torch.cpu._is_avx512_bf16_supported()
        return cls(device, regular, torch.bfloat16 if has_bfloat16 else None)

    @property
    def layout(self) -> torch.memory_format:
        return torch.channels_last if self.channels_last else torch.contiguous_format

    def autocast(self) -> AbstractContextManager[object]:
        if self.half is None:
            return nullcontext()
        # A CUDA graph cannot be captured with the cache, and each weight is cast only once anyway.
        return torch.autocast(self.device.type, self.half, cache_enabled=False)

    def record(self) -> dict[str, object]:
        return {
            "device": device_name(self.device),
            "threads": torch.get_num_threads(),
            "channels_last": self.channels_last,
            "precision": str(self.half or torch.float32).removeprefix("torch."),
            "compiled": "compiled" in self.accelerations,
            "torch": torch.__version__,
        }

    def prepare(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
            # Kernels that are chosen by their timing would depend on who else is on the card.
            torch.backends.cudnn.benchmark = "compiled" in self.accelerations
        elif platform.libc_ver()[0] == "glibc":
            # Without this, glibc unmaps every freed tensor and faults it back in next step.
            libc = ctypes.CDLL(None)
            libc.mallopt(-3, 2**28)  # M_MMAP_THRESHOLD
            libc.mallopt(-1, 2**30)  # M_TRIM_THRESHOLD


def return_free_memory() -> None:
    """After one-off work, since `Compute.prepare` has glibc keep all that is freed."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def half_precision(capability: tuple[int, int]) -> torch.dtype | None:
    """bfloat16 from Ampere on, and float16 on Volta and Turing. Older cards gain nothing."""
    if capability >= (8, 0):
        return torch.bfloat16
    return torch.float16 if capability >= (7, 0) else None


@contextmanager
def one_thread() -> Iterator[None]:
    """For torch and for numpy's BLAS."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        torch.set_num_threads(threads)


def upload(values: NDArray[Any], device: torch.device) -> Tensor:
    """To the device, without waiting for it."""
    tensor = torch.from_numpy(values)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
