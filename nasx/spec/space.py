"""Space: a base preset and the fields to vary."""

import random
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator

from nasx.common.errors import NasxError, suggest
from nasx.common.yamlfile import read_yaml
from nasx.spec.axis import MAX_GRID, Axis, Params, Value, listed
from nasx.spec.base import Settings
from nasx.spec.candidate import Candidate, layered
from nasx.spec.coco import COCO_FILES
from nasx.spec.descent import CHILD, NO_PARENT, PARENT, Parent, descendant_axes

Metric = Literal["ap", "ap50", "voc_ap50"]
Objective = Literal["latency", "params", "flops", "size", "energy", "none"]
MODEL, SEED = "model", "seed"  # axes that are no fields: an entry of `models`, and the training's

_REDRAWN_AXES = 3  # of a parent's, on average, in a random descendant
_INPUT_SIZES = Axis(low=128, high=1280, step=32, log=True)  # for descendants, if a space has none
# A space's other fields describe its own networks, and a recipe that suits those.
_FOR_DESCENDANTS = ("image_size", "recipe.epochs", "recipe.batch_size", "recipe.augment.")


class Space(Settings):
    """The candidates that a search may choose from. docs/spaces.md explains each field."""

    description: str = ""
    base: str
    set: dict[str, Any] = Field(default_factory=dict)
    vary: dict[str, Axis] = Field(min_length=1)
    models: dict[str, dict[str, Any]] = Field(default_factory=dict)  # a study file's, by label
    start: list[Params] = Field(default_factory=list)  # points for the default sampler to open with
    parents: dict[str, Parent] = Field(default_factory=dict)  # by their choice on the axis PARENT
    metric: Metric = "ap"
    objective: Objective = "latency"  # what the metric is traded against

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
        own, model = dict(params), {}
        own.pop(PARENT, None)
        parent = self.parent(params)
        if parent:
            fixed = layered(self.set)
            shared = {path: fixed[path] for path in fixed if path.startswith(_FOR_DESCENDANTS)}
            return parent.child(shared | own, source)
        if self.models:
            own.pop(SEED, None)
            model = self.models[str(own.pop(MODEL, next(iter(self.models))))]
        changes = layered(self.set, model, own)
        return Candidate.preset(changes.pop("base", self.base), source).changed(changes, source)

    def parent(self, params: Mapping[str, Value]) -> Parent | None:
        """The detector that the candidate at this point descends from, if any."""
        return self.parents.get(str(params.get(PARENT)))

    @property
    def only_descendants(self) -> bool:
        """Every candidate has a parent."""
        return bool(self.parents) and not self.vary[PARENT].holds(NO_PARENT)

    def with_parents(self, parents: Mapping[str, Parent], *, alone: bool = False) -> Self:
        """With the descendants of these as well or, if `alone`, with nothing but them."""
        has_own = not (alone or self.only_descendants)
        everyone = dict(parents) if alone else {**parents, **self.parents}
        axes = {PARENT: Axis(choices=(*everyone, NO_PARENT) if has_own else tuple(everyone))}
        for name, axis in self.vary.items():
            if name.startswith(_FOR_DESCENDANTS) and not axis.when:
                axes[name] = axis
            elif has_own and name != PARENT and not name.startswith(CHILD):
                axes[name] = axis.model_copy(update={"when": {PARENT: NO_PARENT} | axis.when})
        sizes = self.vary.get("image_size")
        is_fixed = "image_size" in self.set or (sizes and PARENT not in sizes.when)
        if not is_fixed:
            axes["image_size"] = _INPUT_SIZES.model_copy(update={"when": {PARENT: list(everyone)}})
        start = [point | {PARENT: NO_PARENT} for point in self.start if has_own]
        vary = axes | descendant_axes(everyone)
        return self.model_copy(update={"parents": everyone, "vary": vary, "start": start})

    def essentials(self, params: Params) -> Params:
        """The point without the axes that do nothing for it, or that leave a parent as it is."""
        parent = self.parent(params)
        if parent:
            return dict(item for item in params.items() if item not in parent.unchanged().items())
        own = self.candidate(params)

        def matters(name: str) -> bool:
            axis = self.vary[name].given(params)
            others = set(axis.choices or (axis.at(0), axis.at(1))) - {params[name]}
            is_switch = any(name in each.when for each in self.vary.values())
            if name in (MODEL, SEED) or is_switch or not others:
                return True
            return any(self.candidate(params | {name: other}).key != own.key for other in others)

        return {name: value for name, value in params.items() if matters(name)}

    def completed(self, params: Params) -> Params:
        """A point with these `essentials`."""
        parent = self.parent(params)
        kept = parent.unchanged() | params if parent else params
        return self.draw(random.Random(0), kept=kept)

    def draw(self, rng: random.Random, bias: float = 1.0, kept: Params | None = None) -> Params:
        """A random point, with the values in `kept` as far as they still apply.

        A `bias` above 1 favours the low end of every range. A descendant keeps most of its
        parent's values, since one that is cut everywhere has little left to inherit.
        """
        params: Params = {}
        inherited: Params = {}
        for name, whole in self.vary.items():
            if not whole.applies(params):
                continue
            axis = whole.given(params)
            if kept and name in kept and axis.holds(kept[name]):
                params[name] = kept[name]
            elif name in inherited and not kept and rng.random() > _REDRAWN_AXES / len(inherited):
                params[name] = inherited[name]
            else:
                params[name] = axis.at(rng.random() ** (1.0 if axis.choices else bias))
            if name == PARENT and (parent := self.parent(params)):
                inherited = parent.unchanged()
        return params

    def neighbour(self, params: Params, rng: random.Random) -> Params:
        """A point that differs in about two axes: by another choice, or a step along a range."""
        kept = dict(params)
        for name in rng.sample(list(params), min(len(params), rng.choice((1, 2, 2, 3)))):
            axis = self.vary[name].given(params)
            if axis.choices:
                del kept[name]
            else:
                kept[name] = axis.at(min(max(rng.gauss(axis.share(params[name]), 0.2), 0), 1))
        return self.draw(rng, kept=kept)

    def grid(self) -> list[Params]:
        """Every point. A range without a step gives five values."""
        points: list[Params] = [{}]
        for name, axis in self.vary.items():
            grown: list[Params] = []
            for point in points:
                values = axis.given(point).grid() if axis.applies(point) else []
                grown += [point | {name: value} for value in values] or [point]
                if len(grown) > MAX_GRID:
                    raise NasxError(
                        f"The space's grid has over {MAX_GRID:,} points. Use another --sampler."
                    )
            points = grown
        return points

    def fixing(self, name: str, value: Value, source: object) -> Self:
        """With one value for this field, wherever the space sets or varies it."""
        self.candidate({name: value}, source)
        axes = self.vary | {name: Axis(choices=(value,))}
        return self.model_copy(update={"vary": axes})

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
            _check_condition(name, axis, axes, source)
            for context in _contexts(axis, axes):
                for value in values:
                    self.candidate(context | {name: value}, source)
            if name == "recipe.epochs" and (axis.when or None in values):
                raise NasxError(f"{source}: 'recipe.epochs' must give every candidate a number.")
            axes[name] = axis
        for name, value in (item for point in self.start for item in point.items()):
            if name not in axes or not axes[name].holds(value):
                hint = "" if name in axes else suggest(name, axes)
                raise NasxError(
                    f"{source}: start has {name} {value}, which is outside 'vary'. {hint}"
                )
        return self.model_copy(update={"vary": axes})


