"""The YOLO families' CSP backbones. At a Ghost ratio above 1, YOLOv5's is YOGA's CSPGhostNet."""

from torch import Tensor, nn

from nasx.models.blocks.attention import C2PSA
from nasx.models.blocks.c2f import C2f, Unit
from nasx.models.blocks.conv import Conv, ConvStyle
from nasx.models.blocks.csp import CSP, SPPF
from nasx.spec.model import C2F_FAMILIES, ModelSpec

_STRIDES = (2, 4, 8, 16, 32)


class CSPBackbone(nn.Module):
    """Gives a map at each stride from 2 to 32."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.channels = dict(zip(_STRIDES, spec.stage_outputs, strict=True))
        # YOLOX's Focus layer and its 3x3 convolution equal one 6x6 convolution, which is faster.
        kernel = 3 if spec.backbone.name in C2F_FAMILIES else 6
        self.stem = Conv(3, self.channels[2], kernel, 2)
        self.stages = nn.ModuleList(_stage(spec, stride) for stride in _STRIDES[1:])

    def forward(self, images: Tensor) -> dict[int, Tensor]:
        maps = [self.stem(images)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return dict(zip(self.channels, maps, strict=True))


def _stage(spec: ModelSpec, stride: int) -> nn.Sequential:
    family, place = spec.backbone.name, _STRIDES.index(stride)
    style = ConvStyle(spec.backbone_ghost_ratio, spec.separable)
    width, outputs = spec.channels[place], spec.stage_outputs[place]
    repeats = spec.repeats[place - 1]
    stage = nn.Sequential(style.conv(spec.stage_outputs[place - 1], width, 3, 2))

    if family == "yolox" and stride == 32:
        stage.append(_sppf(spec))
        return stage.append(CSP(width, outputs, repeats, style, residual=False))
    if family == "yolov8":
        stage.append(C2f(width, outputs, repeats, "residual", style))
    elif family in C2F_FAMILIES:
        is_early = stride <= 8
        unit: Unit = "narrow" if is_early and not spec.nested_blocks else "nested"
        stage.append(C2f(width, outputs, repeats, unit, style, outputs // (4 if is_early else 2)))
    else:
        stage.append(CSP(width, outputs, repeats, style, residual=True))
    if stride == 32:
        stage.append(_sppf(spec))
        if family in ("yolo11", "yolo26"):
            stage.append(C2PSA(outputs, repeats))
    return stage


def _sppf(spec: ModelSpec) -> SPPF:
    is_yolo26 = spec.backbone.name == "yolo26"
    linear = is_yolo26 or spec.backbone.linear_sppf
    return SPPF(spec.channels[-1], linear=linear, residual=is_yolo26)
