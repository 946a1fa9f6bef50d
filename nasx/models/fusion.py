"""Ways to merge two maps of the same shape."""

import torch
from torch import Tensor, nn

from nasx.models.blocks import Conv
from nasx.spec.model import Fusion


class Concat(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = 2 * channels

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return torch.cat([x, y], 1)


class ChannelAttention(nn.Module):
    """MS-CAM: a weight in 0..1 for every value, from its own position and from the whole map."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.local, self.whole = (
            nn.Sequential(
                Conv(channels, channels // 4, bias=True),
                Conv(channels // 4, channels, bias=True, linear=True),
            )
            for _ in range(2)
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.sigmoid(self.local(x) + self.whole(x.mean((2, 3), keepdim=True)))


class AttentionFusion(nn.Module):
    """AFF with one pass, iAFF with two."""

    def __init__(self, channels: int, passes: int) -> None:
        super().__init__()
        self.channels = channels
        self.passes = nn.ModuleList(ChannelAttention(channels) for _ in range(passes))

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        fused, difference = x + y, x - y
        for attention in self.passes:
            fused = y + attention(fused) * difference  # A·X + (1 - A)·Y
        return fused


def fusion(kind: Fusion, channels: int) -> Concat | AttentionFusion:
    if kind == "concat":
        return Concat(channels)
    return AttentionFusion(channels, passes=2 if kind == "iaff" else 1)
