"""Candidate: a model and the recipe that trains it. A spec file holds one."""

from pathlib import Path
from typing import Self

from nasx.common.errors import NasxError, suggest
from nasx.common.files import digest
from nasx.common.yamlfile import read_yaml, write_yaml
from nasx.spec.model import ModelSpec
from nasx.spec.presets import PRESETS
from nasx.spec.recipe import Recipe


class Candidate(ModelSpec):
    recipe: Recipe = Recipe()

    @classmethod
    def preset(cls, name: object, source: object = "model") -> Self:
        if str(name) not in PRESETS:
            raise NasxError(f"{source}: unknown preset '{name}'. {suggest(str(name), PRESETS)}")
        return cls(**dict(PRESETS[str(name)]))

    @classmethod
    def read(cls, path: Path) -> Self:
        """A spec file: fields of the model and its recipe, on top of an optional `base` preset."""
        values = read_yaml(path)
        base = cls.preset(values.pop("base"), path) if "base" in values else cls()
        return base.changed(values, path)

    def write(self, path: Path) -> None:
        write_yaml(path, self.model_dump(mode="json"))

    @property
    def key(self) -> str:
        """Widths 0.33 and 0.332 round to the same channels, so they share a key."""
        return digest(self.network(), self.recipe.model_dump())
