"""Parameters and multiply-accumulates."""

import copy
import math
import warnings
from dataclasses import dataclass

import torch

from nasx.models.blocks.conv import Conv
from nasx.models.blocks.cpu_conv import Conv2d
from nasx.models.detector import Detector


@dataclass(frozen=True)
class Counts:
    """A network's size."""

    parameters: int  # with batch norm's scale and shift
    macs: int  # of the convolutions, for one image


def count(detector: Detector) -> Counts:
    """Count at the network's own input size, with fvcore."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # fvcore uses TorchScript, which torch is retiring
        from fvcore.nn import FlopCountAnalysis

        image = torch.zeros(1, 3, *detector.spec.input_wh[::-1])
        analysis = FlopCountAnalysis(detector.eval(), image)
        analysis.unsupported_ops_warnings(False).uncalled_modules_warnings(False)
        macs = int(analysis.by_operator()["conv"])  # fvcore's "flops" are MACs
    return Counts(sum(weight.numel() for weight in detector.parameters()), macs)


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
