"""Parents, and the ways in which their descendants may differ from them."""

from collections.abc import Mapping
from typing import Any

from nasx.spec.axis import Axis, Params, Value
from nasx.spec.base import Settings
from nasx.spec.candidate import Candidate
from nasx.spec.model import MOST_CSP_TRUNCATE, STRIDES, ModelSpec

PARENT, NO_PARENT = "parent", "none"  # an axis, and its choice for a space's own networks
CHILD = "child."  # the start of the name of each axis that changes a parent
RATE = "child.learning_rate"
_LOWER_RATE = 0.25  # of the recipe's own
_WIDTHS = Axis(choices=(0.5, 0.75, 1.0))
_SCALES, _MAX_STRIDE, _TRUNCATE = "child.scales", "child.max_stride", "child.truncate"
_FIELDS = {
    RATE: "recipe.learning_rate",
    "child.ghost_ratio": "ghost_ratio",
    _SCALES: "head.scales",
    _MAX_STRIDE: "head.max_stride",
    _TRUNCATE: "backbone.truncate",
    "child.neck_blocks": "neck.blocks",
    "child.tower_depth": "head.tower_depth",
    "child.rfcr_inputs": "rfcr.inputs",
    "child.rfcr_kernel": "rfcr.kernel",
    **{f"child.blocks_{stride}": f"stages.stride_{stride}.repeats" for stride in STRIDES},
}


def can_be_cut(spec: ModelSpec) -> bool:
    """Whether a changed network can be fitted to this one's layers."""
    is_plain = spec.backbone_ghost_ratio == spec.neck_ghost_ratio == 1 and not spec.rfcr.inputs
    parts_allow = spec.backbone.part.can_be_cut and spec.neck.part.can_be_cut
    return is_plain and parts_allow and spec.neck.fusion == "concat" and not spec.custom_parts


def cut_count(params: Params) -> int:
    """On how many axes a trial with these params has other layers than its parent."""
    return sum(name.startswith(CHILD) and name != RATE for name in params)


def has_lower_rate(params: Params) -> bool:
    """A trial's params hold the rate only where it is not the recipe's own."""
    return RATE in params


def can_descend(child: ModelSpec, parent: ModelSpec) -> bool:
    """Whether the child has the parent's kinds of parts, none of them wider or deeper."""

    def kinds(spec: ModelSpec) -> tuple[object, ...]:
        parts = spec.backbone.name, spec.neck.kind, spec.neck.fusion, spec.head.kind
        return *parts, spec.separable, spec.nested_blocks

    def sizes(spec: ModelSpec) -> tuple[int, ...]:
        depths = *spec.repeats, spec.neck_repeats, spec.head.tower_depth, -spec.backbone.truncate
        return *spec.channels, *depths, spec.head.max_stride

    has_ghosts = child.backbone_ghost_ratio > 1 or child.neck_ghost_ratio > 1
    if not can_be_cut(parent) or kinds(child) != kinds(parent) or (has_ghosts and child.separable):
        return False
    if not set(child.strides) & set(parent.strides):
        return False
    return all(own <= theirs for own, theirs in zip(sizes(child), sizes(parent), strict=True))


