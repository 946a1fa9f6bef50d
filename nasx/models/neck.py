"""YOLOv5's PANet: down from stride 32 and back. With attention fusion it is AFF-PANet."""

from torch import Tensor, nn
from torch.nn import functional as F

from nasx.models.blocks import CSP, conv
from nasx.models.fusion import fusion
from nasx.spec.model import ModelSpec


class Node(nn.Module):
    """Fuse two maps, then refine them."""

    def __init__(self, spec: ModelSpec, first: int, second: int, outputs: int) -> None:
        super().__init__()
        self.fuse = fusion(spec.neck.fusion, first, second)
        self.refine = CSP(
            self.fuse.channels, outputs, spec.repeats[0], spec.neck_ghost_ratio, residual=False
        )

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        refined: Tensor = self.refine(self.fuse(x, y))
        return refined


class PANet(nn.Module):
    """Takes the backbone's maps and gives the head's, both finest first."""

    def __init__(self, spec: ModelSpec, inputs: tuple[int, ...]) -> None:
        super().__init__()
        c3, c4, c5 = spec.channels[2:]
        self.channels, ratio = (c3, c4, c5)[-len(inputs) :], spec.neck_ghost_ratio
        self.reduce5, self.top4 = conv(inputs[-1], c4, 1, 1, ratio), Node(spec, c4, inputs[-2], c4)
        if len(inputs) == 3:
            self.reduce4, self.out3 = conv(c4, c3, 1, 1, ratio), Node(spec, c3, inputs[0], c3)
            self.down3, self.out4 = conv(c3, c3, 3, 2, ratio), Node(spec, c3, c3, c4)
        self.down4, self.out5 = conv(c4, c4, 3, 2, ratio), Node(spec, c4, c4, c5)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        t5 = self.reduce5(maps[-1])
        found = [self.top4(F.interpolate(t5, scale_factor=2.0), maps[-2])]
        if len(maps) == 3:
            t4 = self.reduce4(found[0])
            p3 = self.out3(F.interpolate(t4, scale_factor=2.0), maps[0])
            found = [p3, self.out4(self.down3(p3), t4)]
        return [*found, self.out5(self.down4(found[-1]), t5)]
