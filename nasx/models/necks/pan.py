"""The PANets of the YOLO families: down from stride 32 and back.

Each takes the backbone's maps and gives the head's, both finest first. With attention fusion,
YOLOv5's is YOGA's AFF-PANet.
"""

from torch import Tensor, nn
from torch.nn import functional as F

from nasx.models.blocks.c2f import C2f, Unit
from nasx.models.blocks.conv import ConvStyle
from nasx.models.blocks.csp import CSP
from nasx.models.blocks.fusion import fusion
from nasx.spec.model import ModelSpec


def _style(spec: ModelSpec) -> ConvStyle:
    return ConvStyle(spec.neck_ghost_ratio, spec.separable)


def _refinement(spec: ModelSpec, inputs: int, outputs: int, is_last: bool) -> nn.Module:
    family, repeats = spec.neck.kind, spec.neck_repeats
    if family == "csp":
        return CSP(inputs, outputs, repeats, _style(spec), residual=False)
    unit: Unit = "narrow"
    if family == "yolov8":
        unit = "plain"
    elif family == "yolo26" and is_last:
        unit, repeats = "attending", 1
    elif family == "yolo26" or is_last or spec.nested_blocks:
        unit = "nested"
    return C2f(inputs, outputs, repeats, unit, _style(spec))


class Node(nn.Module):
    """Fuse two maps, then refine them."""

    def __init__(
        self, spec: ModelSpec, first: int, second: int, outputs: int, *, is_last: bool = False
    ) -> None:
        super().__init__()
        self.fuse = fusion(spec.neck.fusion, first, second)
        self.refine = _refinement(spec, self.fuse.channels, outputs, is_last)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        refined: Tensor = self.refine(self.fuse(x, y))
        return refined


class PANet(nn.Module):
    """YOLOv5's and YOLOX's narrow a map before they pass it down. The C2f families' do not."""

    def __init__(self, spec: ModelSpec, inputs: tuple[int, ...]) -> None:
        super().__init__()
        c3, c4, c5 = spec.channels[2:]
        self.channels = (c3, c4, c5)[-len(inputs) :]
        conv, narrows = _style(spec).conv, spec.neck.kind == "csp"
        passed5, passed4 = (c4, c3) if narrows else (inputs[-1], c4)
        self.reduce5 = conv(inputs[-1], c4) if narrows else nn.Identity()
        self.top4 = Node(spec, passed5, inputs[-2], c4)
        if len(inputs) == 3:
            self.reduce4 = conv(c4, c3) if narrows else nn.Identity()
            self.out3 = Node(spec, passed4, inputs[0], c3)
            self.down3 = conv(c3, c3, 3, 2)
            self.out4 = Node(spec, c3, passed4, c4)
        self.down4 = conv(c4, c4, 3, 2)
        self.out5 = Node(spec, c4, passed5, c5, is_last=True)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        t5 = self.reduce5(maps[-1])
        found = [self.top4(F.interpolate(t5, scale_factor=2.0), maps[-2])]
        if len(maps) == 3:
            t4 = self.reduce4(found[0])
            p3 = self.out3(F.interpolate(t4, scale_factor=2.0), maps[0])
            found = [p3, self.out4(self.down3(p3), t4)]
        return [*found, self.out5(self.down4(found[-1]), t5)]
