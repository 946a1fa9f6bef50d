"""The width and the depth that give a network these channels and these blocks.

Where no single width or depth does, the stages that differ get their own.
"""

import math
import operator
from collections.abc import Sequence
from typing import TypeVar

from nasx.spec.model import STRIDES, ModelSpec

Spec = TypeVar("Spec", bound=ModelSpec)

MOST_REPEATS = (36, 36, 36, 36, 12)  # that a spec allows in each stage, and in the neck
_STRIDES = (2, *STRIDES)
_MOST_FACTOR = 4


def with_channels(presets: Sequence[ModelSpec], channels: list[int]) -> ModelSpec:
    """One of the presets, or else a change to one. `channels` are at strides 2 to 32."""
    if len(channels) < len(_STRIDES):
        return presets[0]
    specs = list(presets)
    for stride, count in zip(_STRIDES, channels, strict=True):
        width = _factor(count / (32 * stride))
        cap = min(max(int(channels[-1] / width), 64), 1024)
        specs += [presets[0].changed({"width": width, "max_channels": c}) for c in (1024, cap)]
    # No cut narrows the first layer, so it tells the width that a child's parent had.
    spec = max(specs, key=lambda s: (s.channels[0] == channels[0], _equal(s.channels, channels)))
    factors = {
        f"stages.stride_{stride}.width": _factor(
            count / min(32 * stride, spec.max_channels) / spec.width
        )
        for stride, own, count in zip(_STRIDES, spec.channels, channels, strict=True)
        if own != count
    }
    return spec.changed(factors)


def with_repeats(spec: Spec, repeats: list[int]) -> Spec:
    """`repeats` are the blocks of the backbone's four stages, and then of the neck's nodes."""
    *stages, in_neck = repeats
    bases = [*spec.backbone.part.repeats(1), spec.neck.part.repeats]
    depths = [min(round(n / base, 2), _MOST_FACTOR) for n, base in zip(repeats, bases, strict=True)]
    specs = [spec, *(spec.model_copy(update={"depth": depth}) for depth in depths)]
    spec = max(specs, key=lambda each: _equal([*each.repeats, each.neck_repeats], repeats))
    changes: dict[str, float] = {
        f"stages.stride_{stride}.repeats": count
        for stride, own, count in zip(STRIDES, spec.repeats, stages, strict=True)
        if own != count
    }
    if spec.neck_repeats != in_neck:
        changes["neck.depth"] = depths[-1]
    return spec.changed(changes)


def _factor(exact: float) -> float:
    """Rounded down, since channels are rounded up."""
    return min(max(math.floor(exact * 10_000), 1) / 10_000, _MOST_FACTOR)


def _equal(first: Sequence[int], second: Sequence[int]) -> int:
    return sum(map(operator.eq, first, second))
