"""Space: a base preset and the fields to vary."""

import math
import random
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from nasx.common.errors import NasxError, suggest
from nasx.common.yamlfile import read_yaml
from nasx.spec.base import Settings, flatten
from nasx.spec.candidate import Candidate

Value = bool | int | float | str | None
Params = dict[str, Value]


class Axis(Settings):
    """A list of choices, or a range with both ends included."""

    choices: tuple[Value, ...] | None = None
    low: int | float | None = None
    high: int | float | None = None
    step: int | float | None = None
    log: bool = False
    when: dict[str, Value | list[Value]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if self.choices is not None:
            if (self.low, self.high, self.step) != (None, None, None) or self.log:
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

    def applies(self, params: Mapping[str, Value]) -> bool:
        return all(
            name in params and params[name] in (wanted if isinstance(wanted, list) else [wanted])
            for name, wanted in self.when.items()
        )

    def __str__(self) -> str:
        if self.choices:
            text = ", ".join(map(str, self.choices))
        else:
            text = f"{self.low} to {self.high}" + (f" by {self.step}" if self.step else "")
        return text + "".join(f" when {name} is {value}" for name, value in self.when.items())


class Space(Settings):
    description: str = ""
    base: str
    set: dict[str, Any] = Field(default_factory=dict)
    vary: dict[str, Axis] = Field(min_length=1)

    @field_validator("set", mode="before")
    @classmethod
    def _may_be_empty(cls, changes: Any) -> Any:
        return {} if changes is None else changes

    @field_validator("vary", mode="before")
    @classmethod
    def _short_forms(cls, axes: Any) -> Any:
        if not isinstance(axes, dict):
            return axes
        for name, axis in axes.items():
            if not isinstance(axis, list | dict | Axis):
                raise ValueError(
                    f"'{name}' is {axis!r}. Give a list such as [1, 2] or a range such as "
                    "{low: 0.25, high: 0.5}; a fixed value goes under 'set'."
                )
        return {n: {"choices": a} if isinstance(a, list) else a for n, a in axes.items()}

    def candidate(self, params: Mapping[str, Value], source: object = "space") -> Candidate:
        return Candidate.preset(self.base, source).changed(flatten(self.set) | dict(params), source)

    def draw(self, rng: random.Random, bias: float = 1.0) -> Params:
        """A random point. A `bias` above 1 favours the low end of every range."""
        params: Params = {}
        for name, axis in self.vary.items():
            if axis.applies(params):
                params[name] = axis.at(rng.random() ** (1.0 if axis.choices else bias))
        return params

    def capped(self, caps: Mapping[str, float]) -> Self:
        """With these axes cut off at a value, as far as that leaves them something."""
        axes = dict(self.vary)
        for name in caps.keys() & axes.keys():
            axis = axes[name]
            if axis.choices:
                small = [c for c in axis.choices if isinstance(c, int | float) and c <= caps[name]]
                axes[name] = axis.model_copy(update={"choices": tuple(small) or axis.choices})
            elif axis.low is not None and axis.high is not None:
                high = max(axis.low, min(axis.high, caps[name]))
                axes[name] = axis.model_copy(update={"high": high})
        return self.model_copy(update={"vary": axes})

    def checked(self, source: object) -> Self:
        """This space, once every choice and the ends of every range are known to be valid."""
        axes: dict[str, Axis] = {}
        for name, axis in self.vary.items():
            if axis.step is None and not axis.choices and (step := _natural_step(name)):
                axis = axis.model_copy(update={"step": step})
            values = list(axis.choices or [axis.at(share) for share in (0, 0.5, 1)])
            if axis.step and axis.low is not None and axis.low + axis.step <= (axis.high or 0):
                values.append(axis.low + axis.step)
            for value in values:
                self.candidate({name: value}, source)
            if name == "recipe.epochs" and (axis.when or None in values):
                raise NasxError(f"{source}: 'recipe.epochs' must give every candidate a number.")
            _check_condition(name, axis, axes, source)
            axes[name] = axis
        return self.model_copy(update={"vary": axes})


def _natural_step(path: str) -> int | None:
    if path == "image_size":
        return 32
    return 1 if path.endswith(("ghost_ratio", "epochs", "batch_size")) else None


def _check_condition(name: str, axis: Axis, earlier: dict[str, Axis], source: object) -> None:
    for other, wanted in axis.when.items():
        choices = earlier[other].choices if other in earlier else None
        if not choices:
            raise NasxError(
                f"{source}: '{name}' depends on '{other}', which is not a list of choices above "
                f"it. {suggest(other, [n for n, a in earlier.items() if a.choices])}"
            )
        for value in wanted if isinstance(wanted, list) else [wanted]:
            if value not in choices:
                raise NasxError(
                    f"{source}: '{name}' waits for {other} to be {value}, which it never is. "
                    + suggest(str(value), map(str, choices))
                )


def builtin_spaces() -> dict[str, Path]:
    here = Path(__file__).parent
    # A wheel carries the folder inside the package; a checkout has it at the top.
    files = [*(here / "search_spaces").glob("*.yaml")] or [
        *(here.parents[1] / "search_spaces").glob("*.yaml")
    ]
    return {file.stem: file for file in sorted(files)}


def load_space(name: str | Path) -> Space:
    """A built-in space by name, or a user's YAML file."""
    builtin = builtin_spaces()
    path = builtin.get(str(name), Path(name).expanduser())
    if not path.is_file():
        hint = suggest(str(name), builtin)
        raise NasxError(f"'{name}' is neither a built-in space nor a file. {hint}")
    return Space.parse(read_yaml(path), name).checked(name)
