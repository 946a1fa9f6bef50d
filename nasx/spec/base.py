"""What all settings share: they are frozen, strict about keys, and explain their errors."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator

from nasx.common.errors import NasxError, suggest

FLAGS = "the options"  # As the source of an error, it has the field named by its flag.


class Settings(BaseModel):
    """The base of everything that users write in YAML or give as flags."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any, info: ValidationInfo) -> Any:
        for key, value in values.items() if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                comma = str(key).isdigit() and value is None
                hint = "Write decimals with a point." if comma else ""
                raise ValueError(
                    f"unknown key '{key}'. {hint or suggest(str(key), cls.model_fields)}"
                )
            if isinstance(value, bool) and cls.model_fields[key].annotation not in (
                bool,
                bool | None,
            ):
                raise ValueError(f"'{key}' cannot be true or false")
        return values

    @classmethod
    def parse(cls, values: object, source: object) -> Self:
        """Validate `values`; an error names `source` and the field."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            # A field of several types fails once for each. The float's complaint is the useful one.
            first = next((e for e in error.errors() if "float" in e["loc"]), error.errors()[0])
            field = ".".join(str(part) for part in first["loc"] if part != "float")
            message = first["msg"].removeprefix("Value error, ")
            if first["type"] not in ("value_error", "missing"):
                message += f", not {first['input']!r}"
            place = [str(source), field]
            if source == FLAGS:
                names = [name for name in field.split(".") if name.isidentifier()]
                names = [name for name in names if name not in ("recipe", "int", "str")]
                place = [f"--{name.replace('_', '-')}" for name in names[:1]]
            text = ": ".join(filter(None, [*place, message]))
            raise NasxError(text if text.endswith((".", "?")) else f"{text}.") from error

    @classmethod
    @cache
    def paths(cls, kind: type | None = None) -> list[str]:
        """The dotted path of every field that holds a value, or a value of this kind."""
        found = []
        for name, field in cls.model_fields.items():
            if isinstance(field.annotation, type) and issubclass(field.annotation, Settings):
                found += [f"{name}.{path}" for path in field.annotation.paths(kind)]
            elif kind is None or _holds(field.annotation, kind):
                found.append(name)
        return found

    def changed(self, changes: Mapping[str, Any], source: object = "settings") -> Self:
        """A validated copy with the fields at these dotted paths replaced."""
        values = self.model_dump()
        known = self.paths()
        for path, value in flatten(changes).items():
            if path not in known and path.rpartition(".")[0] not in self.paths(dict):
                raise NasxError(f"{source}: unknown key '{path}'. {suggest(path, known)}")
            *parents, name = path.split(".")
            part = values
            for parent in parents:
                part = part[parent]
            part[name] = value
        return self.parse(values, source)


def _holds(annotation: Any, kind: type) -> bool:
    """Looks into unions, constraints and literals."""
    if get_origin(annotation) in (tuple, dict):
        return kind is get_origin(annotation)
    inner = get_args(annotation)
    return kind in (annotation, type(annotation)) or any(_holds(part, kind) for part in inner)


def flatten(values: Mapping[str, Any]) -> dict[str, Any]:
    """Nested maps as one map with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, Mapping) and value:
            flat |= {f"{key}.{path}": inner for path, inner in flatten(value).items()}
        elif value != {}:
            flat[str(key)] = value
    return flat
