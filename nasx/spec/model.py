"""ModelSpec: one description for every detector."""

import math
import re
from typing import Annotated, Any, Literal, Self, cast

from pydantic import Field, PositiveFloat, field_validator, model_validator

from nasx.models.families import FAMILIES, HEADS, NECKS, backbone_named, head_named, neck_named
from nasx.models.families.base import BackboneKind, HeadKind, NeckKind, Part, deepened
from nasx.spec.axis import Value
from nasx.spec.base import Settings, flatten
from nasx.spec.coco import CocoName
from nasx.spec.custom import Role, check_name, is_custom

STRIDES = (4, 8, 16, 32)  # at which a network can have outputs
MAX_SIDE = 4096
MOST_CSP_TRUNCATE = 2  # The last stage of a CSP backbone has that many parts after its first layer.

GhostRatio = Annotated[int, Field(ge=1, le=8)]
Fusion = Literal["concat", "aff", "iaff"]
Anchor = tuple[PositiveFloat, PositiveFloat]
ScaleAnchors = tuple[Anchor, Anchor, Anchor]

_YOLOV5_ANCHORS = (
    ((10.0, 13.0), (16.0, 30.0), (33.0, 23.0)),
    ((30.0, 61.0), (62.0, 45.0), (59.0, 119.0)),
    ((116.0, 90.0), (156.0, 198.0), (373.0, 326.0)),
)


class StemSpec(Settings):
    """The layer at stride 2."""

    width: float = Field(default=1.0, gt=0, le=4)  # a factor on the model's


class StageSpec(StemSpec):
    """The layers at one stride."""

    repeats: int | None = Field(default=None, ge=0, le=36)  # in the backbone; None follows `depth`


class StagesSpec(Settings):
    """Where single stages differ from what the model's width and depth give them."""

    stride_2: StemSpec = StemSpec()
    stride_4: StageSpec = StageSpec()
    stride_8: StageSpec = StageSpec()
    stride_16: StageSpec = StageSpec()
    stride_32: StageSpec = StageSpec()

    @property
    def widths(self) -> dict[int, float]:
        return {stride: getattr(self, f"stride_{stride}").width for stride in (2, 4, 8, 16, 32)}

    @property
    def repeats(self) -> list[int | None]:
        return [getattr(self, f"stride_{stride}").repeats for stride in (4, 8, 16, 32)]


class PartSpec(Settings):
    """A backbone, a neck or a head."""

    options: dict[str, Value] = Field(default_factory=dict)  # keyword arguments of a user's part

    def _refuse_unused(self, title: str, part: Part, **given: object) -> None:
        """`given` has a true value for each field that asks for something."""
        for field, asks in (given | {"options": self.options}).items():
            if asks and field not in part.uses:
                raise ValueError(f"{title} has no use for {field}. Leave it out")


class BackboneSpec(PartSpec):
    """The part that turns an image into maps at several strides."""

    # A family's, a user's or one of timm's. No colon, which would make timm fetch a recipe.
    name: str = Field(default="csp", pattern=r"^[\w.]+$")
    ghost_ratio: GhostRatio | None = None  # None follows the model's
    truncate: int = Field(default=0, ge=0)  # blocks dropped from the end
    # How many start from ImageNet weights. None is all of them, for a backbone of timm's.
    pretrained_blocks: int | None = Field(default=None, ge=0)
    linear_sppf: bool = False  # SPPF begins without an activation, as it always does in YOLO26.

    @property
    def part(self) -> BackboneKind:
        return backbone_named(self.name)

    @property
    def from_timm(self) -> bool:
        return "pretrained_blocks" in self.part.uses

    @property
    def pretrained(self) -> bool:
        return self.from_timm and self.pretrained_blocks != 0

    @model_validator(mode="after")
    def _fields_apply(self) -> Self:
        self._refuse_unused(
            f"the backbone '{self.name}'",
            self.part,
            truncate=self.truncate,
            pretrained_blocks=self.pretrained_blocks,
            ghost_ratio=(self.ghost_ratio or 1) > 1,
        )
        if self.truncate > MOST_CSP_TRUNCATE and not self.from_timm:
            raise ValueError(f"truncate can be at most {MOST_CSP_TRUNCATE} for '{self.name}'")
        return self


