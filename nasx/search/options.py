"""What a user can ask of a search."""

import re
from pathlib import Path
from typing import Self

from pydantic import Field, field_validator

from nasx.common.yamlfile import read_yaml
from nasx.devices.records import DeviceOptions

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d+(?:\.\d+)?) *(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:rs?|ours?)?|d(?:ays?)?) *"


class SearchOptions(DeviceOptions):
    """None takes the default or, when a study is continued, what the study has stored."""

    space: str | None = None
    data: str | None = None
    study: str | None = None
    trials: int | None = Field(default=None, ge=1)  # the study's total
    time: float | None = Field(default=None, gt=0)  # seconds, for this run
    epochs: int | None = Field(default=None, ge=1)
    seed: int | None = Field(default=None, ge=0, lt=2**32)
    max_latency: float | None = Field(default=None, gt=0)  # milliseconds
    max_params: float | None = Field(default=None, gt=0)  # millions
    remeasure: bool = False

    @field_validator("time", mode="before")
    @classmethod
    def _with_units(cls, time: object) -> object:
        if not isinstance(time, str):
            return time
        text = time.strip().lower()
        if not re.fullmatch(f"(?:{_PART})+", text):
            raise ValueError(f"'{time}' is not a duration. Give it with a unit: 90s, 20m or 1h30m")
        return sum(float(amount) * _SECONDS[unit[0]] for amount, unit in re.findall(_PART, text))

    @classmethod
    def read(cls, path: Path) -> Self:
        """A study file. Its paths are relative to itself, and its keys may have dashes."""
        values = {str(key).replace("-", "_"): value for key, value in read_yaml(path).items()}
        for key in values.keys() & {"space", "data", "ssh_config"}:
            if (beside := path.parent / str(values[key])).exists():
                values[key] = str(beside)
        for key in values.keys() & {"time", "study"}:
            values[key] = str(values[key])  # or a bare 20 would pass as seconds
        return cls.parse(values, path)

    @property
    def device(self) -> DeviceOptions:
        return DeviceOptions(**self.model_dump(include=set(DeviceOptions.model_fields)))
