"""YOLOv5's CSP backbone, which is YOGA's CSPGhostNet at a Ghost ratio above 1."""

from torch import Tensor, nn

from nasx.models.blocks import CSP, SPPF, Conv, conv
from nasx.spec.model import ModelSpec


class CSPBackbone(nn.Module):
    """Gives a map at each stride from 2 to 32."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        widths, ratio = spec.channels, spec.backbone_ghost_ratio
        self.stem = Conv(3, widths[0], 6, 2)
        stages = [
            nn.Sequential(
                conv(inputs, outputs, 3, 2, ratio),
                CSP(outputs, outputs, repeats, ratio, residual=True),
            )
            for inputs, outputs, repeats in zip(widths[:-1], widths[1:], spec.repeats, strict=True)
        ]
        stages[-1].append(SPPF(widths[-1]))
        self.stages = nn.ModuleList(stages)
        self.channels = dict(zip((2, 4, 8, 16, 32), widths, strict=True))

    def forward(self, images: Tensor) -> dict[int, Tensor]:
        maps = [self.stem(images)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return dict(zip(self.channels, maps, strict=True))
