"""YOLO-ReT's lightweight necks: none, FPN, PANet and BiFPN. Maps are listed finest first."""

from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nasx.models.blocks.conv import Conv
from nasx.models.blocks.cpu_conv import Conv2d
from nasx.models.blocks.fusion import fusion
from nasx.spec.model import STRIDES, ModelSpec

Pointwise = partial(Conv, activation=F.relu6)
_up, _down = partial(F.interpolate, scale_factor=2.0), partial(F.max_pool2d, kernel_size=2)
_FEWEST_OUTPUTS = 75  # what the paper has for VOC
_MIDDLE_NODES = ("descent3", "ascent3"), ("descent", "ascent")  # BiFPN's, at strides 8 and 16


def _shape(spec: ModelSpec, classes: int) -> tuple[tuple[int, ...], int]:
    """The width inside each scale's nodes, and the channels that every node hands on."""
    # The paper ties the latter to the class count, which would leave 18 for one class.
    outputs = spec.neck.outputs or max(3 * (classes + 5), _FEWEST_OUTPUTS)
    return tuple(spec.channels[STRIDES.index(stride)] for stride in spec.neck_strides), outputs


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
    """FPN, and PANet where a second path `climbs` back."""

    def __init__(
        self, spec: ModelSpec, inputs: tuple[int, ...], classes: int, *, climbs: bool
    ) -> None:
        super().__init__()
        widths, outputs = _shape(spec, classes)
        self.channels = (outputs,) * spec.head.scales
        self.top = Node(inputs[-1], widths[-1], outputs)
        self.descent = nn.ModuleList(
            Link(spec, width, own, width, outputs)
            for own, width in zip(inputs[-2::-1], widths[-2::-1], strict=True)
        )
        self.ascent = nn.ModuleList()
        self.bottom = Node(outputs, widths[0], outputs) if climbs else nn.Identity()
        for below, width in pairwise(widths[: spec.head.scales]) if climbs else ():
            self.ascent.append(Link(spec, below, outputs, width, outputs))

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        found = [self.top(maps[-1])]
        for link, own in zip(self.descent, maps[-2::-1], strict=True):
            found.insert(0, link(found[0], own, coarser=True))
        found[0] = self.bottom(found[0])
        for i, link in enumerate(self.ascent):
            found[i + 1] = link(found[i], found[i + 1], coarser=False)
        return found[: len(self.channels)]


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
    """One pass down the scales, and back up for the finest `scales` of them."""

    def __init__(self, widths: tuple[int, ...], outputs: int, scales: int) -> None:
        super().__init__()
        self._scales = scales
        self.fine = SumNode(2, widths[0], outputs)
        self.coarse = SumNode(2, widths[-1], outputs) if scales == len(widths) else None
        # The names of the two nodes at each scale between those, by its place.
        self._middle = dict(enumerate(_MIDDLE_NODES[4 - len(widths) :], 1))
        for place, (descent, ascent) in self._middle.items():
            self.add_module(descent, SumNode(2, widths[place], outputs))
            if place < scales:
                self.add_module(ascent, SumNode(3, widths[place], outputs))

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        descended = list(maps)
        for place, (descent, _) in reversed(self._middle.items()):
            descended[place] = self.get_submodule(descent)(maps[place], _up(descended[place + 1]))
        found = [self.fine(maps[0], _up(descended[1]))]
        for place, (_, ascent) in self._middle.items():
            if place < self._scales:
                node = self.get_submodule(ascent)
                found.append(node(maps[place], descended[place], _down(found[-1])))
        return [*found, self.coarse(maps[-1], _down(found[-1]))] if self.coarse else found


class BiFPN(nn.Module):
    """EfficientDet's neck, built from YOLO-ReT's nodes."""

    def __init__(self, spec: ModelSpec, inputs: tuple[int, ...], classes: int) -> None:
        super().__init__()
        widths, outputs = _shape(spec, classes)
        self.channels = (outputs,) * spec.head.scales
        self.enter = nn.ModuleList(Pointwise(channels, outputs) for channels in inputs)
        scales = [len(inputs)] * (spec.neck.repeats - 1) + [spec.head.scales]
        self.layers = nn.Sequential(
            *(BiFPNLayer(widths, outputs, each) for each in scales if len(inputs) > 1)
        )

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        found: list[Tensor] = self.layers([c(x) for c, x in zip(self.enter, maps, strict=True)])
        return found
