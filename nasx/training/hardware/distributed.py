"""The processes of one training: a single one, or those that torchrun started."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import Tensor, distributed, nn

from nasx.common.gpus import process_count


@dataclass(frozen=True)
class Ranks:
    """Which of how many processes this one is."""

    own: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
        """The first rank alone validates, writes and speaks."""
        return self.own == 0

    def share(self, model: nn.Module, *, may_idle: bool) -> nn.Module:
        """With `may_idle`, some of its weights may get no gradient."""
        if self.count == 1:
            return model
        return nn.parallel.DistributedDataParallel(model, find_unused_parameters=may_idle)

    def mean(self, values: Tensor) -> Tensor:
        if self.count > 1:
            distributed.all_reduce(values)
        return values / self.count

    def from_leader(self, text: str) -> str:
        """What the first rank passed."""
        texts = [text]
        if self.count > 1:
            distributed.broadcast_object_list(texts)
        return texts[0]

    def wait(self) -> None:
        if self.count > 1:
            distributed.barrier()


ALONE = Ranks()


@contextmanager
def joined_ranks(device: torch.device) -> Iterator[Ranks]:
    """This process's rank, joined to the others for as long as the block lasts."""
    if process_count() == 1:
        yield ALONE
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    # The others wait while the first rank validates or decodes a large set.
    distributed.init_process_group(
        "nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=2)
    )
    try:
        yield Ranks(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
