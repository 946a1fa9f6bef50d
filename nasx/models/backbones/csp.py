"""The YOLO families' CSP backbones. At a Ghost ratio above 1, YOLOv5's is YOGA's CSPGhostNet."""

from collections.abc import Callable

from torch import Tensor, nn

from nasx.models.blocks.conv import Conv, ConvStyle
from nasx.models.blocks.site import Site
from nasx.spec.model import STRIDES, ModelSpec


class CSPBackbone(nn.Module):
    """Gives a map at each stride from 2 on."""

    def __init__(
        self, spec: ModelSpec, blocks: Callable[[Site], list[nn.Module]], stem_kernel: int
    ) -> None:
        super().__init__()
        style = ConvStyle(spec.backbone_ghost_ratio, spec.separable)
        self.channels = {2: spec.channels[0]}
        self.stem = Conv(3, self.channels[2], stem_kernel, 2)
        self.stages = nn.ModuleList()
        for shape in zip(
            STRIDES, spec.channels[1:], spec.stage_outputs[1:], spec.repeats, strict=True
        ):
            stage = Site(spec, style, *shape)
            if stage.stride <= spec.deepest_stride:
                down = style.conv(self.channels[stage.stride // 2], stage.inputs, 3, 2)
                parts = blocks(stage)
                dropped = spec.backbone.truncate if stage.stride == 32 else 0
                self.stages.append(nn.Sequential(down, *parts[: len(parts) - dropped]))
                self.channels[stage.stride] = stage.outputs

    def forward(self, images: Tensor) -> dict[int, Tensor]:
        maps = [self.stem(images)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return dict(zip(self.channels, maps, strict=True))
