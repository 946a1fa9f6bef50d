"""YOGA (Sunkara and Luo, 2023): YOLOv5 with Ghost convolutions and attention fusion."""

from nasx.models.families.base import Family, sized

_SIZES = {
    "n": (0.50, 0.33, 1024),
    "s": (0.57, 0.68, 1024),
    # The paper prints width 1.20; its parameter count and its release both have 1.00.
    "m": (1.00, 1.00, 1024),
    "l": (1.50, 1.41, 1024),
}
FAMILY = Family("YOGA", presets=sized("yoga", {"ghost_ratio": 2, "neck.fusion": "iaff"}, _SIZES))
