"""Reading back an ONNX file that nasx wrote, whose metadata describes its network."""

from pathlib import Path

import onnx
import torch

from nasx.artifacts.importing.layers import NotRebuilt, load_layers, new_network
from nasx.artifacts.importing.onnx_layers import layers_by_weight
from nasx.data.labels import MAX_CLASSES
from nasx.deploy.onnx.metadata import Network
from nasx.models.blocks.conv import Conv, layers_of
from nasx.models.detector import Detector
from nasx.spec.candidate import Candidate
from nasx.spec.recipes import FINETUNE


@torch.no_grad()
def read_own_export(
    model: onnx.ModelProto, described: Network, file: Path
) -> tuple[Candidate, Detector]:
    """The weights go by the names that they had in the network."""
    candidate = Candidate(recipe=FINETUNE).changed(described.settings, file)
    if candidate.custom_parts or candidate.backbone.from_timm:
        # Their batch norms are folded away, and only nasx's own blocks can be given new ones.
        raise NotRebuilt(
            f"{file} has a backbone of timm's or a part of your own, which only the trained "
            "model's folder can give back."
        )
    # The two branches of YOLO26's head both start as the one that the file has.
    layers = {
        _in_first_branch(name.removeprefix("detector.").rpartition(".weight")[0]): layer
        for name, layer in layers_by_weight(model, file).items()
    }
    network = new_network(candidate, min(described.classes, MAX_CLASSES))
    try:
        for name, target in layers_of(network).items():
            conv_name = f"{name}.conv" if isinstance(target, Conv) else name
            load_layers([target], [layers[_in_first_branch(conv_name)]])
        for name, values in described.fusion_weights.items():
            network.get_parameter(name).copy_(torch.tensor(values))
    except (AttributeError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise NotRebuilt(f"{file} no longer has the layers that its metadata describes.") from error
    return candidate, network


def _in_first_branch(name: str) -> str:
    return name.replace("head.one_to_one.", "head.scales.")
