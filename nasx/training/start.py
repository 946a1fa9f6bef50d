"""Where a training's weights start: from nothing, from ImageNet, or from another model."""

from dataclasses import dataclass

from nasx.data.seen import SeenImages
from nasx.models.detector import Detector
from nasx.spec.candidate import Candidate
from nasx.spec.trained import TrainedModel
from nasx.training.weights import copy_weights, seen_by


@dataclass(frozen=True)
class FromScratch:
    """Random weights, which is how a new network already is."""


@dataclass(frozen=True)
class FromImageNet:
    """ImageNet weights for the blocks that the backbone's spec asks for."""


@dataclass(frozen=True)
class FromModel:
    """The weights of a trained model, as far as they fit."""

    model: TrainedModel


Start = FromScratch | FromImageNet | FromModel


def usual_start(candidate: Candidate) -> Start:
    """The start that a candidate's own spec asks for."""
    return FromImageNet() if candidate.backbone.pretrained else FromScratch()


def load_start(start: Start, network: Detector, classes: list[str]) -> float:
    """Give a new network its first weights. Returns the share that came from another model."""
    match start:
        case FromImageNet():
            network.load_imagenet()
        case FromModel(model):
            if model.candidate.backbone != network.spec.backbone:
                # The blocks that the model lacks still start from ImageNet.
                network.load_imagenet()
            return copy_weights(network, classes, model)
    return 0.0


def seen_before(start: Start) -> SeenImages | None:
    """The user's images that these weights have already trained on."""
    return seen_by(start.model) if isinstance(start, FromModel) else None
