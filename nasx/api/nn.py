"""What a part of the user's own can be built from. Importing this imports torch."""

from nasx.models.blocks.c2f import C2f
from nasx.models.blocks.conv import Conv, ConvStyle, GhostConv
from nasx.models.blocks.csp import CSP, SPPF
from nasx.models.heads.base import Head, Predictions
from nasx.training.losses.aligned import aligned_loss

__all__ = [
    "CSP",
    "SPPF",
    "C2f",
    "Conv",
    "ConvStyle",
    "GhostConv",
    "Head",
    "Predictions",
    "aligned_loss",
]
