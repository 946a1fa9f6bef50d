"""The PANets of the YOLO families: down from stride 32 and back.

Each takes the backbone's maps and gives the head's, both finest first. With attention fusion,
YOLOv5's is YOGA's AFF-PANet.
"""

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional as F

from nasx.models.blocks.conv import ConvStyle
from nasx.models.blocks.fusion import fusion
from nasx.models.blocks.site import Site
from nasx.spec.model import STRIDES, ModelSpec

# By the stride of a node, the names of the layer that leads to it and of itself. Stored weights
# go by these.
_TOP_DOWN = {16: ("reduce5", "top4"), 8: ("reduce4", "out3"), 4: ("reduce3", "out2")}
_BOTTOM_UP = {8: ("down2", "back3"), 16: ("down3", "out4"), 32: ("down4", "out5")}


class Node(nn.Module):
    """Fuse two maps, then refine them."""

    def __init__(self, fuse: nn.Module, refine: nn.Module) -> None:
        super().__init__()
        self.fuse, self.refine = fuse, refine

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        refined: Tensor = self.refine(self.fuse(x, y))
        return refined


class PANet(nn.Module):
    """One that `narrows` reduces each map's channels before it passes the map down."""

    def __init__(
        self,
        spec: ModelSpec,
        inputs: tuple[int, ...],
        classes: int,
        block: Callable[[Site], nn.Module],
        *,
        narrows: bool = False,
    ) -> None:
        super().__init__()
        self.narrows, self._inputs, self._outputs = narrows, spec.neck_strides, spec.strides
        style = ConvStyle(spec.neck_ghost_ratio, spec.separable)
        widths = dict(zip(STRIDES, spec.channels[1:], strict=True))
        channels = dict(zip(self._inputs, inputs, strict=True))  # of the latest map at each stride

        def add(names: tuple[str, str], lead: nn.Module, incoming: int, stride: int) -> None:
            fuse = fusion(spec.neck.fusion, incoming, channels[stride])
            channels[stride] = widths[stride]
            refine = block(
                Site(spec, style, stride, fuse.channels, widths[stride], spec.neck_repeats)
            )
            self.add_module(names[0], lead)
            self.add_module(names[1], Node(fuse, refine))

        for stride in reversed(self._inputs[:-1]):
            lead: nn.Module = nn.Identity()
            if narrows:
                lead = style.conv(channels[2 * stride], widths[stride])
                channels[2 * stride] = widths[stride]
            add(_TOP_DOWN[stride], lead, channels[2 * stride], stride)
        for stride in self._outputs[1:]:
            finer = channels[stride // 2]
            add(_BOTTOM_UP[stride], style.conv(finer, finer, 3, 2), finer, stride)
        self.channels = tuple(channels[stride] for stride in self._outputs)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        latest = dict(zip(self._inputs, maps, strict=True))
        for stride in reversed(self._inputs[:-1]):
            reduce, node = map(self.get_submodule, _TOP_DOWN[stride])
            latest[2 * stride] = reduce(latest[2 * stride])
            latest[stride] = node(
                F.interpolate(latest[2 * stride], scale_factor=2.0), latest[stride]
            )
        for stride in self._outputs[1:]:
            down, node = map(self.get_submodule, _BOTTOM_UP[stride])
            latest[stride] = node(down(latest[stride // 2]), latest[stride])
        return [latest[stride] for stride in self._outputs]
