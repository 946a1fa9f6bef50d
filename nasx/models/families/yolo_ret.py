"""YOLO-ReT (Ganesh et al., 2022): a truncated ImageNet backbone, RFCR and a light neck."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from nasx.models.families.base import (
    BackboneKind,
    Changes,
    Family,
    HeadKind,
    NeckKind,
)

if TYPE_CHECKING:
    from torch import nn

    from nasx.spec.model import ModelSpec


def _backbone(spec: ModelSpec) -> nn.Module:
    from nasx.models.backbones.imagenet import TimmBackbone

    return TimmBackbone(spec)


def _separate(spec: ModelSpec, inputs: tuple[int, ...], classes: int) -> nn.Module:
    from nasx.models.necks.light import Separate

    return Separate(spec, inputs, classes)


def _pyramid(spec: ModelSpec, inputs: tuple[int, ...], classes: int, climbs: bool) -> nn.Module:
    from nasx.models.necks.light import Pyramid

    return Pyramid(spec, inputs, classes, climbs=climbs)


def _bifpn(spec: ModelSpec, inputs: tuple[int, ...], classes: int) -> nn.Module:
    from nasx.models.necks.light import BiFPN

    return BiFPN(spec, inputs, classes)


def _head(spec: ModelSpec, inputs: tuple[int, ...], classes: int) -> nn.Module:
    from nasx.models.heads.anchors import AnchorHead

    return AnchorHead(spec, inputs, classes, reach=1.0, learns_bias=False)


def _preset(backbone: str, truncate: int, pretrained_blocks: int | None = None) -> Changes:
    return {
        "backbone": {
            "name": backbone,
            "truncate": truncate,
            "pretrained_blocks": pretrained_blocks,
        },
        "rfcr.inputs": 4,
        "neck.kind": "panet",
        "head.kind": "yolov3",
        "image_size": 320,
    }


TIMM_BACKBONE = BackboneKind("timm", _backbone, frozenset({"truncate", "pretrained_blocks"}))
FAMILY = Family(
    "YOLO-ReT",
    parts=(
        NeckKind("none", _separate, frozenset({"outputs"}), links_scales=False),
        NeckKind("fpn", partial(_pyramid, climbs=False), frozenset({"outputs", "fusion"})),
        NeckKind("panet", partial(_pyramid, climbs=True), frozenset({"outputs", "fusion"})),
        NeckKind("bifpn", _bifpn, frozenset({"outputs", "repeats"})),
        HeadKind("yolov3", _head, frozenset({"anchors"})),
    ),
    presets={
        # From scratch, because timm has no ImageNet weights for this width.
        "yolo-ret-m0.75": _preset("mobilenetv2_075", 2, pretrained_blocks=0),
        "yolo-ret-m1.4": _preset("mobilenetv2_140", 2),
        "yolo-ret-eb3": _preset("efficientnet_b3", 3),
    },
)
