"""Backbone, neck and head as one network."""

import copy
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from nasx.models.backbones.csp import CSPBackbone
from nasx.models.backbones.tiny import TinyBackbone, TinyNeck
from nasx.models.blocks.attention import PSA
from nasx.models.blocks.conv import Conv, GhostConv
from nasx.models.blocks.csp import Bottleneck
from nasx.models.blocks.fusion import ChannelAttention
from nasx.models.heads.anchor_free import AnchorFreeHead
from nasx.models.heads.anchors import AnchorHead
from nasx.models.heads.base import Head
from nasx.models.heads.distances import DistanceHead
from nasx.models.heads.yolox import YoloxHead
from nasx.models.necks.light import BiFPN, Pyramid, Separate
from nasx.models.necks.pan import PANet
from nasx.models.necks.rfcr import RFCR
from nasx.spec.model import CSP_BACKBONES, ModelSpec

if TYPE_CHECKING:
    from nasx.models.backbones.imagenet import TimmBackbone

Neck = PANet | TinyNeck | Separate | Pyramid | BiFPN


def _backbone(spec: ModelSpec) -> "CSPBackbone | TinyBackbone | TimmBackbone":
    if not spec.backbone.from_timm:
        return CSPBackbone(spec) if spec.backbone.name in CSP_BACKBONES else TinyBackbone(spec)
    from nasx.models.backbones.imagenet import TimmBackbone

    return TimmBackbone(spec)


def _neck(spec: ModelSpec, inputs: tuple[int, ...], classes: int) -> Neck:
    match spec.neck.kind:
        case "csp" | "yolov8" | "yolo11" | "yolo26":
            return PANet(spec, inputs)
        case "tiny":
            return TinyNeck(spec, inputs)
        case "none":
            return Separate(spec, inputs, classes)
        case "fpn" | "panet":
            return Pyramid(spec, inputs, classes)
        case "bifpn":
            return BiFPN(spec, inputs, classes)


def _head(spec: ModelSpec, inputs: tuple[int, ...], classes: int) -> Head:
    match spec.head.kind:
        case "yolov3" | "yolov4" | "yolov5":
            return AnchorHead(spec, inputs, classes)
        case "anchor_free":
            return AnchorFreeHead(spec, inputs, classes)
        case "yolov8" | "yolo11" | "yolo26":
            return DistanceHead(spec, inputs, classes)
        case "yolox":
            return YoloxHead(spec, inputs, classes)


class Detector(nn.Module):
    """The network that a `ModelSpec` describes, for this many classes."""

    def __init__(self, spec: ModelSpec, classes: int) -> None:
        super().__init__()
        self.spec, self.classes = spec, classes
        self.backbone = _backbone(spec)
        channels = self.backbone.channels
        self.rfcr = RFCR(spec, channels) if spec.rfcr.inputs else None
        inputs = self.rfcr.channels if self.rfcr else tuple(channels[s] for s in spec.strides)
        self.neck = _neck(spec, inputs, classes)
        self.head = _head(spec, self.neck.channels, classes)

    def forward(self, images: Tensor) -> list[Tensor]:
        """The head's logits for RGB images in 0..1, [batch, 3, height, width]."""
        logits: list[Tensor] = self.head(self.features(images)["neck"])
        return logits

    def features(self, images: Tensor) -> dict[str, list[Tensor]]:
        """The maps at each scale, as they leave each part before the head."""
        taps = self.backbone(images)
        found = {"backbone": [taps[stride] for stride in self.spec.strides]}
        if self.rfcr:
            found["RFCR"] = self.rfcr(taps)
        return found | {"neck": self.neck(found.get("RFCR", found["backbone"]))}

    def pretrained(self, stride: int = 32) -> list[nn.Module]:
        """The layers that start from ImageNet weights, down to this stride."""
        if isinstance(self.backbone, CSPBackbone | TinyBackbone):
            return []
        return list(self.backbone.pretrained(stride).values())

    def load_imagenet(self) -> None:
        if not isinstance(self.backbone, CSPBackbone | TinyBackbone):
            self.backbone.load_imagenet()

    def start_quiet(self, scale: float) -> None:
        """Start residual, Ghost and attention branches small, so that they fade in as they learn.

        Otherwise a deeper network loses more of a short run to its random start.
        """
        ends: list[nn.Module] = []
        for block in self.modules():
            if isinstance(block, Bottleneck) and block.residual:
                ends.append(block.body[-1])
            elif isinstance(block, GhostConv):
                ends.append(block.cheap)
            elif isinstance(block, ChannelAttention):
                ends += [block.local[-1], block.whole[-1]]
            elif isinstance(block, PSA):
                ends += [block.attend.project, block.feed[-1]]
        for norm in nn.ModuleList(ends).modules():
            if isinstance(norm, nn.BatchNorm2d):
                nn.init.constant_(norm.weight, scale)

    def set_norm_momentum(self, momentum: float) -> None:
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.momentum = momentum


class Deployed(nn.Module):
    """A copy of a detector as it ships: batch norm folded, boxes decoded."""

    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector = copy.deepcopy(detector)
        self.eval()
        for module in list(self.modules()):
            if isinstance(module, Conv):
                module.fold()

    def forward(self, images: Tensor) -> Tensor:
        return self.detector.head.decode(self.detector(images))


def untrained(spec: ModelSpec, classes: int) -> Detector:
    """Seeded random weights that behave like trained ones, for timing and for checking exports.

    With fresh batch-norm statistics activations fade layer by layer into denormal numbers, which
    are slow to compute and hide any difference between two runtimes.
    """
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        detector = Detector(spec, classes)
        detector.set_norm_momentum(1.0)
        for module in detector.modules():
            if isinstance(module, nn.BatchNorm2d):
                nn.init.ones_(module.weight)  # timm starts residual branches at 0
        detector(torch.rand(4, 3, 96, 96) * torch.rand(4, 3, 1, 1))
        for module in detector.modules():
            if isinstance(module, nn.BatchNorm2d) and module.running_var is not None:
                # Undamped, a deep random network would amplify rounding errors.
                module.running_var.mul_(1.5)
    return detector.eval()
