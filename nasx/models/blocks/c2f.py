"""C2f, the block of YOLOv8, YOLO11 and YOLO26. The last two call it C3k2."""

from typing import Literal

import torch
from torch import Tensor, nn

from nasx.models.blocks.attention import PSA
from nasx.models.blocks.conv import Conv, ConvStyle
from nasx.models.blocks.csp import CSP, Bottleneck

# YOLOv8 has the first two, and YOLO11 and YOLO26 the others.
Unit = Literal["plain", "residual", "narrow", "nested", "attending"]


def _unit(kind: Unit, channels: int, style: ConvStyle) -> nn.Module:
    match kind:
        case "plain" | "residual":
            return Bottleneck(channels, style, residual=kind == "residual", first_kernel=3)
        case "narrow":
            return Bottleneck(channels, style, residual=True, first_kernel=3, hidden=channels // 2)
        case "nested":
            return CSP(channels, channels, 2, style, residual=True, first_kernel=3)
        case "attending":
            return nn.Sequential(_unit("narrow", channels, style), PSA(channels))


class C2f(nn.Module):
    """A chain of units on half of the channels. The output of every unit is kept."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        repeats: int,
        unit: Unit,
        style: ConvStyle,
        hidden: int | None = None,
    ) -> None:
        super().__init__()
        # A nested Ghost unit halves its channels twice.
        self._hidden = max(hidden or outputs // 2, 4)
        self.spread = Conv(inputs, 2 * self._hidden)
        self.units = nn.ModuleList(_unit(unit, self._hidden, style) for _ in range(repeats))
        self.merge = Conv((2 + repeats) * self._hidden, outputs)

    def forward(self, x: Tensor) -> Tensor:
        maps = list(self.spread(x).split([self._hidden, self._hidden], 1))
        for unit in self.units:
            maps.append(unit(maps[-1]))
        merged: Tensor = self.merge(torch.cat(maps, 1))
        return merged
