"""RFCR: raw feature collection and redistribution (Ganesh et al., 2022)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nasx.models.blocks.conv import Conv
from nasx.models.blocks.cpu_conv import Conv2d
from nasx.spec.model import ModelSpec

_COMMON = 16  # the stride at which the maps are summed


def _rescale(x: Tensor, stride: int, wanted: int) -> Tensor:
    if stride > wanted:
        return F.interpolate(x, scale_factor=stride / wanted)
    return F.max_pool2d(x, wanted // stride) if stride < wanted else x


class RFCR(nn.Module):
    """Sums maps of several strides at stride 16, mixes them, and adds that to each scale."""

    def __init__(self, spec: ModelSpec, channels: dict[int, int]) -> None:
        """`channels` are the backbone's, by stride."""
        super().__init__()
        width = spec.rfcr.width
        self._inputs, self._outputs = spec.rfcr.strides, spec.neck_strides
        self.collect = nn.ModuleList(
            Conv2d(channels[s], width, 1, bias=False) for s in self._inputs
        )
        self.weights = nn.Parameter(torch.ones(len(self._inputs)))
        self.mix = nn.Sequential(
            Conv(width, width, spec.rfcr.kernel, groups=width, activation=F.relu6),
            Conv(width, 2 * width, activation=F.relu6),
        )
        self.channels = tuple(channels[stride] + 2 * width for stride in self._outputs)

    def forward(self, maps: dict[int, Tensor]) -> list[Tensor]:
        terms = []
        for stride, conv, weight in zip(
            self._inputs, self.collect, self.weights.view(1, -1, 1, 1).split(1, 1), strict=True
        ):
            if stride < 8:  # pooled first, since a convolution at this size is dear
                terms.append(conv(_rescale(maps[stride], stride, _COMMON)) * weight)
            else:
                terms.append(_rescale(conv(maps[stride]), stride, _COMMON) * weight)
        mixed = self.mix(sum(terms[1:], terms[0]))
        return [torch.cat([maps[s], _rescale(mixed, _COMMON, s)], 1) for s in self._outputs]
