"""The self-attention of YOLO11 and YOLO26, in which every cell sees the whole map."""

import torch
from torch import Tensor, nn

from nasx.models.blocks.conv import Conv

_HEAD_WIDTH = 64


class SelfAttention(nn.Module):
    """Multi-head attention over a map's cells. A depthwise convolution supplies their positions."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        most_heads = max(channels // _HEAD_WIDTH, 1)
        self.heads = next(n for n in range(most_heads, 0, -1) if channels % n == 0)
        value_width = channels // self.heads
        self.widths = [value_width // 2, value_width // 2, value_width]  # query, key and value
        self.qkv = Conv(channels, self.heads * sum(self.widths), activation=None)
        self.position = Conv(channels, channels, 3, groups=channels, activation=None)
        self.project = Conv(channels, channels, activation=None)

    def forward(self, x: Tensor) -> Tensor:
        # Plain integers keep shape arithmetic out of the exported graph.
        channels, height, width = map(int, x.shape[1:])
        by_head = self.qkv(x).reshape(-1, self.heads, sum(self.widths), height * width)
        query, key, value = by_head.split(self.widths, 2)
        shares = (query.transpose(2, 3) @ key * self.widths[0] ** -0.5).softmax(3)
        gathered = (value @ shares.transpose(2, 3)).reshape(-1, channels, height, width)
        positions = self.position(value.reshape(-1, channels, height, width))
        projected: Tensor = self.project(gathered + positions)
        return projected


class PSA(nn.Module):
    """Attention and then two 1x1 convolutions, each with a residual."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.attend = SelfAttention(channels)
        self.feed = nn.Sequential(
            Conv(channels, 2 * channels), Conv(2 * channels, channels, activation=None)
        )

    def forward(self, x: Tensor) -> Tensor:
        attended: Tensor = x + self.attend(x)
        fed: Tensor = self.feed(attended)
        return attended + fed


class C2PSA(nn.Module):
    """Half of the channels pass through `PSA` blocks."""

    def __init__(self, channels: int, repeats: int) -> None:
        super().__init__()
        self._half = channels // 2
        self.spread = Conv(channels, channels)
        self.blocks = nn.Sequential(*(PSA(self._half) for _ in range(repeats)))
        self.merge = Conv(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        kept, attended = self.spread(x).split([self._half, self._half], 1)
        merged: Tensor = self.merge(torch.cat([kept, self.blocks(attended)], 1))
        return merged
