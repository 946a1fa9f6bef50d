"""A search's training gets a fixed share of its GPU's memory, whoever else is on the card."""

import torch

from nasx.common.errors import NasxError
from nasx.common.gpus import share_bytes
from nasx.models.torch_device import gpu_bytes

_NEARLY = 0.9  # of a share, which must be free


def limit_to_share(device: torch.device) -> None:
    """Limit this process to its share."""
    total = gpu_bytes(device)
    if total:
        torch.cuda.set_per_process_memory_fraction(share_bytes(total) / total, device)


def check_share_is_free(device: torch.device) -> None:
    """Refuse to adapt a training to a shortage that others have caused, as that would change it."""
    share = torch.cuda.get_per_process_memory_fraction(device) if device.type == "cuda" else 1
    if share == 1:
        return
    free, total = torch.cuda.mem_get_info(device)
    if free + torch.cuda.memory_reserved(device) < _NEARLY * share * total:
        raise NasxError(
            "Other programs took its share of the GPU's memory. Stop them, or give fewer --workers."
        )
