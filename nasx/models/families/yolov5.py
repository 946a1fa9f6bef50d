"""YOLOv5, from release 6 on."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nasx.models.families.base import (
    CSP_SETTINGS,
    BackboneKind,
    Family,
    Files,
    HeadKind,
    NeckKind,
    sized,
)

if TYPE_CHECKING:
    from torch import nn

    from nasx.models.backbones.csp import Stage
    from nasx.models.necks.pan import Refinement
    from nasx.spec.model import ModelSpec


def _backbone(spec: ModelSpec) -> nn.Module:
    from nasx.models.backbones.csp import CSPBackbone
    from nasx.models.blocks.csp import CSP, SPPF

    def blocks(stage: Stage) -> list[nn.Module]:
        csp = CSP(stage.inputs, stage.outputs, stage.repeats, stage.style, residual=True)
        if stage.stride < 32:
            return [csp]
        return [csp, SPPF(stage.outputs, linear=spec.backbone.linear_sppf)]

    return CSPBackbone(spec, blocks, stem_kernel=6)


def _neck(spec: ModelSpec, inputs: tuple[int, ...], classes: int) -> nn.Module:
    from nasx.models.blocks.csp import CSP
    from nasx.models.necks.pan import PANet

    def block(node: Refinement) -> nn.Module:
        return CSP(node.inputs, node.outputs, node.repeats, node.style, residual=False)

    return PANet(spec, inputs, block, narrows=True)


def _head(spec: ModelSpec, inputs: tuple[int, ...], classes: int) -> nn.Module:
    from nasx.models.heads.anchors import AnchorHead

    return AnchorHead(spec, inputs, classes, reach=2.0, squared_sizes=True)


SIZES = {
    "n": (0.33, 0.25, 1024),
    "s": (0.33, 0.50, 1024),
    "m": (0.67, 0.75, 1024),
    "l": (1.00, 1.00, 1024),
    "x": (1.33, 1.25, 1024),
}
FAMILY = Family(
    "YOLOv5",
    parts=(
        BackboneKind("csp", _backbone, CSP_SETTINGS | {"linear_sppf"}, can_be_cut=True),
        NeckKind("csp", _neck, CSP_SETTINGS | {"fusion"}, can_be_cut=True),
        HeadKind("yolov5", _head, frozenset({"anchors"})),
    ),
    presets=sized("yolov5", {}, SIZES),
    # Its files carry no stamp, and its makers changed its licence between releases.
    files=Files("Ultralytics' GPL-3.0 or AGPL-3.0", "opt.yaml", frozenset({"C3"})),
)
