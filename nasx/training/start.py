"""Where a training's weights start: from nothing, ImageNet, COCO or another model."""

from dataclasses import dataclass

from nasx.artifacts.importing.coco_weights import coco_model
from nasx.artifacts.trained import TrainedModel
from nasx.artifacts.weights import seen_by
from nasx.common.progress import Progress
from nasx.data.seen import SeenImages
from nasx.spec.candidate import Candidate
from nasx.spec.coco import COCO_FILES
from nasx.spec.provenance import Provenance


@dataclass(frozen=True)
class FromScratch:
    """Random weights, which is how a new network already is."""


@dataclass(frozen=True)
class FromImageNet:
    """ImageNet weights for the blocks that the backbone's spec asks for."""


@dataclass(frozen=True)
class FromCoco:
    """The COCO weights of a preset, as far as they fit. They are fetched when they are needed."""

    preset: str


@dataclass(frozen=True)
class FromModel:
    """The weights of a trained model, as far as they fit."""

    model: TrainedModel


Start = FromScratch | FromImageNet | FromCoco | FromModel


def usual_start(candidate: Candidate) -> Start:
    """The start that a candidate's own spec asks for."""
    if candidate.coco_weights:
        return FromCoco(candidate.coco_weights)
    return FromImageNet() if candidate.backbone.pretrained else FromScratch()


def as_child(candidate: Candidate, parent: TrainedModel, classes: list[str]) -> Candidate:
    """The parent takes the place of any COCO weights, and its own settings come with it."""
    child = candidate.inheriting(parent.candidate).model_copy(update={"coco_weights": None})
    if child.head.has_anchors and len(classes) == 1 and len(parent.classes) > 1:
        # The parent's objectness fires on all of its classes, so it cannot be the score alone.
        child = child.changed({"head.single_class_factor": True})
    return child


def parent_of(start: Start, progress: Progress) -> TrainedModel | None:
    """The trained detector that it stands for, if any."""
    if isinstance(start, FromCoco):
        return coco_model(start.preset, progress)
    return start.model if isinstance(start, FromModel) else None


def needs_imagenet(start: Start, candidate: Candidate) -> bool:
    """The blocks that a parent lacks still start from ImageNet."""
    if isinstance(start, FromModel) and start.model.candidate.backbone == candidate.backbone:
        return False
    return candidate.backbone.pretrained and not isinstance(start, FromScratch)


def seen_before(start: Start) -> SeenImages:
    """The user's images that these weights have already trained on."""
    return seen_by(start.model) if isinstance(start, FromModel) else SeenImages.none()


def provenance_of(start: Start, candidate: Candidate) -> Provenance:
    """Whose weights a model with this start descends from."""
    sources: Provenance = ()
    if isinstance(start, FromCoco):
        sources = (COCO_FILES[start.preset].source,)
    elif isinstance(start, FromModel):
        sources = start.model.provenance
    if sources is None or not needs_imagenet(start, candidate):
        return sources

    from nasx.models.backbones.imagenet import imagenet_source

    return tuple(dict.fromkeys([*sources, imagenet_source(candidate.backbone.name)]))
