"""YOLO-ReT (Ganesh et al., 2022): a truncated ImageNet backbone, RFCR and a light neck."""

from nasx.models.families.base import BackboneKind, Changes, Family, HeadKind, NeckKind, module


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


TIMM_BACKBONE = BackboneKind(
    "timm", module("backbones.imagenet.TimmBackbone"), {"truncate", "pretrained_blocks"}
)
FAMILY = Family(
    "YOLO-ReT",
    parts=(
        NeckKind("none", module("necks.light.Separate"), {"outputs"}, links_scales=False),
        NeckKind("fpn", module("necks.light.Pyramid", climbs=False), {"outputs", "fusion"}),
        NeckKind("panet", module("necks.light.Pyramid", climbs=True), {"outputs", "fusion"}),
        NeckKind("bifpn", module("necks.light.BiFPN"), {"outputs", "repeats"}),
        HeadKind(
            "yolov3", module("heads.anchors.AnchorHead", reach=1.0, learns_bias=False), {"anchors"}
        ),
    ),
    presets={
        # From scratch, because timm has no ImageNet weights for this width.
        "yolo-ret-m0.75": _preset("mobilenetv2_075", 2, pretrained_blocks=0),
        "yolo-ret-m1.4": _preset("mobilenetv2_140", 2),
        "yolo-ret-eb3": _preset("efficientnet_b3", 3),
    },
)
