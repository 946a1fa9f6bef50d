"""The convolutions in a checkpoint, put in order by the names that the families give them."""

import re
from collections.abc import Mapping

from torch import Tensor

from nasx.artifacts.importing.layers import Layer, Norm

EPSILON = 0.001  # of batch norm, in every family
ONE_TO_ONE = "one2one_"  # The names of YOLO26's second branch begin with this.
_YOLOX_HALVING = re.compile(r"\.dark\d\.0(\.dconv)?$")  # Its files tell strides only by names.

# Within a block, its parts compute in this order. Numbered parts follow their numbers.
_ORDER = [
    *("backbone", "stem", "dark2", "dark3", "dark4", "dark5"),
    *("lateral_conv0", "C3_p4", "reduce_conv1", "C3_p3", "bu_conv2", "C3_n3", "bu_conv1", "C3_n4"),
    *("head", "stems", "reg_convs", "reg_preds", "obj_preds", "cls_convs", "cls_preds"),
    *("cv1", "conv1", "m", "cv2", "conv2", "cv3", "conv3"),
    *("dconv", "pconv", "attn", "qkv", "pe", "proj", "ffn"),
]


def layers_in(tensors: Mapping[str, Tensor], head: str) -> list[Layer]:
    """Every convolution of a state dictionary. `head` is the name of the head's module."""
    names = [
        name.removesuffix(".weight")
        for name, tensor in tensors.items()
        if name.endswith(".weight") and tensor.ndim == 4 and ".dfl." not in name
    ]
    return [_layer(name, tensors) for name in sorted(names, key=lambda name: _place(name, head))]


def _layer(name: str, tensors: Mapping[str, Tensor]) -> Layer:
    block = name.removesuffix(".conv")
    keys = [f"{block}.bn.{key}" for key in ("weight", "bias", "running_mean", "running_var")]
    norm = None
    if all(key in tensors for key in keys):
        scale, shift, mean, variance = (tensors[key].float() for key in keys)
        norm = Norm(scale, shift, mean, variance, EPSILON)
    bias = tensors[f"{name}.bias"].float() if f"{name}.bias" in tensors else None
    stride = 2 if _YOLOX_HALVING.search(block) else None
    return Layer(block, tensors[f"{name}.weight"].float(), bias, norm, stride)


def _place(name: str, head: str) -> list[int]:
    places = [_place_in_block(part.removeprefix(ONE_TO_ONE)) for part in name.split(".")]
    depth = head.count(".") + 1
    if name.startswith(f"{head}.") and len(places) > depth + 1:
        # A head's names give the tower and then the scale, but the coarsest scale comes first.
        tower, scale = places[depth : depth + 2]
        places[depth : depth + 2] = -scale, tower
    return places


def _place_in_block(part: str) -> int:
    if part.isdecimal():
        return int(part)
    return _ORDER.index(part) if part in _ORDER else len(_ORDER)
