"""ModelSpec: one description for every detector."""

import math
import re
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, field_validator

from nasx.spec.base import Settings

STRIDES = (8, 16, 32)
MAX_SIDE = 4096

GhostRatio = Annotated[int, Field(ge=1, le=8)]
Fusion = Literal["concat", "aff", "iaff"]
Anchor = tuple[PositiveFloat, PositiveFloat]
ScaleAnchors = tuple[Anchor, Anchor, Anchor]


class BackboneSpec(Settings):
    ghost_ratio: GhostRatio | None = None  # None follows the model's


class NeckSpec(Settings):
    fusion: Fusion = "concat"
    ghost_ratio: GhostRatio | None = None


class HeadSpec(Settings):
    # Width and height in input pixels, for strides 8, 16 and 32.
    anchors: tuple[ScaleAnchors, ScaleAnchors, ScaleAnchors] = (
        ((10.0, 13.0), (16.0, 30.0), (33.0, 23.0)),
        ((30.0, 61.0), (62.0, 45.0), (59.0, 119.0)),
        ((116.0, 90.0), (156.0, 198.0), (373.0, 326.0)),
    )


class ModelSpec(Settings):
    depth: float = Field(default=1.0, gt=0, le=4)
    width: float = Field(default=1.0, gt=0, le=4)
    ghost_ratio: GhostRatio = 1  # 1 means YOLOv5's plain convolutions and bottlenecks
    backbone: BackboneSpec = BackboneSpec()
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

    def network(self) -> tuple[object, ...]:
        """Equal for two specs exactly when they build the same network."""
        ratios = self.backbone_ghost_ratio, self.neck_ghost_ratio
        anchors = self.head.anchors
        return self.channels, self.repeats, ratios, self.neck.fusion, anchors, self.input_wh
