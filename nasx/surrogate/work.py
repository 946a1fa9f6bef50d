"""The kinds of work that a network's time is the sum of."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from nasx.surrogate.encoding import Floats

# A ragged convolution has channel counts or groups that keep it off a runtime's vector kernels.
KINDS = (
    "layers",
    "weights",
    "pixels",
    "values",
    "ragged values",
    "ragged groups",
    "pointwise MACs",
    "spatial MACs",
    "ragged MACs",
    "depthwise MACs",
    "ragged depthwise MACs",
)
FIXED = np.isin(KINDS, ("layers", "weights", "ragged groups"))  # the same at every input


def by_kind(amounts: Mapping[str, float]) -> Floats:
    """In the order of KINDS, with 0 for those that are left out."""
    array = np.zeros(len(KINDS))
    array[[KINDS.index(kind) for kind in amounts]] = list(amounts.values())
    return array


def named(work: Floats | None) -> dict[str, int]:
    """The reverse of `by_kind`, for a file. Work that is not known gives nothing."""
    amounts = () if work is None else zip(KINDS, work, strict=True)
    return {kind: round(amount) for kind, amount in amounts if amount}


def convolution_work(weight_shape: Sequence[int], inputs: int, values: int) -> Floats:
    """By kind, for a convolution that reads so many channels and writes so many values."""
    outputs, per_group, kernel, *_ = weight_shape
    groups = inputs // per_group
    if groups > 1:
        ragged = bool(inputs % 4 or outputs != groups)
        kind = "ragged depthwise" if ragged else "depthwise"
    else:
        ragged = bool(inputs % 4 and inputs > 8)
        kind = "ragged" if ragged else "spatial" if kernel > 1 else "pointwise"
    return by_kind(
        {
            "layers": 1,
            "weights": math.prod(weight_shape),
            "ragged groups": groups * ragged,
            "values": values,
            "ragged values": values * bool(ragged or outputs % 8),
            f"{kind} MACs": values * math.prod(weight_shape[1:]),
        }
    )
