"""YOLO-ReT's lightweight necks: none, FPN, PANet and BiFPN. Maps are listed finest first."""

from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nasx.models.blocks.conv import Conv
from nasx.models.blocks.cpu_conv import Conv2d
from nasx.models.blocks.fusion import fusion
from nasx.spec.model import ModelSpec

Pointwise = partial(Conv, activation=F.relu6)
_up, _down = partial(F.interpolate, scale_factor=2.0), partial(F.max_pool2d, kernel_size=2)
_FEWEST_OUTPUTS = 75  # what the paper has for VOC


def _shape(spec: ModelSpec, classes: int) -> tuple[tuple[int, ...], int]:
    """The width inside each scale's nodes, and the channels that every node hands on."""
    # The paper ties the latter to the class count, which would leave 18 for one class.
    outputs = spec.neck.outputs or max(3 * (classes + 5), _FEWEST_OUTPUTS)
    return spec.channels[1:4][-spec.head.scales :], outputs


class Node(nn.Module):
    """MBConv with squeeze-excitation, and no residual."""

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        self.expand = nn.Sequential(Pointwise(inputs, width), Conv(width, width, 3, groups=width))
        self.squeeze, self.excite = Conv2d(width, width // 4, 1), Conv2d(width // 4, width, 1)
        self.project = Conv(width, outputs, activation=None)

    def forward(self, x: Tensor) -> Tensor:
        x = self.expand(x)
        gate = self.excite(F.silu(self.squeeze(x.mean((2, 3), keepdim=True)))).sigmoid()
        projected: Tensor = self.project(x * gate)
        return projected


class Link(nn.Module):
    """A node that takes a neighbouring scale's map beside its own."""

    def __init__(self, spec: ModelSpec, carried: int, own: int, width: int, outputs: int) -> None:
        super().__init__()
        self.carry = Pointwise(outputs, carried)
        self.fuse = fusion(spec.neck.fusion, carried, own)
        self.node = Node(self.fuse.channels, width, outputs)

    def forward(self, neighbour: Tensor, own: Tensor, *, coarser: bool) -> Tensor:
        carried = (_up if coarser else _down)(self.carry(neighbour))
        refined: Tensor = self.node(self.fuse(carried, own))
        return refined


class Separate(nn.Module):
    """The neck "none": one node for each scale, and no link between the scales."""

    def __init__(self, spec: ModelSpec, inputs: tuple[int, ...], classes: int) -> None:
        super().__init__()
        widths, outputs = _shape(spec, classes)
        self.channels = (outputs,) * len(inputs)
        self.nodes = nn.ModuleList(
            Node(*pair, outputs) for pair in zip(inputs, widths, strict=True)
        )

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        return [node(x) for node, x in zip(self.nodes, maps, strict=True)]


class Pyramid(nn.Module):
    """FPN, and PANet where a second path climbs back to stride 32."""

    def __init__(self, spec: ModelSpec, inputs: tuple[int, ...], classes: int) -> None:
        super().__init__()
        widths, outputs = _shape(spec, classes)
        self.channels = (outputs,) * len(inputs)
        self.top = Node(inputs[-1], widths[-1], outputs)
        self.descent = nn.ModuleList(
            Link(spec, width, own, width, outputs)
            for own, width in zip(inputs[-2::-1], widths[-2::-1], strict=True)
        )
        self.ascent = nn.ModuleList()
        if spec.neck.kind == "panet":
            self.bottom = Node(outputs, widths[0], outputs)
            self.ascent.extend(
                Link(spec, below, outputs, width, outputs) for below, width in pairwise(widths)
            )

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        found = [self.top(maps[-1])]
        for link, own in zip(self.descent, maps[-2::-1], strict=True):
            found.insert(0, link(found[0], own, coarser=True))
        if self.ascent:
            found[0] = self.bottom(found[0])
        for i, link in enumerate(self.ascent):
            found[i + 1] = link(found[i], found[i + 1], coarser=False)
        return found


class SumNode(nn.Module):
    """A node on a weighted mean of its inputs."""

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.ones(inputs))
        self.node = Node(outputs, width, outputs)

    def forward(self, *maps: Tensor) -> Tensor:
        weights = self.weights.relu().view(1, -1, 1, 1)
        shares = (weights / (weights.sum(1, keepdim=True) + 1e-4)).split(1, 1)
        terms = [x * share for x, share in zip(maps, shares, strict=True)]
        refined: Tensor = self.node(sum(terms[1:], terms[0]))
        return refined


class BiFPNLayer(nn.Module):
    """One pass down the scales and back up."""

    def __init__(self, widths: tuple[int, ...], outputs: int) -> None:
        super().__init__()
        self.fine, self.coarse = SumNode(2, widths[0], outputs), SumNode(2, widths[-1], outputs)
        if len(widths) == 3:
            self.descent, self.ascent = (SumNode(n, widths[1], outputs) for n in (2, 3))

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        if len(maps) == 2:
            fine = self.fine(maps[0], _up(maps[1]))
            return [fine, self.coarse(maps[1], _down(fine))]
        a3, a4, a5 = maps
        middle = self.descent(a4, _up(a5))
        b3 = self.fine(a3, _up(middle))
        b4 = self.ascent(a4, middle, _down(b3))
        return [b3, b4, self.coarse(a5, _down(b4))]


class BiFPN(nn.Module):
    """EfficientDet's neck, built from YOLO-ReT's nodes."""

    def __init__(self, spec: ModelSpec, inputs: tuple[int, ...], classes: int) -> None:
        super().__init__()
        widths, outputs = _shape(spec, classes)
        self.channels = (outputs,) * len(inputs)
        self.enter = nn.ModuleList(Pointwise(channels, outputs) for channels in inputs)
        self.layers = nn.Sequential(
            *(BiFPNLayer(widths, outputs) for _ in range(spec.neck.repeats))
        )

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        found: list[Tensor] = self.layers([c(x) for c, x in zip(self.enter, maps, strict=True)])
        return found
