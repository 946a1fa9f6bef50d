"""Candidate: a model and the recipe that trains it. A spec file holds one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from nasx.common.errors import NasxError, suggest
from nasx.common.files import digest
from nasx.common.yamlfile import read_yaml, yaml_bytes
from nasx.spec.base import flatten
from nasx.spec.model import PRESETS, ModelSpec
from nasx.spec.recipe import BRANCH_FINISH, Recipe
from nasx.spec.recipes import FINETUNE, RECIPES, SHORT

# Whoever sets one of these fields wants it as it is, so it turns off the rule that would change it.
_TURNS_OFF = {
    "recipe.batch_size": ("recipe.grow_batch", False),
    "recipe.learning_rate": ("recipe.adapt", False),
    "recipe.optimizer": ("recipe.adapt", False),
    "recipe.schedule": ("recipe.finish", 0.0),
    "recipe.warmup": ("recipe.finish", 0.0),
    "recipe.frozen_phase": ("recipe.finish", 0.0),
    "recipe.augment.mosaic_until": ("recipe.finish", 0.0),
}


def layered(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Changes by dotted path, where a later layer overrides an earlier one."""
    items = (item for layer in layers for item in flatten(layer).items())
    return {"recipe.base" if path == "recipe" else path: value for path, value in items}


class Candidate(ModelSpec):
    """A network and the recipe that trains it."""

    recipe: Recipe = Recipe()

    @classmethod
    def preset(cls, name: object, source: object = "model") -> Self:
        if str(name) not in PRESETS:
            raise NasxError(f"{source}: unknown preset '{name}'. {suggest(str(name), PRESETS)}")
        spec = PRESETS[str(name)]
        return cls(**dict(spec), recipe=FINETUNE if spec.coco_weights else SHORT)

    @classmethod
    def read(cls, path: Path, *, fine_tuning: bool = False) -> Self:
        """A spec file: fields of the model and its recipe, on top of an optional `base` preset."""
        values = read_yaml(path)
        base = cls.preset(values.pop("base"), path) if "base" in values else cls()
        if fine_tuning:
            values = layered({"recipe": "finetune"}, values)
        return base.changed(values, path)

    def changed(self, changes: Mapping[str, Any], source: object = "settings") -> Self:
        """`recipe` or `recipe.base` names a recipe, which the other changes then apply to."""
        changes, start = layered(changes), self
        for path in changes.keys() & _TURNS_OFF.keys():
            changes.setdefault(*_TURNS_OFF[path])
        if "recipe.base" in changes:
            name = str(changes.pop("recipe.base"))
            if name not in RECIPES:
                raise NasxError(f"{source}: unknown recipe '{name}'. {suggest(name, RECIPES)}")
            start = self.model_copy(update={"recipe": RECIPES[name]})
        elif "coco_weights" in changes and self.recipe in (SHORT, FINETUNE):
            usual = FINETUNE if changes["coco_weights"] else SHORT
            start = self.model_copy(update={"recipe": usual})
        return super(Candidate, start).changed(changes, source)

    def inheriting(self, parent: ModelSpec) -> Self:
        """With the settings that the parent's weights need, wherever it has the parent's part."""
        changes: dict[str, Any] = {}
        if self.backbone.name == parent.backbone.name and parent.backbone.linear_sppf:
            changes["backbone.linear_sppf"] = True
        head = self.head
        if head.kind == parent.head.kind:
            changes["head.class_width"] = head.class_width or parent.head.class_width
            if parent.head.single_class_factor:
                changes["head.single_class_factor"] = True
            is_stock = any(head.anchors == preset.head.anchors for preset in PRESETS.values())
            if is_stock and len(parent.head.anchors_at(head.strides)) == head.scales:
                changes["head.anchors"] = parent.head.anchors
        return self.changed(changes)

    def with_anchors_of(self, parent: ModelSpec) -> Self:
        """With the anchors that the parent's weights were trained for, which stay as they are."""
        if not self.head.has_anchors:
            return self
        return self.changed({"head.anchors": parent.head.anchors, "recipe.fit_anchors": False})

    def with_batch(self, batch_size: int | None) -> Self:
        """See `Recipe.with_batch`."""
        return self.model_copy(update={"recipe": self.recipe.with_batch(batch_size)})

    def for_full_training(self) -> Self:
        """A trial's candidate, without the schedule and the freezing that suit only a short run."""
        changes = {"recipe.epochs": None, "recipe.frozen_stride": None}
        if self.recipe.finish == BRANCH_FINISH:
            changes["recipe.finish"] = None
        return self.changed(changes)

    def as_file(self) -> bytes:
        return yaml_bytes(self.model_dump(mode="json"))

    @property
    def key(self) -> str:
        """Equal for candidates that train alike, such as widths that round to the same channels.

        Fields at their defaults are left out, so that a new field changes no existing key.
        """
        recipe = self.recipe.model_dump(exclude_defaults=True)
        return digest(self.network(), *self._start_key, recipe)

    @property
    def shape_key(self) -> str:
        """As `key`, but without the recipe, or the anchors that a training refits."""
        return digest(self.architecture(), self.input_wh, *self._start_key)

    @property
    def scoring_nms_iou(self) -> float:
        """At 1, NMS removes nothing."""
        return 1.0 if self.head.end_to_end else self.recipe.nms_iou

    @property
    def _start_key(self) -> list[object]:
        blocks = self.backbone.pretrained_blocks
        return [blocks, self.coco_weights] if self.coco_weights else [blocks]