class Parent(Settings):
    """A trained detector that a search's candidates may descend from."""

    spec: Candidate  # with the recipe of its descendants
    # These two are for a model of the user's: its name as a baseline, and a digest of its weights.
    baseline: str | None = None
    content: str | None = None
    knows_data: bool = False  # It has all of the dataset's classes, so it can be scored untrained.

    @property
    def lower_rate(self) -> float | None:
        """The second learning rate to try. None if it knows the data: its rate falls by itself."""
        return None if self.knows_data else _LOWER_RATE * self.spec.recipe.learning_rate

    def axes(self) -> dict[str, Axis]:
        """Those that can change this network, or its training."""
        axes = self._network_axes()
        if self.lower_rate:
            axes[RATE] = Axis(choices=(self.lower_rate, self.spec.recipe.learning_rate))
        return axes

    def _network_axes(self) -> dict[str, Axis]:
        spec = self.spec
        if not can_be_cut(spec):
            return {}
        axes = {f"child.width_{stride}": _WIDTHS for stride in STRIDES}
        for name, depth in self._depths().items():
            axes[name] = Axis(low=0, high=depth, step=1)
        if not spec.backbone.truncate:
            axes[_TRUNCATE] = Axis(low=0, high=MOST_CSP_TRUNCATE, step=1)
        if not spec.separable:
            # A Ghost convolution costs more than the separable one that it would replace.
            axes["child.ghost_ratio"] = Axis(choices=(1, 2))
        if spec.head.max_stride == 32 and spec.head.scales >= 3:
            axes[_SCALES] = Axis(choices=(2, 3, 4))
            axes[_MAX_STRIDE] = Axis(choices=(16, 32))
        axes["child.rfcr_inputs"] = Axis(choices=(0, 3, 4))
        axes["child.rfcr_kernel"] = Axis(choices=(3, 5), when={"child.rfcr_inputs": [3, 4]})
        return axes

    def _depths(self) -> dict[str, int]:
        """By axis, the blocks or layers of each part that has some to lose."""
        spec = self.spec
        depths = {f"child.blocks_{s}": n for s, n in zip(STRIDES, spec.repeats, strict=True)}
        depths["child.neck_blocks"] = spec.neck_repeats
        if "tower_depth" in spec.head.part.uses:
            depths["child.tower_depth"] = spec.head.tower_depth
        return {name: depth for name, depth in depths.items() if depth}

    def unchanged(self) -> Params:
        """Its own values on its axes."""
        own: Params = {"child.ghost_ratio": 1, "child.rfcr_inputs": 0, _TRUNCATE: 0}
        own |= {_SCALES: self.spec.head.scales, _MAX_STRIDE: 32}
        own[RATE] = self.spec.recipe.learning_rate
        own |= {f"child.width_{stride}": 1.0 for stride in STRIDES} | self._depths()
        return {name: own[name] for name in self.axes() if name in own}

    def mildest_cuts(self) -> list[Params]:
        """Each is the least change on one axis that makes its network smaller."""
        own, cuts = self.unchanged(), []
        for name, axis in self._network_axes().items():
            if name in own:
                values = axis.grid()
                place = values.index(own[name])
                step = 1 if name == _TRUNCATE else -1
                cuts += [{name: values[place + step]}] if place + step >= 0 else []
        return cuts

    def child(self, params: Mapping[str, Value], source: object) -> Candidate:
        """The descendant with these values: on its axes, or of fields by their dotted paths."""
        changes: dict[str, Any] = {}
        own = self.unchanged()
        for name, value in params.items():
            if name in own and value == own[name]:
                continue
            if name.startswith("child.width_"):
                stride = int(name.rpartition("_")[2])
                assert isinstance(value, int | float)
                changes[f"stages.stride_{stride}.width"] = self.spec.stages.widths[stride] * value
            else:
                changes[_FIELDS.get(name, name)] = value
        if "head.max_stride" in changes:
            # The finest output stays where `child.scales` puts it.
            changes["head.scales"] = changes.get("head.scales", self.spec.head.scales) - 1
        if RATE in params:
            # A trunk takes its usual share of either rate.
            changes["recipe.adapt"] = self.spec.recipe.adapt
        return self.spec.changed(changes, source)


def descendant_axes(parents: Mapping[str, Parent]) -> dict[str, Axis]:
    """The axes of all these parents, each applying only under those that have it."""
    by_name: dict[str, dict[str, Axis]] = {}
    for label, parent in parents.items():
        for name, axis in parent.axes().items():
            by_name.setdefault(name, {})[label] = axis
    merged = {}
    for name, by_parent in by_name.items():
        widest = max(by_parent.values(), key=lambda axis: axis.high or 0)
        lower = {label: axis.at(1) for label, axis in by_parent.items() if axis != widest}
        conditions = {"when": {PARENT: list(by_parent)} | widest.when}
        merged[name] = widest.model_copy(
            update=conditions | {"high_by": {PARENT: lower} if lower else {}}
        )
    return merged
