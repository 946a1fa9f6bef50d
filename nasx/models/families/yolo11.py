"""YOLO11."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from nasx.models.families import yolov8
from nasx.models.families.base import (
    Changes,
    Family,
    HeadKind,
    csp_backbone,
    module,
    pan_neck,
    scaled_repeats,
    sized,
)

if TYPE_CHECKING:
    from nasx.models.blocks.site import Site


def stage(site: "Site", residual_sppf: bool = False) -> list[object]:
    """The blocks of a stage of its backbone."""
    if site.stride <= 8:
        return [site.c2f("nested" if site.spec.nested_blocks else "narrow", site.outputs // 4)]
    c2f = site.c2f("nested")
    return [c2f, site.sppf(residual=residual_sppf), site.c2psa()] if site.stride == 32 else [c2f]


def _node(site: "Site") -> object:
    return site.c2f("nested" if site.stride == 32 or site.spec.nested_blocks else "narrow")


def presets(name: str) -> dict[str, Changes]:
    """For a family with YOLO11's sizes, whose three parts have its name."""
    parts: Changes = {"backbone.name": name, "neck.kind": name, "head.kind": name}
    small = {"n": (0.5, 0.25, 1024), "s": (0.5, 0.5, 1024)}
    large = {"m": (0.5, 1.0, 512), "l": (1.0, 1.0, 512), "x": (1.0, 1.5, 512)}
    return sized(name, parts, small) | sized(name, parts | {"nested_blocks": True}, large)


backbone = partial(
    csp_backbone,
    stem_kernel=3,
    uses={"nested_blocks"},
    can_be_cut=True,
    repeats=scaled_repeats(2, 2, 2, 2),
    outputs=(64, 256, 512, 512, 1024),
)
neck = partial(pan_neck, uses={"nested_blocks"}, can_be_cut=True, repeats=2)
_MODULES = {"Attention", "C2PSA", "C3k", "C3k2", "DFL", "DWConv", "PSABlock"}
FAMILY = Family(
    "YOLO11",
    parts=(
        backbone("yolo11", stage),
        neck("yolo11", _node),
        HeadKind("yolo11", module("heads.distances.DistanceHead"), yolov8.HEAD_SETTINGS),
    ),
    presets=presets("yolo11"),
    files=replace(yolov8.FILES, modules=_MODULES),
)
