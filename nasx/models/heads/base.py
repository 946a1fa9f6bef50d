"""What all heads share."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nasx.models.blocks.conv import Conv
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


class Head(nn.Module):
    """Knows each box's cell. Boxes run by scale, anchor, row and column."""

    per_cell = 1  # boxes
    lead = 0  # fields before the classes, in each box's rows of the `class_layers`

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.strides = spec.strides
        self.grids_wh = [(spec.input_wh[0] // s, spec.input_wh[1] // s) for s in self.strides]
        centres, sides = [], []
        for (w, h), stride in zip(self.grids_wh, self.strides, strict=True):
            cells = torch.stack(torch.meshgrid(torch.arange(w), torch.arange(h), indexing="xy"))
            centres.append((cells.flatten(1).repeat(1, self.per_cell) + 0.5) * stride)
            sides.append(torch.full_like(centres[-1], stride))
        # Both are [1, 2, boxes], in pixels.
        self.cell_centres = nn.Buffer(torch.cat(centres, 1)[None], persistent=False)
        self.cell_sides = nn.Buffer(torch.cat(sides, 1)[None], persistent=False)

    def table(self, logits: list[Tensor]) -> Tensor:
        """The maps of all scales as [batch, fields, boxes]."""
        fields = int(logits[0].shape[1])
        rows = [
            x.reshape(-1, fields, w * h) for x, (w, h) in zip(logits, self.grids_wh, strict=True)
        ]
        return torch.cat(rows, 2)

    def decode(self, logits: list[Tensor]) -> Tensor:
        """The exported output, [batch, 4 + classes, boxes]."""
        raise NotImplementedError

    def predictions(self, logits: list[Tensor]) -> list[Predictions]:
        """One for each branch that is trained."""
        raise NotImplementedError

    def output_layers(self) -> list[nn.Conv2d]:
        """The convolutions that give the logits."""
        inner = {module.conv for module in self.modules() if isinstance(module, Conv)}
        return [x for x in self.modules() if isinstance(x, nn.Conv2d) and x not in inner]

    def class_layers(self) -> list[nn.Conv2d]:
        """The convolutions that have a row for each class."""
        raise NotImplementedError