class RfcrSpec(Settings):
    """YOLO-ReT's optional fusion between the backbone and the neck."""

    inputs: Literal[0, 2, 3, 4, 5] = 0  # the deepest that many maps; 0 leaves RFCR out
    kernel: Literal[1, 3, 5, 7] = 5
    width: int = Field(default=48, ge=1, le=1024)  # of the sum; twice as many are handed on

    @property
    def strides(self) -> tuple[int, ...]:
        return (32, 16, 8, 4, 2)[: self.inputs]


class NeckSpec(PartSpec):
    """The part that passes information between the scales."""

    kind: str = "csp"
    depth: float | None = Field(default=None, gt=0, le=4)  # None follows the model's
    blocks: int | None = Field(default=None, ge=0, le=12)  # in each node; None follows the depth
    fusion: Fusion = "concat"
    ghost_ratio: GhostRatio | None = None
    repeats: int = Field(default=1, ge=1, le=8)  # of BiFPN
    outputs: int | None = Field(default=None, ge=4, le=2048)  # of a lightweight neck's nodes

    @property
    def part(self) -> NeckKind:
        return neck_named(self.kind)

    @model_validator(mode="after")
    def _fields_apply(self) -> Self:
        check_name("neck", self.kind, list(NECKS))
        self._refuse_unused(
            f"the neck '{self.kind}'",
            self.part,
            fusion=self.fusion != "concat",
            ghost_ratio=(self.ghost_ratio or 1) > 1,
            depth=self.depth,
            blocks=self.blocks is not None,
            repeats=self.repeats > 1,
            outputs=self.outputs,
        )
        return self


class HeadSpec(PartSpec):
    """The part that turns maps into boxes and scores."""

    kind: str = "yolov5"
    scales: Literal[1, 2, 3, 4] = 3  # outputs, at the strides up to `max_stride`
    max_stride: Literal[4, 8, 16, 32] = 32
    # Width and height in input pixels. Each row is for a stride, and the last for stride 32.
    anchors: tuple[ScaleAnchors, ...] = Field(min_length=1, max_length=4, default=_YOLOV5_ANCHORS)
    # Of the class towers of YOLOv8, YOLO11 and YOLO26. None follows the number of classes.
    class_width: int | None = Field(default=None, ge=8, le=2048)
    tower_depth: Literal[0, 1, 2] = 2  # the layers of each tower, in a head that has towers
    end_to_end: bool = False  # YOLO26 ships its one-to-one branch, which needs no NMS.
    single_class_factor: bool = False  # A lone class's score counts too, as in YOLOv5's own files.

    @property
    def part(self) -> HeadKind:
        return head_named(self.kind)

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(stride for stride in STRIDES if stride <= self.max_stride)[-self.scales :]

    @property
    def has_anchors(self) -> bool:
        return "anchors" in self.part.uses

    def anchors_at(self, strides: tuple[int, ...]) -> tuple[ScaleAnchors, ...]:
        """The rows for those of the strides that have one. Stride 4 may take half of stride 8's."""
        by_stride = dict(zip(STRIDES[-len(self.anchors) :], self.anchors, strict=True))
        if 8 in by_stride:
            halves = tuple((width / 2, height / 2) for width, height in by_stride[8])
            by_stride.setdefault(4, cast(ScaleAnchors, halves))
        return tuple(by_stride[stride] for stride in strides if stride in by_stride)

    @model_validator(mode="after")
    def _fields_apply(self) -> Self:
        check_name("head", self.kind, list(HEADS))
        self._refuse_unused(
            f"the head '{self.kind}'",
            self.part,
            end_to_end=self.end_to_end,
            tower_depth=self.tower_depth < 2,
        )
        if len(self.strides) < self.scales:
            raise ValueError(
                f"with max_stride {self.max_stride}, scales can be at most {len(self.strides)}"
            )
        if self.has_anchors and len(self.anchors_at(self.strides)) < self.scales:
            raise ValueError(f"anchors needs a row for each stride from {self.strides[0]} to 32")
        return self


