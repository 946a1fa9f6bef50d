"""Backbone, neck and head as one network."""

import copy

import torch
from torch import Tensor, nn

from nasx.models.backbone import CSPBackbone
from nasx.models.blocks import Bottleneck, Conv, GhostConv
from nasx.models.fusion import ChannelAttention
from nasx.models.head import AnchorHead
from nasx.models.neck import PANet
from nasx.spec.model import ModelSpec


class Detector(nn.Module):
    def __init__(self, spec: ModelSpec, classes: int) -> None:
        super().__init__()
        self.spec, self.classes = spec, classes
        self.backbone = CSPBackbone(spec)
        self.neck = PANet(spec, self.backbone.channels)
        self.head = AnchorHead(spec, self.neck.channels, classes)

    def forward(self, images: Tensor) -> list[Tensor]:
        """The head's logits for RGB images in 0..1, [batch, 3, height, width]."""
        logits: list[Tensor] = self.head(self.neck(self.backbone(images)))
        return logits

    def features(self, images: Tensor) -> dict[str, list[Tensor]]:
        """The maps at each scale, as they leave each part before the head."""
        maps = self.backbone(images)
        return {"backbone": maps, "neck": self.neck(maps)}

    def start_quiet(self, scale: float) -> None:
        """Start residual, Ghost and attention branches small, so that they fade in as they learn.

        Or the deeper and fancier a network, the more of a short run it loses to its random start.
        """
        ends: list[nn.Module] = []
        for block in self.modules():
            if isinstance(block, Bottleneck) and block.residual:
                ends.append(block.body[-1])
            elif isinstance(block, GhostConv):
                ends.append(block.cheap)
            elif isinstance(block, ChannelAttention):
                ends += [block.local[-1], block.whole[-1]]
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
        detector(torch.rand(4, 3, 96, 96) * torch.rand(4, 3, 1, 1))
        for module in detector.modules():
            if isinstance(module, nn.BatchNorm2d) and module.running_var is not None:
                # Slightly damped, or a deep random network amplifies rounding errors.
                module.running_var.mul_(1.5)
    return detector.eval()
