"""YOLOv5, from release 6 on."""

from typing import TYPE_CHECKING

from nasx.models.families.base import Family, Files, HeadKind, csp_backbone, module, pan_neck, sized

if TYPE_CHECKING:
    from nasx.models.blocks.site import Site


def _stage(site: "Site") -> list[object]:
    csp = site.csp(residual=True)
    return [csp, site.sppf()] if site.stride == 32 else [csp]


_HEAD = module("heads.anchors.AnchorHead", reach=2.0, squared_sizes=True)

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
        csp_backbone("csp", _stage, stem_kernel=6, can_be_cut=True),
        pan_neck("csp", lambda site: site.csp(residual=False), narrows=True, can_be_cut=True),
        HeadKind("yolov5", _HEAD, {"anchors"}),
    ),
    presets=sized("yolov5", {}, SIZES),
    # Its files carry no stamp, and its makers changed its licence between releases.
    files=Files("Ultralytics' GPL-3.0 or AGPL-3.0", "opt.yaml", {"C3"}),
)