class ModelSpec(Settings):
    """A network's shape and input size. docs/models.md explains each field."""

    depth: float = Field(default=1.0, gt=0, le=4)
    width: float = Field(default=1.0, gt=0, le=4)  # of every part but a backbone of timm's
    max_channels: int = Field(default=1024, ge=64, le=1024)  # before `width` scales them
    stages: StagesSpec = StagesSpec()
    ghost_ratio: GhostRatio = 1  # 1 means plain convolutions and bottlenecks
    separable: bool = False  # 3x3 convolutions become a depthwise and a 1x1 one.
    nested_blocks: bool = False  # as YOLO11 and YOLO26 have them from size m on
    backbone: BackboneSpec = BackboneSpec()
    rfcr: RfcrSpec = RfcrSpec()
    neck: NeckSpec = NeckSpec()
    head: HeadSpec = HeadSpec()
    image_size: int | str = 640  # the long side, or "WIDTHxHEIGHT"; rounded up to 32
    coco_weights: CocoName | None = None  # A training starts from those of this preset.

    @field_validator("image_size", mode="before")
    @classmethod
    def _sides(cls, size: object) -> int | str:
        match = re.fullmatch(r"(\d+)(?:\.0)?(?:\s*[xX\u00d7]\s*(\d+))?", str(size).strip())
        sides = [int(side) for side in match.groups() if side] if match else []
        if not sides or not all(32 <= side <= MAX_SIDE for side in sides):
            raise ValueError(
                f"{size} is not an input size. Give sides from 32 to {MAX_SIDE}, "
                "as in 320 or 640x384."
            )
        sides = [math.ceil(side / 32) * 32 for side in sides]
        return sides[0] if len(sides) == 1 else f"{sides[0]}x{sides[1]}"

    def scaled(self, base: int, stride: int) -> int:
        """The channels of a layer at this stride, which has `base` of them at width 1."""
        width = self.width * self.stages.widths[stride]
        return math.ceil(min(base, self.max_channels) * width / 8) * 8

    @property
    def channels(self) -> tuple[int, ...]:
        """Widths at strides 2, 4, 8, 16 and 32."""
        return tuple(self.scaled(32 * stride, stride) for stride in (2, 4, 8, 16, 32))

    @property
    def stage_outputs(self) -> tuple[int, ...]:
        """As `channels`, at each stage's end. Some backbones widen within a stage."""
        return tuple(map(self.scaled, self.backbone.part.outputs, (2, *STRIDES)))

    def class_tower_width(self, finest: int, classes: int) -> int:
        """In a YOLOv8, YOLO11 or YOLO26 head whose finest map has `finest` channels."""
        return self.head.class_width or max(finest, min(classes, 100))

    @property
    def repeats(self) -> tuple[int, ...]:
        """The backbone's blocks at strides 4, 8, 16 and 32."""
        usual = self.backbone.part.repeats(self.depth)
        pairs = zip(self.stages.repeats, usual, strict=True)
        return tuple(by_depth if own is None else own for own, by_depth in pairs)

    @property
    def neck_repeats(self) -> int:
        """The blocks in each of the neck's nodes."""
        if self.neck.blocks is not None:
            return self.neck.blocks
        return deepened(self.neck.part.repeats, self.neck.depth or self.depth)

    @property
    def strides(self) -> tuple[int, ...]:
        """Of the outputs, finest first."""
        return self.head.strides

    @property
    def neck_strides(self) -> tuple[int, ...]:
        """Of the maps that the neck takes."""
        if not self.neck.part.links_scales:
            return self.strides
        return STRIDES[STRIDES.index(self.strides[0]) :]

    @property
    def deepest_stride(self) -> int:
        """Where the backbone ends, since nothing takes a deeper map."""
        return 32 if self.rfcr.inputs else self.neck_strides[-1]

    def with_anchors(self, rows: list[list[list[float]]], source: object = "anchors") -> Self:
        """`rows` are for its own strides. Each coarser stride gets twice the one before it."""
        for _ in STRIDES[STRIDES.index(self.head.max_stride) + 1 :]:
            rows = [*rows, [[2 * width, 2 * height] for width, height in rows[-1]]]
        return self.changed({"head.anchors": rows}, source)

    @property
    def backbone_ghost_ratio(self) -> int:
        return self.backbone.ghost_ratio or self.ghost_ratio

    @property
    def neck_ghost_ratio(self) -> int:
        return self.neck.ghost_ratio or self.ghost_ratio

    @property
    def input_wh(self) -> tuple[int, int]:
        width, _, height = str(self.image_size).partition("x")
        return int(width), int(height or width)

    def shaped(self, aspect: float) -> Self:
        """With both sides fixed, for images `aspect` times as wide as they are high."""
        if isinstance(self.image_size, str):
            return self
        long = self.image_size
        short = max(math.ceil(round(long * min(aspect, 1 / aspect)) / 32), 1) * 32
        size = f"{long}x{short}" if aspect >= 1 else f"{short}x{long}"
        return self.model_copy(update={"image_size": size})

    @property
    def start(self) -> str | None:
        """The name of the pretrained weights that it asks for, if any."""
        return self.coco_weights or (self.backbone.name if self.backbone.pretrained else None)

    @property
    def custom_parts(self) -> list[tuple[Role, str]]:
        """The user's own parts that it names."""
        names: dict[Role, str] = {
            "backbone": self.backbone.name,
            "neck": self.neck.kind,
            "head": self.head.kind,
        }
        return [(role, name) for role, name in names.items() if is_custom(name)]

    def architecture(self) -> tuple[object, ...]:
        """Equal for two specs exactly when they build the same layers."""
        backbone, neck = self.backbone, self.neck
        parts = (
            self.channels,
            (backbone.name, backbone.truncate),
            "depth" in backbone.part.uses and (self.repeats, self.backbone_ghost_ratio),
            self.rfcr.inputs and self.rfcr.model_dump_json(exclude_defaults=True),
            (neck.kind, neck.fusion, neck.repeats, neck.outputs),
            "depth" in neck.part.uses and (self.neck_repeats, self.neck_ghost_ratio),
            (self.head.kind, self.head.scales),
        )
        return *parts, *self._variations()

    def _variations(self) -> list[tuple[str, object]]:
        """The further settings that are on, and that one of this network's parts has a use for."""
        backbone, head = self.backbone, self.head
        uses = backbone.part.uses | self.neck.part.uses | head.part.uses
        found: dict[str, object] = {
            "stage outputs": self.stage_outputs != self.channels and self.stage_outputs,
            "separable": "separable" in uses and self.separable,
            "nested blocks": "nested_blocks" in uses and self.nested_blocks,
            "linear SPPF": "linear_sppf" in uses and backbone.linear_sppf,
            "head width": head.part.width and head.part.width(self),
            "class width": "class_width" in uses and head.class_width,
            "tower depth": head.tower_depth < 2 and str(head.tower_depth),
            "end to end": head.end_to_end,
            "single class factor": head.has_anchors and head.single_class_factor,
            "max stride": head.max_stride < 32 and head.max_stride,
        }
        if self.custom_parts:
            # A user's part may read any field.
            found["custom"] = repr(self.layer_settings() | {"head.anchors": None})
        return [(name, value) for name, value in found.items() if value]

    def layer_settings(self) -> dict[str, Any]:
        """By dotted path, the fields that describe its layers and are not at their defaults."""
        fields = ModelSpec.model_fields.keys() - {"image_size", "coco_weights"}
        changes = flatten(self.model_dump(mode="json", include=fields, exclude_defaults=True))
        return dict(sorted(changes.items()))

    def network(self) -> tuple[object, ...]:
        """The architecture, with its anchors and at its input size."""
        return self.architecture(), self.head.anchors_at(self.strides), self.input_wh


PRESETS = {
    name: ModelSpec().changed(changes)
    for family in FAMILIES
    for name, changes in family.presets.items()
}
