"""The families of detectors, one module each, and their parts by name.

Specs are read without torch, so a family only names its layers, and imports none.
"""

from functools import partial
from inspect import signature
from typing import Any

from nasx.common.errors import NasxError
from nasx.models.families import (
    anchor_free,
    yoga,
    yolo11,
    yolo26,
    yolo_ret,
    yolov4_tiny,
    yolov5,
    yolov5u,
    yolov8,
    yolox,
)
from nasx.models.families.base import CSP_SETTINGS, BackboneKind, HeadKind, NeckKind
from nasx.spec.custom import Role, is_custom, registered

_MODULES = yoga, yolov5, yolov5u, yolov8, yolo11, yolo26, yolox, yolo_ret, yolov4_tiny, anchor_free
FAMILIES = [module.FAMILY for module in _MODULES]

_PARTS = [part for family in FAMILIES for part in family.parts]
BACKBONES = {part.name: part for part in _PARTS if isinstance(part, BackboneKind)}
NECKS = {part.name: part for part in _PARTS if isinstance(part, NeckKind)}
HEADS = {part.name: part for part in _PARTS if isinstance(part, HeadKind)}

_CUSTOM_SETTINGS = CSP_SETTINGS | {"options"}


def backbone_named(name: str) -> BackboneKind:
    """Any name that is neither a family's nor a user's is taken to be one of timm's."""
    if is_custom(name):
        return BackboneKind(name, partial(_build_custom, "backbone", name), _CUSTOM_SETTINGS)
    return BACKBONES.get(name, yolo_ret.TIMM_BACKBONE)


def neck_named(name: str) -> NeckKind:
    """A family's neck, or a user's."""
    if is_custom(name):
        return NeckKind(name, partial(_build_custom, "neck", name), _CUSTOM_SETTINGS)
    return NECKS[name]


def head_named(name: str) -> HeadKind:
    """A family's head, or a user's."""
    if is_custom(name):
        return HeadKind(name, partial(_build_custom, "head", name), _CUSTOM_SETTINGS)
    return HEADS[name]


def _build_custom(role: Role, name: str, /, *inputs: Any, **options: Any) -> Any:
    build = registered(role, name)
    try:
        signature(build).bind(*inputs, **options)
    except TypeError as error:
        raise NasxError(f"The {role} '{name}' cannot be built: {error}.") from error
    return build(*inputs, **options)
