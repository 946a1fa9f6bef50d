"""nasx's own light head, which no preset has."""

from nasx.models.families.base import Family, HeadKind, module

FAMILY = Family(
    "anchor-free", (HeadKind("anchor_free", module("heads.anchor_free.AnchorFreeHead")),)
)
