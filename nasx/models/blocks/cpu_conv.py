"""A convolution that trains faster on the CPU. Its weights and results are nn.Conv2d's."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_LARGE_MAP = 1000  # cells


class Conv2d(nn.Conv2d):
    """It takes faster ways for 1x1 and depthwise kernels while it trains on a CPU."""

    def forward(self, input: Tensor) -> Tensor:
        half = self.kernel_size[0] // 2
        plain = self.stride == self.dilation == (1, 1) and self.padding == (half, half)
        if self.training and input.is_cpu and plain:
            if self._is_fast_as_it_is(input):
                return super().forward(input)
            if self.kernel_size == (1, 1) and self.groups == 1:
                return self._pointwise(input)
            if self.groups == self.in_channels and self.bias is None:
                # oneDNN has a fast kernel only for one output channel per input channel.
                copies = self.out_channels // self.groups
                inputs = input.repeat_interleave(copies, 1) if copies > 1 else input
                return _Depthwise.apply(inputs, self.weight)  # type: ignore[no-any-return]
        return super().forward(input)

    def _is_fast_as_it_is(self, x: Tensor) -> bool:
        """Channels-last, oneDNN's own kernels win for 3x3 depthwise, and for 1x1 on large maps."""
        if x.stride(1) != 1:
            return False
        if self.kernel_size == (1, 1):
            return x.shape[2] * x.shape[3] > _LARGE_MAP
        return self.kernel_size == (3, 3) and self.out_channels == self.groups

    def _pointwise(self, x: Tensor) -> Tensor:
        """As a matrix product, which spares oneDNN's reordering of both operands on every call."""
        count, channels, height, width = x.shape
        weight = self.weight.flatten(1)
        if x.stride(1) == 1:
            return F.linear(x.permute(0, 2, 3, 1), weight, self.bias).permute(0, 3, 1, 2)
        if 20 * height * width < channels:
            # Maps this small are cheaper to transpose than to multiply image by image.
            y = F.linear(x.permute(0, 2, 3, 1).contiguous(), weight, self.bias)
            return y.permute(0, 3, 1, 2).contiguous()
        y = torch.bmm(weight.expand(count, -1, -1), x.flatten(2)).view(count, -1, height, width)
        return y if self.bias is None else y + self.bias[:, None, None]


class _Depthwise(torch.autograd.Function):
    """Both gradients as forward depthwise convolutions, several times faster than the built-in.

    It computes in float32, also where the rest of the network is in mixed precision.
    """

    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu", cast_inputs=torch.float32)  # type: ignore[untyped-decorator]
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return F.conv2d(x, weight, padding=weight.shape[2] // 2, groups=len(weight))

    @staticmethod
    @torch.amp.custom_bwd(device_type="cpu")  # type: ignore[untyped-decorator]
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor]:
        (x, weight), grad = ctx.saved_tensors, grads[0].contiguous()
        count, channels, height, width = x.shape
        padding, maps = weight.shape[2] // 2, count * channels
        x_grad = F.conv2d(grad, weight.flip(2, 3), padding=padding, groups=channels)
        # Each map, correlated with its own output gradient, gives its share of the kernel's.
        shares = F.conv2d(
            x.reshape(1, maps, height, width),
            grad.view(maps, 1, height, width),
            padding=padding,
            groups=maps,
        )
        return x_grad, shares.view(count, *weight.shape).sum(0)
