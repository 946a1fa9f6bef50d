"""The blocks of a CSP network."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nasx.models.blocks.conv import Conv, ConvStyle, GhostConv


class Bottleneck(nn.Module):
    """Two convolutions that keep the width, with an optional residual.

    A Ghost bottleneck has one shape, whatever `first_kernel` and `hidden` say.
    """

    def __init__(
        self,
        channels: int,
        style: ConvStyle,
        residual: bool,
        first_kernel: int = 1,
        hidden: int | None = None,
    ) -> None:
        super().__init__()
        ratio = style.ghost_ratio
        if ratio == 1:
            hidden = hidden or channels
            self.body = nn.Sequential(
                style.conv(channels, hidden, first_kernel), style.conv(hidden, channels, 3)
            )
        else:
            self.body = nn.Sequential(
                GhostConv(channels, channels // 2, ratio=ratio),
                GhostConv(channels // 2, channels, ratio=ratio, activation=None),
            )
        # A Ghost bottleneck keeps its residual in the neck too.
        self.residual = residual or ratio > 1

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.body(x)
        return x + y if self.residual else y


class CSP(nn.Module):
    """Half of the channels pass through bottlenecks. With Ghost bottlenecks this is CSPGhost."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        repeats: int,
        style: ConvStyle,
        residual: bool,
        first_kernel: int = 1,
    ) -> None:
        super().__init__()
        half = outputs // 2
        bottlenecks = [Bottleneck(half, style, residual, first_kernel) for _ in range(repeats)]
        self.deep = nn.Sequential(Conv(inputs, half), *bottlenecks)
        self.shallow = Conv(inputs, half)
        self.merge = Conv(2 * half, outputs)

    def forward(self, x: Tensor) -> Tensor:
        merged: Tensor = self.merge(torch.cat([self.deep(x), self.shallow(x)], 1))
        return merged


class SPPF(nn.Module):
    """Max pooling at three growing sizes, which widens what each cell can see."""

    def __init__(self, channels: int, *, linear: bool = False, residual: bool = False) -> None:
        super().__init__()
        self.residual = residual
        self.reduce = Conv(channels, channels // 2, activation=None if linear else F.silu)
        self.merge = Conv(channels // 2 * 4, channels)

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.reduce(x)]
        for _ in range(3):
            maps.append(F.max_pool2d(maps[-1], 5, 1, 2))
        merged: Tensor = self.merge(torch.cat(maps, 1))
        return x + merged if self.residual else merged
