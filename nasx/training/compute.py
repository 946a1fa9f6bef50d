"""Where and how training computes. Rules decide, not timings, so that a run can be repeated."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Self

import torch
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits
from torch import Tensor

from nasx.spec.model import ModelSpec

COMPILE_STEPS = 20_000  # compiling takes minutes, which only a run this long earns back


def best_device() -> torch.device:
    """This process's GPU, or Apple's, or else the CPU."""
    if torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    # torchrun's ranks cannot share Apple's GPU.
    alone = int(os.environ.get("WORLD_SIZE", 1)) == 1
    return torch.device("mps" if alone and torch.backends.mps.is_available() else "cpu")


def device_name(device: torch.device) -> str:
    """The device as users know it."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return "Apple GPU" if device.type == "mps" else f"CPU, {torch.get_num_threads()} threads"


@dataclass(frozen=True)
class Compute:
    """The device, memory layout and precision of one training."""

    device: torch.device
    channels_last: bool
    bfloat16: bool
    compiled: bool = False

    @classmethod
    def choose(cls, spec: ModelSpec, steps: int) -> Self:
        device = best_device()
        if device.type == "cuda":
            bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
            # A timm backbone is tapped by hooks, which the compiler cannot follow.
            compiled = steps >= COMPILE_STEPS and not spec.backbone.from_timm
            return cls(device, True, bfloat16, compiled)
        if device.type == "cpu" and spec.backbone.from_timm:
            return cls(device, True, False)
        # On a CPU, channels-last batch norm is slow unless the channels fill whole vectors, and
        # Ghost convolutions halve them into odd counts.
        plain = spec.backbone_ghost_ratio == spec.neck_ghost_ratio == 1
        regular = device.type == "cpu" and plain and all(c % 16 == 0 for c in spec.channels)
        # The fast depthwise convolution of models/layers.py is for float32.
        dense = regular and not (spec.rfcr.inputs or spec.neck.lightweight)
        return cls(device, regular, dense and torch.cpu._is_avx512_bf16_supported())

    @property
    def layout(self) -> torch.memory_format:
        return torch.channels_last if self.channels_last else torch.contiguous_format

    def autocast(self) -> AbstractContextManager[object]:
        return torch.autocast(self.device.type, torch.bfloat16) if self.bfloat16 else nullcontext()

    def record(self) -> dict[str, object]:
        return {
            "device": device_name(self.device),
            "threads": torch.get_num_threads(),
            "channels_last": self.channels_last,
            "precision": "bfloat16" if self.bfloat16 else "float32",
            "compiled": self.compiled,
            "torch": torch.__version__,
        }

    def prepare(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
            torch.backends.cudnn.benchmark = True
        elif platform.libc_ver()[0] == "glibc":
            # Without this, glibc unmaps every freed tensor and faults it back in next step.
            libc = ctypes.CDLL(None)
            libc.mallopt(-3, 2**28)  # M_MMAP_THRESHOLD
            libc.mallopt(-1, 2**30)  # M_TRIM_THRESHOLD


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
