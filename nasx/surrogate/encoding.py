"""Points of a space as arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nasx.spec.axis import Axis, Params

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Encoded:
    """A row a point. An axis that does not apply is all zeros."""

    lines: Floats  # a column for each axis with an order, from -1 to 1
    levels: Floats  # a column for each choice, 1 where it is taken
    owners: NDArray[np.int64]  # of each level, as the number of its axis
    unordered: NDArray[np.bool_]  # of each level

    @classmethod
    def of(cls, axes: Mapping[str, Axis], points: Sequence[Params]) -> Self:
        lines, levels, owners, unordered = [], [], [], []
        for number, (name, axis) in enumerate(axes.items()):
            line = ordered(axis)
            if line:
                lines.append([2 * line.share(p[name]) - 1 if name in p else 0 for p in points])
            for choice in axis.choices or ():
                levels.append([name in p and p[name] == choice for p in points])
                owners.append(number)
                unordered.append(not line)
        columns = (np.array(c, float).reshape(len(c), len(points)).T for c in (lines, levels))
        return cls(next(columns), next(columns), np.array(owners, int), np.array(unordered, bool))

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, lines=self.lines[rows], levels=self.levels[rows])

    def joined(self, other: Self) -> Self:
        lines, levels = np.vstack([self.lines, other.lines]), np.vstack([self.levels, other.levels])
        return replace(self, lines=lines, levels=levels)

    def beside(self, *figures: Floats) -> Self:
        """With further columns, scaled like the others."""
        scaled = [(f - f.mean()) / (2 * f.std() + 1e-9) for f in figures]
        return replace(self, lines=np.column_stack([self.lines, *scaled]))

    @property
    def places(self) -> Floats:
        """Coordinates in which another choice is as far as half of a range."""
        return np.hstack([self.lines, self.levels[:, self.unordered] * 0.5**0.5])


def ordered(axis: Axis) -> Axis | None:
    """The axis as a range, if it is one or if its choices are numbers."""
    if not axis.choices:
        return axis
    numbers = [c for c in axis.choices if isinstance(c, int | float) and not isinstance(c, bool)]
    if len(numbers) < max(len(axis.choices), 2):
        return None
    return Axis(low=min(numbers), high=max(numbers), log=min(numbers) > 0)
