"""YOLOv4-tiny's neck."""

from torch import Tensor, nn
from torch.nn import functional as F

from nasx.models.blocks.conv import Leaky
from nasx.models.blocks.fusion import fusion
from nasx.spec.model import ModelSpec


class TinyNeck(nn.Module):
    """One path from the coarsest map to the finest."""

    def __init__(self, spec: ModelSpec, inputs: tuple[int, ...], classes: int) -> None:
        super().__init__()
        widths = tuple(channels // 2 for channels in spec.channels[-len(inputs) :])
        self.channels = widths[: spec.head.scales]
        above = widths[-1] // 2
        self.reduce = Leaky(inputs[-1], above)
        coarsest = Leaky(above, widths[-1], 3) if 32 in spec.strides else nn.Identity()
        self.outputs = nn.ModuleList([coarsest])
        self.laterals, self.fusions = nn.ModuleList(), nn.ModuleList()
        for tap, channels in zip(inputs[-2::-1], widths[-2::-1], strict=True):
            fuse = fusion(spec.neck.fusion, channels // 2, tap)
            self.laterals.append(Leaky(above, channels // 2))
            self.fusions.append(fuse)
            self.outputs.append(Leaky(fuse.channels, channels, 3))
            above = channels

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        x = self.reduce(maps[-1])
        found = [self.outputs[0](x)]
        for i, tap in enumerate(maps[-2::-1]):
            above = F.interpolate(self.laterals[i](x), scale_factor=2.0)
            x = self.outputs[i + 1](self.fusions[i](above, tap))
            found.append(x)
        return found[::-1][: len(self.channels)]
