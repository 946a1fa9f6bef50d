"""nasx's own light head, which no preset has."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nasx.models.families.base import (
    Family,
    HeadKind,
)

if TYPE_CHECKING:
    from torch import nn

    from nasx.spec.model import ModelSpec


def _head(spec: ModelSpec, inputs: tuple[int, ...], classes: int) -> nn.Module:
    from nasx.models.heads.anchor_free import AnchorFreeHead

    return AnchorFreeHead(spec, inputs, classes)


FAMILY = Family("anchor-free", parts=(HeadKind("anchor_free", _head),))
