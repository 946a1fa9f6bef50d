"""ImageNet classifiers from timm as backbones, cut after any block at stride 32."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import timm
import torch
from torch import Tensor, nn

from nasx.common.errors import NasxError, NoWeights, suggest
from nasx.models.blocks.cpu_conv import Conv2d
from nasx.models.families import BACKBONES
from nasx.spec.custom import registered_names
from nasx.spec.model import ModelSpec
from nasx.spec.provenance import WeightsSource

_PROBE_SIDE = 64


@dataclass(frozen=True)
class Block:
    """One unit that `truncate` can drop."""

    names: tuple[str, ...]  # of its modules
    stride_in: int
    stride: int


@dataclass(frozen=True)
class Anatomy:
    """How a network of timm's is put together."""

    blocks: tuple[Block, ...]  # in order; a 1x1 convolution before the pooling is the last
    taps: dict[int, str]  # the last module at each stride below 32
    idle: tuple[str, ...]  # modules that only the classifier uses

    @property
    def spare_blocks(self) -> int:
        """How many can go before stride 32 would."""
        return sum(block.stride_in == 32 for block in self.blocks)


def _create(name: str) -> Any:
    if not timm.is_model(name):
        raise NasxError(
            f"backbone.name: '{name}' is not {', '.join(BACKBONES)} or a model of timm's. "
            + suggest(name, [*BACKBONES, *registered_names("backbone"), *timm.list_models()])
        )
    try:
        return timm.create_model(name, num_classes=0)
    except RuntimeError as error:
        raise NasxError(f"backbone.name: {error} {_tags(name)}") from error


def _tags(name: str) -> str:
    base = name.partition(".")[0]
    if tags := timm.list_pretrained(f"{base}.*"):
        return f"timm has weights for {', '.join(tags)}."
    related = timm.list_pretrained(f"{base.rpartition('_')[0] or base}*")[:8]
    return f"timm has weights for {', '.join(related)}." if related else ""


def _block_names(module: nn.Module, prefix: str = "") -> Iterator[str]:
    for name, child in module.named_children():
        if name == "stem":
            continue
        if isinstance(child, nn.Sequential) or isinstance(getattr(child, "blocks", 0), nn.Module):
            yield from _block_names(child, f"{prefix}{name}.")
        elif isinstance(module, nn.Sequential) and any(
            isinstance(inner, nn.Conv2d) for inner in child.modules() if inner is not child
        ):
            yield prefix + name


@cache
def anatomy(name: str) -> Anatomy:
    """Found by running the network once on a small image."""
    with torch.random.fork_rng(devices=[]):
        net = _create(name).eval()
    strides: dict[str, tuple[int, int]] = {}

    def note(path: str, _: object, inputs: tuple[Any, ...], output: Any) -> None:
        if inputs and all(isinstance(x, Tensor) and x.ndim == 4 for x in (inputs[0], output)):
            strides[path] = _PROBE_SIDE // inputs[0].shape[3], _PROBE_SIDE // output.shape[3]

    for path, module in net.named_modules():
        module.register_forward_hook(partial(note, path))
    unusual = NasxError(
        f"backbone.name: {name} is not a convolutional network with maps at strides 8, 16 and 32. "
        "Take one such as mobilenetv2_100, efficientnet_b0, resnet50 or cspdarknet53."
    )
    try:
        with torch.no_grad():
            last = net.forward_features(torch.zeros(1, 3, _PROBE_SIDE, _PROBE_SIDE))
        tapped = [stage["module"] for stage in net.feature_info]
    except (AssertionError, AttributeError, RuntimeError, TypeError) as error:
        raise unusual from error
    taps = {strides[path][1]: path for path in tapped if path in strides}
    if last.shape[2:] != (2, 2) or not {8, 16} <= taps.keys():
        raise unusual
    names = list(_block_names(net)) or tapped  # whole stages, where blocks cannot be told
    blocks = [Block((path,), *strides[path]) for path in names if path in strides]
    if "conv_head" in strides:
        blocks.append(Block(("conv_head", "bn2"), 32, 32))
    ran = {path.partition(".")[0] for path in strides}
    idle = tuple(path for path, _ in net.named_children() if path not in ran)
    return Anatomy(tuple(blocks), {s: taps[s] for s in (2, 4, 8, 16) if s in taps}, idle)


