"""What all heads share."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from nasx.models.blocks.conv import layers_of
from nasx.spec.model import ModelSpec


class Predictions(NamedTuple):
    """A head's boxes as a loss needs them. Each tensor is [batch, values, boxes]."""

    xy: Tensor  # centres, in pixels
    wh: Tensor
    class_logits: Tensor  # whose sigmoids are the final scores
    sides: Tensor | None = None  # the raw outputs of a head that predicts distances
    # Of a head with an objectness: the logits of each class, given that there is an object.
    given_object: Tensor | None = None
    one_to_one: bool = False  # Each object is to have one box, since no NMS follows.


def grown(logits: Tensor) -> Tensor:
    """Bounded, so that half precision cannot overflow."""
    return logits.clamp(-8, 4).exp()


def product_logits(first: Tensor, second: Tensor) -> Tensor:
    """The logit of sigmoid(first) * sigmoid(second), which stays exact near 0 and near 1."""
    log_first = F.logsigmoid(first)
    log_second = F.logsigmoid(second)
    log_rest = torch.logaddexp(log_first - first, log_first + log_second - second)
    return log_first + log_second - log_rest


class Grid(NamedTuple):
    """The cells of a head's maps. Boxes run by scale, anchor, row and column."""

    strides: tuple[int, ...]
    sizes_wh: tuple[tuple[int, int], ...]  # of each map, in cells
    # These two are [1, 2, boxes], in pixels.
    centres: Tensor
    sides: Tensor

    @property
    def input_wh(self) -> tuple[int, int]:
        width, height = self.sizes_wh[0]
        return width * self.strides[0], height * self.strides[0]


def constant(values: NDArray[Any], device: torch.device) -> Tensor:
    """From NumPy, so that an export stores the values, and not the steps that led to them."""
    # It may be cached during inference, and used in a training later.
    with torch.inference_mode(False):
        return torch.from_numpy(np.ascontiguousarray(values, np.float32)).to(device)


@lru_cache(maxsize=16)
def _grid(
    strides: tuple[int, ...],
    sizes_wh: tuple[tuple[int, int], ...],
    per_cell: int,
    device: torch.device,
) -> Grid:
    centres, sides = [], []
    for (width, height), stride in zip(sizes_wh, strides, strict=True):
        cells = np.indices((height, width))[::-1].reshape(2, -1)
        centres.append((np.tile(cells, per_cell) + 0.5) * stride)
        sides.append(np.full_like(centres[-1], stride))
    return Grid(
        strides, sizes_wh, *(constant(np.hstack(x)[None], device) for x in (centres, sides))
    )


class Head(nn.Module):
    """Its `forward` turns the neck's maps into logits, [batch, fields, height, width] for each."""

    per_cell = 1  # boxes
    lead = 0  # fields before the classes, in each box's rows of the `class_layers`

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.strides = spec.strides

    def predictions(self, logits: list[Tensor]) -> list[Predictions]:
        """One for each branch that is trained. The first is the one that ships."""
        raise NotImplementedError

    def decode(self, logits: list[Tensor]) -> Tensor:
        """The exported output, [batch, 4 + classes, boxes]."""
        found = self.predictions(logits)[0]
        return torch.cat([found.xy, found.wh, found.class_logits.sigmoid()], 1)

    def grid(self, logits: list[Tensor]) -> Grid:
        """The cells of these maps, whatever the size of the input was."""
        # Plain integers keep shape arithmetic out of the exported graph.
        sizes_wh = tuple((int(x.shape[3]), int(x.shape[2])) for x in logits[: len(self.strides)])
        return _grid(self.strides, sizes_wh, self.per_cell, logits[0].device)

    def table(self, logits: list[Tensor]) -> Tensor:
        """The maps of all scales as [batch, fields, boxes]."""
        rows = [x.reshape(-1, int(x.shape[1]), int(x.shape[2] * x.shape[3])) for x in logits]
        return torch.cat(rows, 2)

    def output_layers(self) -> list[nn.Conv2d]:
        """The convolutions that give the logits."""
        return [layer for layer in layers_of(self).values() if isinstance(layer, nn.Conv2d)]

    def class_layers(self) -> list[nn.Conv2d]:
        """The convolutions that have a row for each class. Those rows are inherited by name."""
        return []
