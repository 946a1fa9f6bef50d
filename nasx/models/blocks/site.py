"""How a family says which blocks it has, without importing any."""

from typing import NamedTuple

from torch import nn

from nasx.models.blocks.attention import C2PSA
from nasx.models.blocks.c2f import C2f, Unit
from nasx.models.blocks.conv import ConvStyle
from nasx.models.blocks.csp import CSP, SPPF
from nasx.spec.model import ModelSpec


class Site(NamedTuple):
    """A stage of a CSP backbone, or a node of a PANet. Each method makes a block that fits it."""

    spec: ModelSpec
    style: ConvStyle
    stride: int
    inputs: int
    outputs: int
    repeats: int

    def csp(self, *, residual: bool) -> nn.Module:
        return CSP(self.inputs, self.outputs, self.repeats, self.style, residual)

    def c2f(self, unit: Unit, hidden: int | None = None) -> nn.Module:
        return C2f(self.inputs, self.outputs, self.repeats, unit, self.style, hidden)

    def sppf(self, *, residual: bool = False) -> nn.Module:
        """With a residual, it always begins without an activation."""
        return SPPF(
            self.outputs, linear=residual or self.spec.backbone.linear_sppf, residual=residual
        )

    def c2psa(self) -> nn.Module:
        return C2PSA(self.outputs, self.repeats)
