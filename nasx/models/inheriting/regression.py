"""Fitting a smaller or changed network to its parent, layer by layer and without training.

Each of the child's layers keeps some of the parent's channels. Its weights start as the parent's,
and a ridge regression then makes up for all that its own inputs lack.
"""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, nn

from nasx.models.blocks.attention import C2PSA, PSA, SelfAttention
from nasx.models.blocks.c2f import C2f
from nasx.models.blocks.conv import Conv, GhostConv, convolution_of, layers_of
from nasx.models.blocks.csp import SPPF, Bottleneck
from nasx.models.detector import Deployed, Detector
from nasx.models.inheriting.activations import Batch, Cells, Recorded, record
from nasx.models.inheriting.channel_choice import NONE, counterparts, most_telling, same_heads
from nasx.spec.model import STRIDES, ModelSpec

_RIDGE = 0.01  # of an input's variance
_LEAST_LIKENESS = 0.5  # An input that is less like any of the parent's is a new one.
_SCALE_NUMBER = re.compile(r"(?<=^head\.)(\w+)\.(\d)")


@torch.no_grad()
def fit_to_parent(child: Detector, parent: Detector, batches: Sequence[Batch]) -> None:
    """Give the child the weights with which it comes nearest to its parent on these images.

    The two have the same classes, and `can_descend` holds for their specs. The
    child is in inference mode, but for its head's choice of branches.
    """
    folded = Deployed(parent).detector
    # YOLO26 runs both of its branches only in training.
    folded.head.training = True
    cells = Cells(sum(len(images) for images, _ in batches))
    fitter = _Fitter(child, folded, record(folded, batches, cells), cells)
    with ExitStack() as hooks:
        for name, layer in layers_of(child).items():
            hooks.enter_context(layer.register_forward_pre_hook(partial(fitter.fit, name)))
        child(torch.cat([images for images, _ in batches]))


def name_in_parent(name: str, child: ModelSpec, parent: ModelSpec) -> str:
    """A head numbers its scales from the finest, so one stride can have two numbers."""
    offset = STRIDES.index(child.strides[0]) - STRIDES.index(parent.strides[0])
    return _SCALE_NUMBER.sub(lambda found: f"{found[1]}.{int(found[2]) + offset}", name)


class _Fitter:
    """Fits each of a child's layers at the moment when its input is known."""

    def __init__(
        self, child: Detector, parent: Detector, recorded: dict[str, Recorded], cells: Cells
    ) -> None:
        self._child, self._parent, self._recorded, self._cells = child, parent, recorded, cells
        self._input_channels: dict[nn.Module, Tensor] = {}  # the parent's, by the child's layer
        self._branch_starts = _residual_branches(child)
        self._new_layers: set[nn.Module] = set()
        for block in child.modules():
            if isinstance(block, Bottleneck) and isinstance(block.body[-1], GhostConv):
                # It shares no layer with a plain bottleneck, so it starts as its residual alone.
                self._new_layers.update(block.modules())
                for end in (block.body[-1].primary, block.body[-1].cheap):
                    end.norm.get_parameter("weight").zero_()

    def fit(self, name: str, layer: nn.Module, taken: tuple[Tensor]) -> None:
        their_name = name_in_parent(name, self._child.spec, self._parent.spec)
        theirs = self._recorded.get(their_name.removesuffix(".primary"))
        if theirs is None or layer in self._new_layers:
            return
        own_inputs = self._cells.values(taken[0])
        inputs, likeness = counterparts(own_inputs, theirs.inputs.float())
        self._input_channels[layer] = inputs
        outputs = self._output_channels(name, layer, theirs)
        inherited = outputs != NONE
        kept = outputs[inherited]

        convolution, source = convolution_of(layer), convolution_of(theirs.layer)
        assert source.bias is not None
        weight, bias = source.weight[kept], source.bias[kept]
        if convolution.groups == 1:
            is_known = likeness > _LEAST_LIKENESS
            weight = weight[:, inputs] * is_known[:, None, None]
            patches = self._cells.patches(taken[0], convolution)
            weight, bias = _corrected(weight, patches, theirs.sums[:, kept].float())
        _set_rows(layer, inherited, weight, bias)

    def _output_channels(self, name: str, layer: nn.Module, theirs: Recorded) -> Tensor:
        """For each of the layer's outputs, the parent's channel that it is to give."""
        convolution = convolution_of(layer)
        if convolution.groups > 1:
            return self._input_channels[layer]
        if layer in self._branch_starts:
            # It is added to its branch's input, so the two must hold the same channels.
            return self._input_channels[self._branch_starts[layer]]
        owner_name, _, role = name.rpartition(".")
        owner = self._child.get_submodule(owner_name)
        if isinstance(owner, SelfAttention) and role == "qkv":
            their_owner = self._parent.get_submodule(owner_name)
            assert isinstance(their_owner, SelfAttention)
            return same_heads(owner, their_owner)
        outputs, count = theirs.outputs, convolution.out_channels
        if not (isinstance(owner, C2f | C2PSA) and role == "spread"):
            return most_telling(outputs, theirs.sensitivity, count)
        # The two halves of its output go different ways, so each is chosen on its own.
        half = outputs.shape[1] // 2
        first = most_telling(outputs[:, :half], theirs.sensitivity[:half, :half], count // 2)
        second = most_telling(outputs[:, half:], theirs.sensitivity[half:, half:], count // 2)
        return torch.cat([first, second.where(second == NONE, second + half)])


def _residual_branches(model: Detector) -> dict[nn.Module, nn.Module]:
    """The first layer of each branch that is added to its own input, by the branch's last."""
    branches: list[nn.Module] = []
    for block in model.modules():
        if isinstance(block, Bottleneck | SPPF) and block.residual:
            branches.append(block)
        elif isinstance(block, PSA):
            branches += [block.attend, block.feed]
    layers = [[part for part in each.modules() if isinstance(part, Conv)] for each in branches]
    return {branch[-1]: branch[0] for branch in layers}


def _corrected(weight: Tensor, patches: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """The weight and bias near `weight` that turn the patches into the `wanted` sums."""
    mean = patches.mean(0)
    centred = patches - mean
    missing = wanted - wanted.mean(0) - centred @ weight.flatten(1).T
    # Where the child's inputs are still the parent's, there is nothing to solve.
    if missing.square().mean() > 1e-6 * wanted.var(0).mean():
        gram = centred.T @ centred
        spreads = gram.diagonal()
        spreads += _RIDGE * (spreads + spreads.mean()) + 1e-6
        weight = weight + torch.linalg.solve(gram, centred.T @ missing).T.reshape(weight.shape)
    return weight, wanted.mean(0) - weight.flatten(1) @ mean


def _set_rows(layer: nn.Module, rows: Tensor, weight: Tensor, bias: Tensor) -> None:
    """Make these rows of a layer, whose batch norm is still new, compute a folded convolution."""
    convolution_of(layer).weight[rows] = weight
    if isinstance(layer, Conv):
        assert isinstance(layer.norm, nn.BatchNorm2d)
        layer.norm.weight[rows] = (1 + layer.norm.eps) ** 0.5
        layer.norm.bias[rows] = bias
    else:
        assert isinstance(layer.bias, Tensor)
        layer.bias[rows] = bias
