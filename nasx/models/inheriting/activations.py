"""What a trained network's layers take in and give out, at some cells of some images."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nasx.models.blocks.conv import Conv, convolution_of, layers_of
from nasx.models.detector import Detector
from nasx.models.heads.base import Head

Batch = tuple[
    Tensor, Callable[[list[Tensor], Head], Tensor]
]  # images, and the loss of their logits
_SAMPLES = 8000  # cells of each map, over all images


class Cells:
    """A fixed random choice of cells, for each image and each size of map."""

    def __init__(self, images: int) -> None:
        self._images = images
        self._by_area: dict[int, Tensor] = {}

    def values(self, maps: Tensor, first_image: int = 0) -> Tensor:
        """[samples, channels], from the maps of the images that start at `first_image`."""
        cells = self._of(maps.shape[2] * maps.shape[3])[first_image : first_image + len(maps)]
        images = torch.arange(len(maps))[:, None]
        width = maps.shape[3]
        return maps.detach()[images, :, cells // width, cells % width].flatten(0, 1)

    def patches(self, maps: Tensor, convolution: nn.Conv2d) -> Tensor:
        """What the convolution sees at each chosen cell of its output, [samples, weights]."""
        kernel, stride = convolution.kernel_size[0], convolution.stride[0]
        padded = F.pad(maps, [int(convolution.padding[0])] * 4)
        windows = padded.unfold(2, kernel, stride).unfold(3, kernel, stride)
        return self.values(windows).flatten(1)

    def _of(self, area: int) -> Tensor:
        if area not in self._by_area:
            draws = torch.rand(self._images, area, generator=torch.Generator().manual_seed(area))
            self._by_area[area] = draws.argsort(1)[:, : _SAMPLES // self._images]
        return self._by_area[area]


@dataclass(frozen=True)
class Recorded:
    """One layer of a network whose batch norms are folded. Samples are [samples, channels]."""

    layer: nn.Module
    inputs: Tensor
    sums: Tensor  # before the activation
    sensitivity: Tensor  # the second moment of the loss's gradient by its outputs

    @property
    def outputs(self) -> Tensor:
        activation = self.layer.activation if isinstance(self.layer, Conv) else None
        return activation(self.sums) if activation else self.sums


def record(folded: Detector, batches: Sequence[Batch], cells: Cells) -> dict[str, Recorded]:
    """Run the batches through a network, forwards and back, and note each layer by its name."""
    layers = layers_of(folded)
    inputs: dict[nn.Module, list[Tensor]] = defaultdict(list)
    sums: dict[nn.Module, list[Tensor]] = defaultdict(list)
    sensitivities: dict[nn.Module, list[Tensor]] = defaultdict(list)
    outputs: dict[nn.Module, Tensor] = {}
    first_image = 0

    def note_convolution(convolution: nn.Module, taken: tuple[Tensor], given: Tensor) -> None:
        inputs[convolution].append(cells.values(taken[0], first_image))
        sums[convolution].append(cells.values(given, first_image))

    def note_output(layer: nn.Module, _: object, given: Tensor) -> None:
        outputs[layer] = given

    with ExitStack() as hooks, torch.enable_grad():
        for layer in layers.values():
            hooks.enter_context(convolution_of(layer).register_forward_hook(note_convolution))
            hooks.enter_context(layer.register_forward_hook(note_output))
        for images, loss_of in batches:
            loss = loss_of(folded(images), folded.head)
            gradients = torch.autograd.grad(loss, list(outputs.values()))
            for giver, gradient in zip(outputs, gradients, strict=True):
                by_channel = gradient.transpose(0, 1).flatten(1)
                sensitivities[giver].append(by_channel @ by_channel.T)
            first_image += len(images)
    return {
        name: Recorded(
            layer,
            torch.cat(inputs.pop(convolution_of(layer))),
            torch.cat(sums.pop(convolution_of(layer))),
            torch.stack(sensitivities.pop(layer)).sum(0),
        )
        for name, layer in layers.items()
    }
