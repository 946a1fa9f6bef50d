"""ModelSpec: one description for every detector."""

import math
import re
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, field_validator, model_validator

from nasx.spec.base import Settings

STRIDES = (8, 16, 32)
MAX_SIDE = 4096
OWN_BACKBONES = ("csp", "darknet_tiny")

GhostRatio = Annotated[int, Field(ge=1, le=8)]
Fusion = Literal["concat", "aff", "iaff"]
Anchor = tuple[PositiveFloat, PositiveFloat]
ScaleAnchors = tuple[Anchor, Anchor, Anchor]


class BackboneSpec(Settings):
    """The part that turns an image into maps at several strides."""

    # One of OWN_BACKBONES, or a name of timm's. No colon, which would make timm fetch a recipe.
    name: str = Field(default="csp", pattern=r"^[\w.]+$")
    ghost_ratio: GhostRatio | None = None  # None follows the model's
    truncate: int = Field(default=0, ge=0)  # blocks dropped from the end
    # How many start from ImageNet weights. None is all of them, for a backbone of timm's.
    pretrained_blocks: int | None = Field(default=None, ge=0)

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
        if self.name != "csp" and (self.ghost_ratio or 1) > 1:
            raise ValueError(f"ghost_ratio is for the backbone csp, not for {self.name}")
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

    kind: Literal["csp", "tiny", "none", "fpn", "panet", "bifpn"] = "csp"
    fusion: Fusion = "concat"
    ghost_ratio: GhostRatio | None = None
    repeats: int = Field(default=1, ge=1, le=8)  # of BiFPN
    outputs: int | None = Field(default=None, ge=4, le=2048)  # of a lightweight neck's nodes

    @property
    def lightweight(self) -> bool:
        return self.kind not in ("csp", "tiny")

    @model_validator(mode="after")
    def _fields_apply(self) -> Self:
        unused = {
            "fusion": self.fusion != "concat" and self.kind in ("none", "bifpn"),
            "ghost_ratio": (self.ghost_ratio or 1) > 1 and self.kind != "csp",
            "repeats": self.repeats > 1 and self.kind != "bifpn",
            "outputs": self.outputs and not self.lightweight,
        }
        for name in filter(unused.get, unused):
            default = type(self).model_fields[name].default or "null"
            raise ValueError(f"the neck '{self.kind}' has no use for {name}. Set it to {default}")
        return self


class HeadSpec(Settings):
    """The part that turns maps into boxes and scores."""

    kind: Literal["yolov5", "yolov4", "yolov3", "anchor_free"] = "yolov5"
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

    @model_validator(mode="after")
    def _anchors_for_every_scale(self) -> Self:
        if self.kind != "anchor_free" and len(self.anchors) < self.scales:
            raise ValueError("three scales need three rows of anchors")
        return self


class ModelSpec(Settings):
    """A network's shape and input size. docs/models.md explains each field."""

    depth: float = Field(default=1.0, gt=0, le=4)
    width: float = Field(default=1.0, gt=0, le=4)  # of every part but a backbone of timm's
    ghost_ratio: GhostRatio = 1  # 1 means YOLOv5's plain convolutions and bottlenecks
    backbone: BackboneSpec = BackboneSpec()
    rfcr: RfcrSpec = RfcrSpec()
    neck: NeckSpec = NeckSpec()
    head: HeadSpec = HeadSpec()
    image_size: int | str = 640  # the long side, or "WIDTHxHEIGHT"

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

    @property
    def channels(self) -> tuple[int, ...]:
        """Widths at strides 2, 4, 8, 16 and 32."""
        return tuple(math.ceil(base * self.width / 8) * 8 for base in (64, 128, 256, 512, 1024))

    @property
    def repeats(self) -> tuple[int, ...]:
        """Bottlenecks at strides 4, 8, 16 and 32. Ties round to even, as in YOGA's release."""
        return tuple(max(round(base * self.depth), 1) for base in (3, 6, 9, 3))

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

    def architecture(self) -> tuple[object, ...]:
        """Equal for two specs exactly when they build the same layers."""
        backbone, neck = self.backbone, self.neck
        return (
            self.channels,
            (backbone.name, backbone.truncate),
            backbone.name == "csp" and (self.repeats, self.backbone_ghost_ratio),
            self.rfcr.inputs and self.rfcr.model_dump_json(exclude_defaults=True),
            (neck.kind, neck.fusion, neck.repeats, neck.outputs),
            neck.kind == "csp" and (self.repeats[0], self.neck_ghost_ratio),
            (self.head.kind, self.head.scales),
        )

    def network(self) -> tuple[object, ...]:
        """The architecture, with its anchors and at its input size."""
        return self.architecture(), self.head.anchors[-self.head.scales :], self.input_wh
