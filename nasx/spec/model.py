"""ModelSpec: one description for every detector."""

import math
import re
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, field_validator, model_validator

from nasx.spec.base import Settings
from nasx.spec.coco import CocoName

STRIDES = (8, 16, 32)
MAX_SIDE = 4096
C2F_FAMILIES = ("yolov8", "yolo11", "yolo26")  # Each names a backbone, a neck and a head.
CSP_BACKBONES = ("csp", "yolox", *C2F_FAMILIES)
CSP_NECKS = ("csp", *C2F_FAMILIES)
OWN_BACKBONES = (*CSP_BACKBONES, "darknet_tiny")

# Blocks at strides 4, 8, 16 and 32, at depth 1.
_BASE_REPEATS = {"yolov8": (3, 6, 6, 3), "yolo11": (2, 2, 2, 2), "yolo26": (2, 2, 2, 2)}
_YOLOV5_REPEATS = (3, 6, 9, 3)

GhostRatio = Annotated[int, Field(ge=1, le=8)]
Fusion = Literal["concat", "aff", "iaff"]
NeckKind = Literal["csp", "yolov8", "yolo11", "yolo26", "tiny", "none", "fpn", "panet", "bifpn"]
HeadKind = Literal[
    "yolov5", "yolov4", "yolov3", "anchor_free", "yolov8", "yolo11", "yolo26", "yolox"
]
Anchor = tuple[PositiveFloat, PositiveFloat]
ScaleAnchors = tuple[Anchor, Anchor, Anchor]


class StemSpec(Settings):
    """The layer at stride 2."""

    width: float = Field(default=1.0, gt=0, le=4)  # a factor on the model's


class StageSpec(StemSpec):
    """The layers at one stride."""

    repeats: int | None = Field(default=None, ge=1, le=36)  # in the backbone; None follows `depth`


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


class BackboneSpec(Settings):
    """The part that turns an image into maps at several strides."""

    # One of OWN_BACKBONES, or a name of timm's. No colon, which would make timm fetch a recipe.
    name: str = Field(default="csp", pattern=r"^[\w.]+$")
    ghost_ratio: GhostRatio | None = None  # None follows the model's
    truncate: int = Field(default=0, ge=0)  # blocks dropped from the end
    # How many start from ImageNet weights. None is all of them, for a backbone of timm's.
    pretrained_blocks: int | None = Field(default=None, ge=0)
    linear_sppf: bool = False  # SPPF begins without an activation, as it always does in YOLO26.

    @property
    def from_timm(self) -> bool:
        return self.name not in OWN_BACKBONES

    @property
    def pretrained(self) -> bool:
        return self.from_timm and self.pretrained_blocks != 0

    @model_validator(mode="after")
    def _fields_apply(self) -> Self:
        if not self.from_timm and (self.truncate or self.pretrained_blocks):
            raise ValueError(
                f"truncate and pretrained_blocks are for timm's backbones, not for {self.name}"
            )
        if self.name not in CSP_BACKBONES and (self.ghost_ratio or 1) > 1:
            raise ValueError(
                f"ghost_ratio is for the backbones {', '.join(CSP_BACKBONES)}, not for {self.name}"
            )
        return self


class RfcrSpec(Settings):
    """YOLO-ReT's optional fusion between the backbone and the neck."""

    inputs: Literal[0, 2, 3, 4, 5] = 0  # the deepest that many maps; 0 leaves RFCR out
    kernel: Literal[1, 3, 5, 7] = 5
    width: int = Field(default=48, ge=1, le=1024)  # of the sum; twice as many are handed on

    @property
    def strides(self) -> tuple[int, ...]:
        return (32, 16, 8, 4, 2)[: self.inputs]


class NeckSpec(Settings):
    """The part that passes information between the scales."""

    kind: NeckKind = "csp"
    depth: float | None = Field(default=None, gt=0, le=4)  # None follows the model's
    fusion: Fusion = "concat"
    ghost_ratio: GhostRatio | None = None
    repeats: int = Field(default=1, ge=1, le=8)  # of BiFPN
    outputs: int | None = Field(default=None, ge=4, le=2048)  # of a lightweight neck's nodes

    @property
    def lightweight(self) -> bool:
        return self.kind not in (*CSP_NECKS, "tiny")

    @model_validator(mode="after")
    def _fields_apply(self) -> Self:
        unused = {
            "fusion": self.fusion != "concat" and self.kind in ("none", "bifpn"),
            "ghost_ratio": (self.ghost_ratio or 1) > 1 and self.kind not in CSP_NECKS,
            "depth": self.depth and self.kind not in CSP_NECKS,
            "repeats": self.repeats > 1 and self.kind != "bifpn",
            "outputs": self.outputs and not self.lightweight,
        }
        for name in filter(unused.get, unused):
            default = type(self).model_fields[name].default or "null"
            raise ValueError(f"the neck '{self.kind}' has no use for {name}. Set it to {default}")
        return self