def _contexts(axis: Axis, earlier: dict[str, Axis]) -> list[Params]:
    """The values of other axes under which `axis` applies."""
    contexts: list[Params] = [{}]
    for name, wanted in axis.when.items():
        contexts = [
            outer | context | {name: value}
            for context in contexts
            for outer in _contexts(earlier[name], earlier)
            for value in listed(wanted)
        ]
    return contexts


def _natural_step(path: str) -> int | None:
    if path == "image_size":
        return 32
    return 1 if path in Candidate.paths(int) else None


def _check_condition(name: str, axis: Axis, earlier: dict[str, Axis], source: object) -> None:
    narrowing: dict[str, Value | list[Value]] = {o: list(by) for o, by in axis.high_by.items()}
    for other, wanted in [*axis.when.items(), *narrowing.items()]:
        choices = earlier[other].choices if other in earlier else None
        if not choices:
            raise NasxError(
                f"{source}: '{name}' depends on '{other}', which is not a list of choices above "
                f"it. {suggest(other, [n for n, a in earlier.items() if a.choices])}"
            )
        for value in listed(wanted):
            if value not in choices:
                raise NasxError(
                    f"{source}: '{name}' waits for {other} to be {value}, which it never is. "
                    + suggest(str(value), map(str, choices))
                )


def builtin_spaces() -> dict[str, Path]:
    """The file of each built-in space, by name."""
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
    values = read_yaml(path)
    presets = list(map(str, listed(values.pop("parents", None) or [])))
    for preset in presets:
        if preset not in COCO_FILES:
            raise NasxError(
                f"{name}: the parent '{preset}' is no preset with COCO weights. "
                f"{suggest(preset, COCO_FILES)} Give a model of your own with --from."
            )
    space = Space.parse(values, name).checked(name)
    parents = {preset: Parent(spec=Candidate.preset(preset)) for preset in presets}
    return space.with_parents(parents) if parents else space
