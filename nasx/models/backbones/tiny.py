"""YOLOv4-tiny's backbone."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nasx.models.blocks.conv import Leaky
from nasx.spec.model import STRIDES, ModelSpec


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
    """Gives a map at each stride from 2 on."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        c1, c2, c3, c4, c5 = widths = [channels // 2 for channels in spec.channels]
        self.first, self.second = Leaky(3, c1, 3, 2), Leaky(c1, c2, 3, 2)
        by_stride = zip((2, *STRIDES), widths, strict=True)
        self.channels = {stride: c for stride, c in by_stride if stride <= spec.deepest_stride}
        shapes = [(c2, c2), (2 * c2, c3), (2 * c3, c4)][: len(self.channels) - 1]
        self.stages = nn.ModuleList(Stage(*shape) for shape in shapes)
        self.last = Leaky(2 * c4, c5, 3) if 32 in self.channels else None

    def forward(self, images: Tensor) -> dict[int, Tensor]:
        maps = [self.first(images)]
        x = self.second(maps[0])
        for stage in self.stages:
            tap, x = stage(x)
            maps.append(tap)
        if self.last:
            maps.append(self.last(x))
        return dict(zip(self.channels, maps, strict=True))
