"""What a user can ask of a search."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from nasx.common.errors import suggest
from nasx.common.yamlfile import read_yaml
from nasx.devices.records import DeviceOptions
from nasx.search.sampling.samplers import SAMPLERS
from nasx.spec.space import Metric, Objective
from nasx.study.view import latency_limit_ms

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d+(?:\.\d+)?) *(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:rs?|ours?)?|d(?:ays?)?) *"
_DURATIONS = ("time", "checkpoint_every", "hang_after")

Seed = Annotated[int, Field(ge=0, lt=2**32, strict=True)]


class SearchOptions(DeviceOptions):
    """The flags of `nasx search`.

    None takes the default or, when a study is continued, what the study has stored.
    """

    space: str | None = None
    data: str | None = None
    format: str | None = None  # of `data`
    study: str | None = None
    trials: int | None = Field(default=None, ge=1)  # the study's total
    time: float | None = Field(default=None, gt=0)  # seconds, for this run
    epochs: int | None = Field(default=None, ge=1)
    image_size: int | str | None = None
    seed: int | None = Field(default=None, ge=0, lt=2**32)
    metric: Metric | None = None
    objective: Objective | None = None
    max_latency: float | None = Field(default=None, gt=0)  # milliseconds
    min_fps: float | None = Field(default=None, gt=0)
    speedup: float | None = Field(default=None, gt=0)  # over the first parent or baseline
    min_ap: float | None = Field(default=None, gt=0, le=1)  # in the metric
    max_params: float | None = Field(default=None, gt=0)  # millions
    max_flops: float | None = Field(default=None, gt=0)  # billions, at 2 per MAC
    remeasure: bool = False

    sampler: str | None = None
    stopping: bool | None = None
    baseline: list[str] | None = None
    parents: list[str] | None = None  # --from
    only_descendants: bool = False
    unseen: bool = False  # The user's models have trained on none of the data's images.
    finalists: int | None = Field(default=None, ge=0)
    finalist_epochs: int | None = Field(default=None, ge=1)
    workers: int | None = Field(default=None, ge=1, le=1024)
    ray: str | None = None  # "off" undoes a stored address
    checkpoint_every: float | None = Field(default=None, ge=0)  # seconds
    hang_after: float | None = Field(default=None, gt=0)  # seconds

    # A study file can list its models, by label, instead of naming a space.
    models: dict[str, dict[str, Any]] | None = Field(default=None, min_length=1)
    set: dict[str, Any] | None = None  # changes to all of them
    seeds: list[Seed] | None = Field(default=None, min_length=1, max_length=1000)
    config: str | None = None  # the file that these options were read from

    @field_validator(*_DURATIONS, mode="before")
    @classmethod
    def _with_units(cls, time: object) -> object:
        if not isinstance(time, str):
            return time
        text = time.strip().lower()
        if not re.fullmatch(f"(?:{_PART})+", text):
            raise ValueError(f"'{time}' is not a duration. Give it with a unit: 90s, 20m or 1h30m")
        return sum(float(amount) * _SECONDS[unit[0]] for amount, unit in re.findall(_PART, text))

    @field_validator("sampler")
    @classmethod
    def _known_sampler(cls, name: str | None) -> str | None:
        if name is not None and name not in SAMPLERS:
            raise ValueError(f"there is no sampler '{name}'. {suggest(name, SAMPLERS)}")
        return name

    @field_validator("baseline", "parents", mode="before")
    @classmethod
    def _one_or_several(cls, names: object) -> object:
        return [names] if isinstance(names, str) else names

    @field_validator("models", mode="before")
    @classmethod
    def _presets_by_name(cls, models: object) -> object:
        if not isinstance(models, dict):
            return models
        return {str(k): {"base": v} if isinstance(v, str) else v for k, v in models.items()}

    @field_validator("seeds", mode="before")
    @classmethod
    def _or_a_count(cls, seeds: object) -> object:
        return list(range(min(seeds, 1001))) if isinstance(seeds, int) else seeds

    @model_validator(mode="after")
    def _list_or_space(self) -> Self:
        if self.models and self.space:
            raise ValueError("give either models or a space, not both")
        if self.models and self.parents:
            raise ValueError("--from adds to a space, and cannot go with a list of models")
        if not self.models and (self.seeds or self.set):
            raise ValueError("seeds and set go with a list of models. A space has its own set")
        return self

    @classmethod
    def read(cls, path: Path) -> Self:
        """A study file. Its paths are relative to itself, and its keys may have dashes."""
        values = {str(key).replace("-", "_"): value for key, value in read_yaml(path).items()}
        if "from" in values:
            values["parents"] = values.pop("from")
        left_empty = {key for key in cls.model_fields if values.get(key) is None}
        values = {key: value for key, value in values.items() if key not in left_empty}

        def placed(name: object) -> str:
            beside = path.parent / str(name)
            return str(beside) if beside.exists() else str(name)

        for key in values.keys() & {"space", "data", "ssh_config"}:
            values[key] = placed(values[key])
        for key in values.keys() & {"baseline", "parents"}:
            names = values[key]
            values[key] = list(map(placed, names if isinstance(names, list) else [names]))
        for key in values.keys() & {"study", *_DURATIONS}:
            # As a number, a bare 20 would pass as seconds. As text, it is refused.
            values[key] = str(values[key])
        if values.get("ray") is False:
            values["ray"] = "off"  # YAML reads that word as false.
        return cls.parse(values | {"config": str(path.resolve())}, path)

    @property
    def compared_with(self) -> list[str]:
        """Every parent is a baseline too."""
        return [*(self.parents or []), *(self.baseline or [])]

    @property
    def max_latency_ms(self) -> float | None:
        return latency_limit_ms(self.max_latency, self.min_fps)

    @property
    def device(self) -> DeviceOptions:
        return DeviceOptions(**self.model_dump(include={*DeviceOptions.model_fields}))
