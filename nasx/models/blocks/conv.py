"""Convolution blocks. Every map is [batch, channels, height, width]."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nasx.models.blocks.cpu_conv import Conv2d

Activation = Callable[[Tensor], Tensor] | None


class Conv(nn.Module):
    """Convolution, batch norm and an activation."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        *,
        groups: int = 1,
        activation: Activation = F.silu,
        bias: bool = False,
    ) -> None:
        super().__init__()
        padding = (kernel - 1) // 2
        self.conv = Conv2d(inputs, outputs, kernel, stride, padding, groups=groups, bias=bias)
        self.norm: nn.Module = nn.BatchNorm2d(outputs, eps=1e-3, momentum=0.03)
        self.activation = activation

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(self.conv(x))
        return self.activation(x) if self.activation else x

    def fold(self) -> None:
        """Merge the batch norm into the convolution, for inference."""
        if isinstance(self.norm, nn.BatchNorm2d):
            self.conv = nn.utils.fuse_conv_bn_eval(self.conv, self.norm)
            self.norm = nn.Identity()


Leaky = partial(Conv, activation=partial(F.leaky_relu, negative_slope=0.1))


class GhostConv(nn.Module):
    """One channel in `ratio` comes from a full convolution, the rest cheaply from those."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        *,
        ratio: int,
        activation: Activation = F.silu,
    ) -> None:
        super().__init__()
        real = math.ceil(outputs / ratio)
        self.primary = Conv(inputs, real, kernel, stride, activation=activation)
        self.cheap = Conv(real, real * (ratio - 1), 5, groups=real, activation=activation)
        self.surplus = real * ratio - outputs

    def forward(self, x: Tensor) -> Tensor:
        real = self.primary(x)
        both = torch.cat([real, self.cheap(real)], 1)
        return both[:, : -self.surplus] if self.surplus else both


class Separable(nn.Sequential):
    """A depthwise convolution, which takes the stride, and then a 1x1 one."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> None:
        super().__init__(Conv(inputs, inputs, kernel, stride, groups=inputs), Conv(inputs, outputs))


@dataclass(frozen=True)
class ConvStyle:
    """The kind of convolution that a part is built from. Ghost goes before separable."""

    ghost_ratio: int = 1
    separable: bool = False

    def conv(self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Module:
        if self.ghost_ratio > 1:
            return GhostConv(inputs, outputs, kernel, stride, ratio=self.ghost_ratio)
        if self.separable and kernel > 1:
            return Separable(inputs, outputs, kernel, stride)
        return Conv(inputs, outputs, kernel, stride)


def layers_of(network: nn.Module) -> dict[str, Conv | nn.Conv2d]:
    """By name, its `Conv` blocks and the bare convolutions outside of those."""
    wrapped = {module.conv for module in network.modules() if isinstance(module, Conv)}
    return {
        name: module
        for name, module in network.named_modules()
        if isinstance(module, Conv | nn.Conv2d) and module not in wrapped
    }


def convolution_of(layer: nn.Module) -> nn.Conv2d:
    """The convolution in one of the `layers_of` a network."""
    convolution = layer.conv if isinstance(layer, Conv) else layer
    assert isinstance(convolution, nn.Conv2d)
    return convolution
