"""Rules about GPUs that need no torch: which build suits one, and how trainings share one."""

import os
import re

DEVICE_VARIABLE = "NASX_DEVICE"

_GB = 10**9
_MOST_SHARES = 4  # trainings on one card
_SHARE_BYTES = 5 * _GB  # at least
_CONTEXT_BYTES = 1 * _GB  # that CUDA takes in each process, outside of torch's count


def cpu_flag_is_given() -> bool:
    """Whether the user gave --cpu, or set the variable that it sets."""
    return os.environ.get(DEVICE_VARIABLE) == "cpu"


def cpu_is_asked_for() -> bool:
    """Whether the user gave --cpu, or hid all of this machine's GPUs."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return cpu_flag_is_given() or is_hidden


def process_count() -> int:
    """How many processes torchrun started for this training. Without torchrun it is 1."""
    return int(os.environ.get("WORLD_SIZE", 1))


def remedy(driver: str | None, capability: str | None, torch_has_cuda: bool) -> str:
    """What to install, by the driver's version and the card's compute capability."""
    release, generation = _number(driver), _number(capability)
    if generation < 5:
        return "No torch that nasx supports runs on a card of this age."
    if release < 525:
        return "Update NVIDIA's driver to version 525 or newer."
    install = "Run: pip install --force-reinstall"
    if generation < 7:
        index = "https://download.pytorch.org/whl/cu126"
        return f"{install} 'torch==2.10.*' 'torchvision==0.25.*' --index-url {index}"
    if generation < 7.5 or release < 580 or not torch_has_cuda:
        return f"{install} 'torch==2.10.*' 'torchvision==0.25.*'"
    return "Check with nvidia-smi that it has free memory, and that CUDA_VISIBLE_DEVICES names it."


def gpu_shares(gpu_bytes: int) -> int:
    """How many of a search's trainings a card with this much memory holds at once."""
    return min(max(gpu_bytes // _SHARE_BYTES, 1), _MOST_SHARES)


def share_bytes(gpu_bytes: int) -> int:
    """The memory of each. It is the same however many of them run, and so is the training."""
    return gpu_bytes // gpu_shares(gpu_bytes) - _CONTEXT_BYTES * (gpu_shares(gpu_bytes) > 1)


def _number(version: str | None) -> float:
    """Its first two parts. What is unknown counts as new enough."""
    match = re.match(r"\d+(\.\d+)?", version or "")
    return float(match[0]) if match else float("inf")
