"""What a family's module states. Reading it needs no torch, and building its parts does."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nasx.spec.model import ModelSpec

Changes = dict[str, Any]  # to the default ModelSpec, by dotted path
Size = tuple[float, float, int]  # depth, width and max_channels

CSP_SETTINGS = {"depth", "ghost_ratio", "separable"}  # that every CSP part uses


def module(name: str, **settings: object) -> Callable[..., Any]:
    """A class in `nasx.models`, with these settings. It is imported only when it is built."""
    return lambda *inputs: resolve_name(f"nasx.models.{name}")(*inputs, **settings)


def deepened(base: int, depth: float) -> int:
    """The blocks of a part that has `base` of them at depth 1. Ties round to even, as in YOGA."""
    return max(round(base * depth), 1)


def scaled_repeats(*bases: int) -> Callable[[float], tuple[int, ...]]:
    """The usual rule for `BackboneKind.repeats`."""
    return lambda depth: tuple(deepened(base, depth) for base in bases)


def sized(name: str, parts: Changes, sizes: Mapping[str, Size]) -> dict[str, Changes]:
    """A preset for each size, such as NAME-n."""
    return {
        f"{name}-{size}": parts | {"depth": depth, "width": width, "max_channels": max_channels}
        for size, (depth, width, max_channels) in sizes.items()
    }


@dataclass(frozen=True)
class Part:
    """A kind of backbone, neck or head. docs/extending.md says what `build` takes and gives."""

    name: str
    build: Callable[..., Any]
    uses: Set[str] = frozenset()  # the optional fields of a spec that change it


@dataclass(frozen=True)
class BackboneKind(Part):
    """A value of `backbone.name`."""

    can_be_cut: bool = False  # Its children may be narrower or shallower, or get Ghost or RFCR.
    # From the depth, the blocks at strides 4, 8, 16 and 32.
    repeats: Callable[[float], tuple[int, ...]] = field(default=scaled_repeats(3, 6, 9, 3))
    outputs: tuple[int, ...] = (64, 128, 256, 512, 1024)  # at strides 2 to 32, at width 1


@dataclass(frozen=True)
class NeckKind(Part):
    """A value of `neck.kind`."""

    can_be_cut: bool = False
    repeats: int = 3  # the blocks in each node, at depth 1
    links_scales: bool = True  # Each output draws on all the coarser maps.


@dataclass(frozen=True)
class HeadKind(Part):
    """A value of `head.kind`."""

    width: "Callable[[ModelSpec], int] | None" = None  # if it follows the model's, not its inputs'


def csp_backbone(
    name: str, blocks: Callable[..., Any], stem_kernel: int, **traits: Any
) -> BackboneKind:
    """`blocks` gives a list of them for the `Site` of each stage."""
    build = module("backbones.csp.CSPBackbone", blocks=blocks, stem_kernel=stem_kernel)
    uses = CSP_SETTINGS | {"linear_sppf", "truncate"} | traits.pop("uses", set())
    return BackboneKind(name, build, uses, **traits)


def pan_neck(
    name: str, block: Callable[..., Any], narrows: bool = False, **traits: Any
) -> NeckKind:
    """`block` gives one for the `Site` of each node."""
    build = module("necks.pan.PANet", block=block, narrows=narrows)
    return NeckKind(
        name, build, CSP_SETTINGS | {"fusion", "blocks"} | traits.pop("uses", set()), **traits
    )


@dataclass(frozen=True)
class Files:
    """The files of a family's makers. They are recognised by having the layers of its presets."""

    licence: str  # of one that states none
    record: str  # the file nearby in which their trainer notes its settings
    modules: Set[str] = frozenset()  # the classes in a checkpoint, besides the common ones


@dataclass(frozen=True)
class Family:
    """Its presets may also use the parts of other families."""

    title: str
    parts: tuple[Part, ...] = ()
    presets: dict[str, Changes] = field(default_factory=dict)
    files: Files | None = None
