"""Backbone, neck and head as one network."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nasx.common.errors import NasxError
from nasx.data.letterbox import PAD
from nasx.models.blocks.attention import PSA
from nasx.models.blocks.conv import Conv, GhostConv
from nasx.models.blocks.csp import Bottleneck
from nasx.models.blocks.fusion import ChannelAttention
from nasx.models.heads.base import Head
from nasx.models.necks.rfcr import RFCR
from nasx.spec.model import ModelSpec


class Detector(nn.Module):
    """The network that a `ModelSpec` describes, for this many classes."""

    def __init__(self, spec: ModelSpec, classes: int) -> None:
        super().__init__()
        self.spec, self.classes = spec, classes
        self.backbone = spec.backbone.part.build(spec, **spec.backbone.options)
        channels = _backbone_channels(self.backbone, spec)
        self.rfcr = RFCR(spec, channels) if spec.rfcr.inputs else None
        inputs = self.rfcr.channels if self.rfcr else tuple(channels[s] for s in spec.neck_strides)
        self.neck = spec.neck.part.build(spec, inputs, classes, **spec.neck.options)
        inputs = _neck_channels(self.neck, spec)
        self.head: Head = spec.head.part.build(spec, inputs, classes, **spec.head.options)
        if not isinstance(self.head, Head):
            raise NasxError(f"The head '{spec.head.kind}' must be a subclass of nasx.api.nn.Head.")

    def forward(self, images: Tensor) -> list[Tensor]:
        """The head's logits for RGB images in 0..1, [batch, 3, height, width].

        Both sides must be multiples of 32.
        """
        logits: list[Tensor] = self.head(list(self.features(images)["neck"].values()))
        return logits

    def features(self, images: Tensor) -> dict[str, dict[int, Tensor]]:
        """The maps by stride, as they leave each part before the head."""
        taps, strides = self.backbone(images), self.spec.neck_strides
        if not isinstance(taps, dict):
            raise NasxError(f"The backbone '{self.spec.backbone.name}' must give a dict by stride.")
        found = {"backbone": {stride: taps[stride] for stride in strides}}
        if self.rfcr:
            found["RFCR"] = dict(zip(strides, self.rfcr(taps), strict=True))
        outputs = self.neck(list(found.get("RFCR", found["backbone"]).values()))
        return found | {"neck": dict(zip(self.spec.strides, outputs, strict=True))}

    def pretrained(self, stride: int = 32) -> list[nn.Module]:
        """The layers that start from ImageNet weights, down to this stride."""
        if not self.spec.backbone.from_timm:
            return []
        return list(self.backbone.pretrained(stride).values())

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


def _backbone_channels(backbone: Any, spec: ModelSpec) -> dict[int, int]:
    channels = getattr(backbone, "channels", None)
    strides = {*spec.neck_strides, *spec.rfcr.strides}
    if not (isinstance(channels, dict) and strides <= channels.keys()):
        raise NasxError(
            f"The backbone '{spec.backbone.name}' needs an attribute `channels`: a dict with the "
            f"channels of its maps at the strides {sorted(strides)}."
        )
    return channels


def _neck_channels(neck: Any, spec: ModelSpec) -> tuple[int, ...]:
    channels = tuple(getattr(neck, "channels", ()))
    if len(channels) != len(spec.strides):
        raise NasxError(
            f"The neck '{spec.neck.kind}' needs an attribute `channels`: a tuple with the channels "
            f"of its outputs at the strides {list(spec.strides)}."
        )
    return channels


class Decoding(nn.Module):
    """A detector that gives boxes and scores, [batch, 4 + classes, boxes], at any input size."""

    def __init__(self, detector: Detector, classes: list[str] | None = None) -> None:
        super().__init__()
        self.detector, self.classes = detector, classes

    def forward(self, images: Tensor) -> Tensor:
        below, right = (-int(side) % 32 for side in images.shape[2:])
        if below or right:
            images = F.pad(images, (0, right, 0, below), value=PAD / 255)
        return self.detector.head.decode(self.detector(images))


class Deployed(Decoding):
    """A copy of a detector as it ships, with its batch norms folded."""

    def __init__(self, detector: Detector) -> None:
        super().__init__(copy.deepcopy(detector))
        self.eval()
        for module in list(self.modules()):
            if isinstance(module, Conv):
                module.fold()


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
        detector.set_norm_momentum(0.1)
    return detector.eval()
