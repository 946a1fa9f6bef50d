"""Ways to merge two maps of the same size."""

import torch
from torch import Tensor, nn

from nasx.models.blocks.conv import Conv
from nasx.spec.model import Fusion


class Concat(nn.Module):
    """Stacks the channels of two maps."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = channels

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return torch.cat([x, y], 1)


class ChannelAttention(nn.Module):
    """MS-CAM: a weight in 0..1 for every value, from its own position and from the whole map."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.local, self.whole = (
            nn.Sequential(
                Conv(channels, channels // 4, bias=True),
                Conv(channels // 4, channels, bias=True, activation=None),
            )
            for _ in range(2)
        )

    def forward(self, x: Tensor) -> Tensor:
        whole = self.whole(x.mean((2, 3), keepdim=True))
        # This is their sum. OpenCV fuses an Add into the convolution, and then cannot broadcast it.
        return torch.sigmoid(self.local(x) - whole * -1)


class AttentionFusion(nn.Module):
    """AFF with one pass, iAFF with two."""

    def __init__(self, channels: int, passes: int, second: int | None = None) -> None:
        super().__init__()
        self.channels = channels
        self.adapt = Conv(second, channels) if second and second != channels else nn.Identity()
        self.passes = nn.ModuleList(ChannelAttention(channels) for _ in range(passes))

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        second: Tensor = self.adapt(y)
        fused, difference = x + second, x - second
        for attention in self.passes:
            fused = second + attention(fused) * difference  # A·X + (1 - A)·Y
        return fused


def fusion(kind: Fusion, first: int, second: int) -> Concat | AttentionFusion:
    """For maps with these many channels."""
    if kind == "concat":
        return Concat(first + second)
    return AttentionFusion(first, 2 if kind == "iaff" else 1, second)