class HeadSpec(Settings):
    """The part that turns maps into boxes and scores."""

    kind: HeadKind = "yolov5"
    scales: Literal[2, 3] = 3  # two leave out stride 8
    # Width and height in input pixels, finest scale first. Two scales take the last two rows.
    anchors: tuple[ScaleAnchors, ...] = Field(
        min_length=2,
        max_length=3,
        default=(
            ((10.0, 13.0), (16.0, 30.0), (33.0, 23.0)),
            ((30.0, 61.0), (62.0, 45.0), (59.0, 119.0)),
            ((116.0, 90.0), (156.0, 198.0), (373.0, 326.0)),
        ),
    )

    # Of the class towers of YOLOv8, YOLO11 and YOLO26. None follows the number of classes.
    class_width: int | None = Field(default=None, ge=8, le=2048)
    end_to_end: bool = False  # YOLO26 ships its one-to-one branch, which needs no NMS.
    single_class_factor: bool = False  # A lone class's score counts too, as in YOLOv5's own files.

    @property
    def has_anchors(self) -> bool:
        return self.kind in ("yolov5", "yolov4", "yolov3")

    @model_validator(mode="after")
    def _fields_apply(self) -> Self:
        if self.has_anchors and len(self.anchors) < self.scales:
            raise ValueError("three scales need three rows of anchors")
        if self.end_to_end and self.kind != "yolo26":
            raise ValueError(f"end_to_end is for the head yolo26, not for {self.kind}")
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
    image_size: int | str = 640  # the long side, or "WIDTHxHEIGHT"
    coco_weights: CocoName | None = None  # A training starts from those of this preset.

    @field_validator("image_size", mode="before")
    @classmethod
    def _sides(cls, size: object) -> int | str:
        match = re.fullmatch(r"(\d+)(?:\.0)?(?:\s*[xX\u00d7]\s*(\d+))?", str(size).strip())
        sides = [int(side) for side in match.groups() if side] if match else []
        if not sides or any(side % 32 or not 32 <= side <= MAX_SIDE for side in sides):
            raise ValueError(
                f"{size} is not an input size. Give multiples of 32 up to {MAX_SIDE}, "
                "as in 320 or 640x384."
            )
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
        """As `channels`, at each stage's end. YOLO11 and YOLO26 widen their first two stages."""
        if self.backbone.name not in ("yolo11", "yolo26"):
            return self.channels
        return self.channels[0], self.scaled(256, 4), self.scaled(512, 8), *self.channels[3:]

    @property
    def yolox_head_width(self) -> int:
        return math.ceil(256 * self.width / 8) * 8

    def class_tower_width(self, finest: int, classes: int) -> int:
        """In a YOLOv8, YOLO11 or YOLO26 head whose finest map has `finest` channels."""
        return self.head.class_width or max(finest, min(classes, 100))

    @property
    def repeats(self) -> tuple[int, ...]:
        """Bottlenecks at strides 4, 8, 16 and 32. Ties round to even, as in YOGA's release."""
        if self.backbone.name == "yolox":
            usual = [factor * _deepened(3, self.depth) for factor in (1, 3, 3, 1)]
        else:
            bases = _BASE_REPEATS.get(self.backbone.name, _YOLOV5_REPEATS)
            usual = [_deepened(base, self.depth) for base in bases]
        return tuple(own or other for own, other in zip(self.stages.repeats, usual, strict=True))

    @property
    def neck_repeats(self) -> int:
        """Bottlenecks in each of the neck's nodes."""
        base = _BASE_REPEATS.get(self.neck.kind, _YOLOV5_REPEATS)[0]
        return _deepened(base, self.neck.depth or self.depth)

    @property
    def strides(self) -> tuple[int, ...]:
        return STRIDES[-self.head.scales :]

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

    def architecture(self) -> tuple[object, ...]:
        """Equal for two specs exactly when they build the same layers."""
        backbone, neck = self.backbone, self.neck
        parts = (
            self.channels,
            (backbone.name, backbone.truncate),
            backbone.name in CSP_BACKBONES and (self.repeats, self.backbone_ghost_ratio),
            self.rfcr.inputs and self.rfcr.model_dump_json(exclude_defaults=True),
            (neck.kind, neck.fusion, neck.repeats, neck.outputs),
            neck.kind in CSP_NECKS and (self.neck_repeats, self.neck_ghost_ratio),
            (self.head.kind, self.head.scales),
        )
        return *parts, *self._variations()

    def _variations(self) -> list[tuple[str, object]]:
        """The further settings that are on, and that one of this network's parts has a use for."""
        backbone, neck, head = self.backbone, self.neck, self.head
        has_csp = backbone.name in CSP_BACKBONES or neck.kind in CSP_NECKS
        can_nest = bool({backbone.name, neck.kind} & {"yolo11", "yolo26"})
        found = {
            "stage outputs": self.stage_outputs != self.channels and self.stage_outputs,
            "separable": self.separable and (has_csp or head.kind == "yolox"),
            "nested blocks": self.nested_blocks and can_nest,
            "linear SPPF": backbone.linear_sppf and backbone.name in CSP_BACKBONES,
            "head width": head.kind == "yolox" and self.yolox_head_width,
            "class width": head.kind in C2F_FAMILIES and head.class_width,
            "end to end": head.end_to_end,
            "single class factor": head.has_anchors and head.single_class_factor,
        }
        return [(name, value) for name, value in found.items() if value]

    def network(self) -> tuple[object, ...]:
        """The architecture, with its anchors and at its input size."""
        return self.architecture(), self.head.anchors[-self.head.scales :], self.input_wh


def _deepened(base: int, depth: float) -> int:
    return max(round(base * depth), 1)