def check_backbone(spec: ModelSpec) -> Anatomy:
    """The backbone's anatomy, if it can be truncated and tapped as the spec asks."""
    name, truncate = spec.backbone.name, spec.backbone.truncate
    found = anatomy(name)
    if truncate > found.spare_blocks:
        raise NasxError(
            f"backbone.truncate: {name} would lose stride 32 without its last {truncate} blocks. "
            f"Give 0 to {found.spare_blocks}."
        )
    if not set(spec.rfcr.strides) <= {*found.taps, 32}:
        raise NasxError(f"rfcr.inputs: {name} has maps at only {len(found.taps) + 1} strides.")
    if spec.strides[0] not in {*found.taps, 32}:
        raise NasxError(f"head.scales: {name} has no map at stride {spec.strides[0]}.")
    return found


def imagenet_source(name: str) -> WeightsSource:
    """The weights that `imagenet_weights` gives, with the licence that timm states for them."""
    config = timm.get_pretrained_cfg(name)
    stated = config.license if config else None
    return WeightsSource(f"timm's {name}, trained on ImageNet", stated or "see its page at the hub")


def imagenet_weights(name: str) -> dict[str, Tensor]:
    """This downloads them, the first time."""
    remedy = "To train from scratch, set backbone.pretrained_blocks to 0."
    config = timm.get_pretrained_cfg(name)
    if not (config and config.has_weights):
        raise NoWeights(f"There are no ImageNet weights for {name}. {_tags(name)} {remedy}")
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        with torch.random.fork_rng(devices=[]):
            return dict(timm.create_model(name, pretrained=True).state_dict())
    except Exception as error:  # the hub's client, its transport and timm share no narrower base
        raise NoWeights(
            f"The ImageNet weights of {name} could not be fetched ({type(error).__name__}). Check "
            f"the connection, copy {config.hf_hub_id} into the Hugging Face cache (HF_HOME), or "
            f"choose another backbone. {remedy}"
        ) from error


class TimmBackbone(nn.Module):
    """Gives a map at each stride. It normalises the images as its weights expect."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        parts, self._spec = check_backbone(spec), spec.backbone
        self.net = _create(self._spec.name)
        self._deepest = spec.deepest_stride
        needed = sum(block.stride <= self._deepest for block in parts.blocks)
        kept = min(len(parts.blocks) - self._spec.truncate, needed)
        self._blocks = parts.blocks[:kept]
        self._taps = {stride: path for stride, path in parts.taps.items() if stride < self._deepest}
        for path in [*parts.idle, *(n for block in parts.blocks[kept:] for n in block.names)]:
            self.net.set_submodule(path, nn.Identity())
        for module in self.net.modules():
            if type(module) is nn.Conv2d:
                module.__class__ = Conv2d
        config = self.net.pretrained_cfg
        self.mean = nn.Buffer(torch.tensor(config["mean"]).view(1, 3, 1, 1))
        self.deviation = nn.Buffer(torch.tensor(config["std"]).view(1, 3, 1, 1))
        try:
            with torch.no_grad():
                maps = self.eval()(torch.zeros(1, 3, 32, 32))
        except RuntimeError as error:
            raise NasxError(
                f"backbone.truncate: {self._spec.name} does not run without its last "
                f"{len(parts.blocks) - kept} blocks. Drop fewer."
            ) from error
        self.channels = {stride: x.shape[1] for stride, x in maps.items()}
        self.train()

    def forward(self, images: Tensor) -> dict[int, Tensor]:
        maps: dict[int, Tensor] = {}

        def keep(stride: int, _: object, __: object, output: Tensor) -> None:
            maps[stride] = output

        with ExitStack() as hooks:
            for stride, path in self._taps.items():
                tap = self.net.get_submodule(path)
                hooks.enter_context(tap.register_forward_hook(partial(keep, stride)))
            maps[self._deepest] = self.net.forward_features((images - self.mean) / self.deviation)
        return maps

    def pretrained(self, stride: int = 32) -> dict[str, nn.Module]:
        """The layers that start from ImageNet weights, as far as the last block at `stride`."""
        count = sum(block.stride <= stride for block in self._blocks)
        if self._spec.pretrained_blocks is not None:
            count = min(count, self._spec.pretrained_blocks)
        layers: dict[str, nn.Module] = {}
        end = self._blocks[count].names[0] if count < len(self._blocks) else None
        for path, module in self.net.named_modules() if count else ():
            if path == end:
                break
            if list(module.parameters(recurse=False)):
                layers[path] = module
        return layers

    def load_imagenet(self) -> None:
        if layers := self.pretrained():
            weights = imagenet_weights(self._spec.name)
            wanted = {
                k: weights[k] for k in self.net.state_dict() if k.rpartition(".")[0] in layers
            }
            self.net.load_state_dict(wanted, strict=False)
