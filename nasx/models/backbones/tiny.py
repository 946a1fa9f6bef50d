"""YOLOv4-tiny's backbone and neck (Wang, Bochkovskiy and Liao, 2021)."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nasx.models.blocks.conv import Conv
from nasx.models.blocks.fusion import fusion
from nasx.spec.model import ModelSpec

Leaky = partial(Conv, activation=partial(F.leaky_relu, negative_slope=0.1))


class Stage(nn.Module):
    """One of the backbone's three partial blocks, with its pooling."""

    def __init__(self, inputs: int, channels: int) -> None:
        super().__init__()
        self._half = channels // 2
        self.enter = Leaky(inputs, channels, 3)
        self.first, self.second = (Leaky(self._half, self._half, 3) for _ in range(2))
        self.tap = Leaky(channels, channels)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The tap, and the output at twice the stride and twice the channels."""
        a = self.enter(x)
        b = self.first(a[:, self._half :])
        tap = self.tap(torch.cat([self.second(b), b], 1))
        return tap, F.max_pool2d(torch.cat([a, tap], 1), 2)


class TinyBackbone(nn.Module):
    """Gives a map at each stride from 2 to 32."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        c1, c2, c3, c4, c5 = widths = [channels // 2 for channels in spec.channels]
        self.first, self.second = Leaky(3, c1, 3, 2), Leaky(c1, c2, 3, 2)
        self.stages = nn.ModuleList([Stage(c2, c2), Stage(2 * c2, c3), Stage(2 * c3, c4)])
        self.last = Leaky(2 * c4, c5, 3)
        self.channels = dict(zip((2, 4, 8, 16, 32), widths, strict=True))

    def forward(self, images: Tensor) -> dict[int, Tensor]:
        maps = [self.first(images)]
        x = self.second(maps[0])
        for stage in self.stages:
            tap, x = stage(x)
            maps.append(tap)
        return dict(zip(self.channels, [*maps, self.last(x)], strict=True))


class TinyNeck(nn.Module):
    """One path from the coarsest map to the finest."""

    def __init__(self, spec: ModelSpec, inputs: tuple[int, ...]) -> None:
        super().__init__()
        self.channels = tuple(channels // 2 for channels in spec.channels[-len(inputs) :])
        above = self.channels[-1] // 2
        self.reduce = Leaky(inputs[-1], above)
        self.outputs = nn.ModuleList([Leaky(above, self.channels[-1], 3)])
        self.laterals, self.fusions = nn.ModuleList(), nn.ModuleList()
        for tap, channels in zip(inputs[-2::-1], self.channels[-2::-1], strict=True):
            fuse = fusion(spec.neck.fusion, channels // 2, tap)
            self.laterals.append(Leaky(above, channels // 2))
            self.fusions.append(fuse)
            self.outputs.append(Leaky(fuse.channels, channels, 3))
            above = channels

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        x = self.reduce(maps[-1])
        found = [self.outputs[0](x)]
        for i, tap in enumerate(maps[-2::-1]):
            above = F.interpolate(self.laterals[i](x), scale_factor=2.0)
            x = self.outputs[i + 1](self.fusions[i](above, tap))
            found.append(x)
        return found[::-1]
