"""The two ways of running a network: in torch, and in ONNX Runtime."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Self

import numpy as np
import onnx
import torch
from torch import Tensor
from torch.nn import functional as F

from nasx.artifacts.imported import ImportedModel
from nasx.artifacts.trained import TrainedModel
from nasx.artifacts.weights import load_detector
from nasx.deploy.onnx.box_format import BoxFormat
from nasx.deploy.onnx.detector import OnnxDetector
from nasx.deploy.onnx.file import real_inputs
from nasx.inference.detect import batch_size
from nasx.models.blocks.conv import Conv
from nasx.models.detector import Deployed, Detector

_CPU_PIXELS = 520_000  # With more at once, each layer waits for fresh memory from the system.


class TorchNetwork(Deployed):
    """A detector as it ships, for use without gradients on one device."""

    def __init__(self, detector: Detector, device: torch.device) -> None:
        super().__init__(detector)
        for module in self.modules():
            if isinstance(module, Conv) and module.activation is F.silu:
                module.activation = partial(F.silu, inplace=True)
        # The images come channels-last, so a CPU would reorder other weights at every call.
        layout = torch.channels_last if device.type == "cpu" else torch.preserve_format
        self.to(device, memory_format=layout)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Tensor:
        return in_parts(super().forward, images)


def torch_network(trained: TrainedModel, device: torch.device) -> TorchNetwork:
    """That of an imported file is kept for the next call. Others may have parts that are edited."""
    if not isinstance(trained, ImportedModel):
        return TorchNetwork(load_detector(trained), device)
    return _kept(_Imported(trained, trained.candidate.model_dump_json(), trained.content), device)


@dataclass(frozen=True)
class _Imported:
    """A model that is equal to any other of its spec and weights."""

    model: ImportedModel = field(compare=False)
    spec: str
    weights: bytes


@lru_cache(maxsize=2)
def _kept(imported: _Imported, device: torch.device) -> TorchNetwork:
    return TorchNetwork(load_detector(imported.model), device)


def in_parts(network: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    """The network's output for a batch, of which a CPU takes a few images at a time."""
    if not images.is_cpu:
        return network(images)
    count = max(_CPU_PIXELS // images[0, 0].numel(), 1)
    return torch.cat([network(part) for part in images.split(count)])


@dataclass(frozen=True)
class OnnxNetwork:
    """An ONNX file as a `Network`, with its boxes read in one format.

    It takes as many threads as torch. They run several images at once, since the threads that
    share one image wait for each other after every layer.
    """

    detector: OnnxDetector
    box_format: BoxFormat
    workers: int  # images at once

    @classmethod
    def of(cls, model: onnx.ModelProto, name: str) -> Self:
        sides = [dim.dim_value for dim in real_inputs(model)[0].type.tensor_type.shape.dim[2:]]
        # A file with another kind of input is refused by OnnxDetector.
        images = batch_size((sides[1], sides[0])) if len(sides) == 2 and all(sides) else 1
        threads = torch.get_num_threads()
        workers = min(threads, images)
        detector = OnnxDetector(model, name, threads // workers)
        return cls(detector, detector.box_format, workers)

    def __call__(self, images: Tensor) -> Tensor:
        with ThreadPoolExecutor(self.workers) as pool:
            columns = list(pool.map(self.detector.columns, images[:, None].numpy()))
        # After an NMS, each image may have another number of boxes.
        most = max(each.shape[2] for each in columns)
        padded = [np.pad(x, [(0, 0), (0, 0), (0, most - x.shape[2])]) for x in columns]
        outputs = np.concatenate(padded)
        return torch.from_numpy(self.box_format.to_standard(outputs, self.detector.input_wh))
