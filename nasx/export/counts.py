"""Parameters and multiply-accumulates."""

import warnings
from dataclasses import dataclass

import torch

from nasx.models.detector import Detector


@dataclass(frozen=True)
class Counts:
    parameters: int  # with batch norm's scale and shift
    macs: int  # of the convolutions, for one image


def count(detector: Detector) -> Counts:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # fvcore uses TorchScript, which torch is retiring
        from fvcore.nn import FlopCountAnalysis

        image = torch.zeros(1, 3, *detector.spec.input_wh[::-1])
        analysis = FlopCountAnalysis(detector.eval(), image)
        analysis.unsupported_ops_warnings(False).uncalled_modules_warnings(False)
        macs = int(analysis.by_operator()["conv"])  # fvcore's "flops" are MACs
    return Counts(sum(weight.numel() for weight in detector.parameters()), macs)
