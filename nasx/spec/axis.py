"""Axis: the values that one field may take."""

import math
from collections.abc import Mapping
from typing import Self

from pydantic import Field, model_validator

from nasx.spec.base import Settings

Value = bool | int | float | str | None
Params = dict[str, Value]
MAX_GRID = 20_000
_GRID_POINTS = 5  # of a range without a step


def listed(wanted: Value | list[Value]) -> list[Value]:
    """A list of the one value, or the list as it is."""
    return wanted if isinstance(wanted, list) else [wanted]


class Axis(Settings):
    """A list of choices, or a range with both ends included."""

    choices: tuple[Value, ...] | None = None
    low: int | float | None = None
    high: int | float | None = None
    step: int | float | None = None
    log: bool = False
    when: dict[str, Value | list[Value]] = Field(default_factory=dict)
    # A lower `high` for some named choices of another axis: {axis: {value: high}}.
    high_by: dict[str, dict[str, int | float]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if self.choices is not None:
            if (self.low, self.high, self.step) != (None, None, None) or self.log or self.high_by:
                raise ValueError("give either choices or a range, not both")
            if not self.choices:
                raise ValueError("the list of choices is empty")
        elif self.low is None or self.high is None:
            raise ValueError("give a list of choices, or both low and high")
        elif self.low > self.high:
            raise ValueError(f"the range is empty: low ({self.low}) is above high ({self.high})")
        elif self.log and self.low <= 0:
            raise ValueError("a log range must start above 0")
        elif self.step is not None and self.step <= 0:
            raise ValueError("step must be above 0")
        elif any(
            not self.low <= h <= self.high for by in self.high_by.values() for h in by.values()
        ):
            raise ValueError("every value of high_by must lie between low and high")
        return self

    def at(self, share: float) -> Value:
        """The value that lies `share` (0 to 1) of the way along the axis."""
        if self.choices:
            return self.choices[min(int(share * len(self.choices)), len(self.choices) - 1)]
        assert self.low is not None and self.high is not None
        low, high = self.low, self.high
        value = low * (high / low) ** share if self.log else low + share * (high - low)
        if self.step is None:
            return float(min(max(float(f"{value:.3g}"), low), high))
        steps = min(round((value - low) / self.step), math.floor((high - low) / self.step + 1e-9))
        return round(low + steps * self.step, 10)

    def share(self, value: Value) -> float:
        """How far along a range `value` lies: the inverse of `at`."""
        assert self.low is not None and self.high is not None and isinstance(value, int | float)
        low, high, value = map(math.log if self.log else float, (self.low, self.high, value))
        return (value - low) / (high - low) if high > low else 0.5

    def holds(self, value: Value) -> bool:
        if self.choices:
            return value in self.choices
        assert self.low is not None and self.high is not None
        return isinstance(value, int | float) and self.low <= value <= self.high

    def given(self, params: Mapping[str, Value]) -> Self:
        """With the range that these values of the other axes leave it."""
        highs = [by.get(str(params.get(name))) for name, by in self.high_by.items()]
        known = [high for high in highs if high is not None]
        return self.model_copy(update={"high": min(known)}) if known else self

    def grid(self) -> list[Value]:
        if self.choices:
            return list(self.choices)
        assert self.low is not None and self.high is not None
        if not self.step:
            return list(dict.fromkeys(self.at(i / (_GRID_POINTS - 1)) for i in range(_GRID_POINTS)))
        steps = min(math.floor((self.high - self.low) / self.step + 1e-9), MAX_GRID)
        return [round(self.low + i * self.step, 10) for i in range(steps + 1)]

    def applies(self, params: Mapping[str, Value]) -> bool:
        return all(
            name in params and params[name] in listed(wanted) for name, wanted in self.when.items()
        )

    def __str__(self) -> str:
        if self.choices:
            text = ", ".join(map(str, self.choices))
        else:
            text = f"{self.low} to {self.high}" + (f" by {self.step}" if self.step else "")
        text += "".join(f" (less for some of {name})" for name in self.high_by)
        return text + "".join(
            f" when {name} is {' or '.join(map(str, listed(value)))}"
            for name, value in self.when.items()
        )
