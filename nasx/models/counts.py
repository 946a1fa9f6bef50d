"""A network's parameters and multiply-accumulates (MACs).

`count` gives every figure that nasx reports of its own networks. The papers' tables were counted
with other tools, so their reproduction uses fvcore and thop.
"""

import copy
import math
import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from nasx.models.blocks.conv import Conv
from nasx.models.blocks.cpu_conv import Conv2d
from nasx.models.detector import Detector


@dataclass(frozen=True)
class Counts:
    """A network's size."""

    parameters: int  # with batch norm's scale and shift
    macs: int  # of the convolutions, for one image


class Convolution(NamedTuple):
    """One convolution of a pass through a network."""

    weight: Tensor
    inputs: int  # channels
    values: int  # of its output

    @property
    def macs(self) -> int:
        return self.values * self.weight[0].numel()


class ShapesOnly(TorchFunctionMode):
    """Notes each convolution, and skips its arithmetic and that of initialising the weights."""

    def __init__(self) -> None:
        super().__init__()
        self.convolutions: list[Convolution] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.__name__.endswith(("uniform_", "normal_")):
            return args[0] if args else kwargs["tensor"]
        if func not in (torch.conv2d, torch.conv_transpose2d):
            return func(*args, **kwargs or {})
        maps, weight = args[:2]
        # On a batch of no images, torch only works out the shape.
        output = torch.zeros(1, *func(maps[:0], *args[1:], **kwargs or {}).shape[1:])
        # A transposed convolution applies its kernel once for each input value.
        values = output.numel() if func is torch.conv2d else maps.numel()
        self.convolutions.append(Convolution(weight, maps.shape[1], values))
        return output


def convolutions(detector: Detector, input_wh: tuple[int, int]) -> list[Convolution]:
    """Those that one image passes through, in inference."""
    noted = ShapesOnly()
    with torch.no_grad(), noted:
        detector.eval()(torch.zeros(1, 3, *input_wh[::-1]))
    return noted.convolutions


def count(detector: Detector) -> Counts:
    """At the input size of its spec."""
    macs = sum(each.macs for each in convolutions(detector, detector.spec.input_wh))
    return Counts(sum(weight.numel() for weight in detector.parameters()), macs)


def count_by_fvcore(detector: Detector) -> Counts:
    """The same figures as `count`, from an outside tool."""
    with warnings.catch_warnings(
        action="ignore"
    ):  # fvcore uses TorchScript, which is being retired.
        from fvcore.nn import FlopCountAnalysis, parameter_count

        image = torch.zeros(1, 3, *detector.spec.input_wh[::-1])
        analysis = FlopCountAnalysis(detector.eval(), image)
        analysis.unsupported_ops_warnings(False).uncalled_modules_warnings(False)
        macs = int(analysis.by_operator()["conv"])  # fvcore's "flops" are MACs
    return Counts(parameter_count(detector)[""], macs)


def count_as_yoga(detector: Detector) -> Counts:
    """As YOGA's release counts: by thop, folded, and at 32x32 scaled up by the area."""
    with warnings.catch_warnings(action="ignore"):
        import thop
        from thop.vision.basic_hooks import count_convNd

        folded = copy.deepcopy(detector).eval()
        for block in list(folded.modules()):
            if isinstance(block, Conv) and block.conv.bias is None:  # it passes over attention's
                block.fold()
        parameters = sum(weight.numel() for weight in folded.parameters())
        image = torch.zeros(1, 3, 32, 32)
        macs, _ = thop.profile(folded, (image,), {Conv2d: count_convNd}, verbose=False)
    return Counts(parameters, round(macs * math.prod(detector.spec.input_wh) / 32**2))


def size_bytes(detector: Detector) -> int:
    """In float32, with batch norm's running statistics."""
    statistics = [value for name, value in detector.named_buffers() if ".running_" in name]
    return 4 * sum(tensor.numel() for tensor in (*detector.parameters(), *statistics))
