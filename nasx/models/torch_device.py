"""The device that torch runs on. A GPU that is there but unusable stops a training."""

import os
import shutil
import subprocess
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from nasx.common.errors import NasxError
from nasx.common.gpus import cpu_is_asked_for, process_count, remedy
from nasx.common.progress import count


class UnusableGpu(NasxError):
    """The machine has a GPU on which this torch cannot run."""


def training_device() -> torch.device:
    """This process's GPU, on which a real step has run, or Apple's, or else the CPU."""
    if cpu_is_asked_for():
        return torch.device("cpu")
    with warnings.catch_warnings():
        # torch warns of an old driver or card in its own words, and the error below says more.
        warnings.simplefilter("ignore")
        if torch.cuda.is_available():
            return _tried(torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))))
    _refuse_an_unseen_gpu()
    # torchrun's ranks cannot share Apple's GPU.
    alone = process_count() == 1
    return torch.device("mps" if alone and torch.backends.mps.is_available() else "cpu")


def inference_device() -> torch.device:
    """Scoring and predicting are quick enough on a CPU, so an unusable GPU is passed over."""
    try:
        return training_device()
    except UnusableGpu:
        return torch.device("cpu")


@contextmanager
def exact_float32() -> Iterator[None]:
    """From Ampere on, cuDNN would compute float32 convolutions in TF32, which has fewer digits."""
    allowed = torch.backends.cudnn.allow_tf32
    torch.backends.cudnn.allow_tf32 = False
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = allowed


def device_name(device: torch.device) -> str:
    """The device as users know it."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    threads = count(torch.get_num_threads(), "thread")
    return "Apple GPU" if device.type == "mps" else f"CPU, {threads}"


def gpu_bytes(device: torch.device) -> int:
    """All the memory of a CUDA device, and 0 for any other."""
    return torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else 0


def is_out_of_memory(error: BaseException) -> bool:
    """Only torch's own CUDA allocator has a class for it. The others raise a RuntimeError."""
    # The CPU's words, those of CUDA and MPS, and the endings of cuBLAS's and cuDNN's codes.
    words = ("t allocate memory", "out of memory", "_ALLOC_FAILED", "_ALLOCATION_FAILED")
    is_typed = isinstance(error, MemoryError | torch.OutOfMemoryError)
    return is_typed or any(each in str(error) for each in words)


@cache
def _tried(device: torch.device) -> torch.device:
    """torch calls a card available even if it has no kernels for it."""
    try:
        weights = torch.ones(4, 3, 3, 3, device=device, requires_grad=True)
        torch.conv2d(torch.ones(2, 3, 8, 8, device=device), weights).relu().sum().backward()
        torch.cuda.synchronize(device)
    except RuntimeError as error:
        said = str(error).strip().partition("\n")[0].rstrip(".")
        raise _unusable(f"a first step on it failed ({said})") from error
    return device


def _refuse_an_unseen_gpu() -> None:
    if not _ask_driver("driver_version"):
        return
    if not torch.version.cuda:
        raise _unusable(f"torch {torch.__version__} was built without CUDA")
    raise _unusable(f"torch {torch.__version__}, for CUDA {torch.version.cuda}, cannot open it")


def _unusable(cause: str) -> UnusableGpu:
    name, driver, capability = map(_ask_driver, ("name", "driver_version", "compute_cap"))
    has_cuda = bool(torch.version.cuda)
    which = f" ({name}, driver {driver})" if name else ""
    return UnusableGpu(
        f"The GPU{which} cannot be used: {cause}. "
        f"Add --cpu to train on the CPU, or mend it. {remedy(driver, capability, has_cuda)}"
    )


def _ask_driver(field: str) -> str | None:
    """nvidia-smi's answer for the first GPU. Old drivers know only some of the fields."""
    program = shutil.which("nvidia-smi")
    if not program:
        return None
    command = [program, f"--query-gpu={field}", "--format=csv,noheader"]
    done = subprocess.run(command, capture_output=True, text=True)
    if "version mismatch" in done.stdout + done.stderr:
        raise UnusableGpu(
            "The GPU's driver was updated after the machine started. Restart the machine, or add "
            "--cpu to train on the CPU."
        )
    return None if done.returncode else done.stdout.strip().partition("\n")[0] or None
