"""A study's folder. docs/studies.md describes what is in it."""

import itertools
import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Self, TypeVar

from pydantic import ValidationError

from nasx.common.errors import NasxError, suggest
from nasx.common.files import SCRATCH, exclusively, write_text
from nasx.common.yamlfile import read_yaml, write_yaml
from nasx.devices.records import Measurement, Record, Setup
from nasx.study.records import FORMAT, Budget, Details, StudySettings, Timed, Trial

STUDIES = Path("studies")
DETAILS, ONNX = "details.json", "model.onnx"
_R = TypeVar("_R", bound=Record)


class Study:
    def __init__(self, name: str) -> None:
        unusable = not name.strip() or not name.isprintable() or len(name.encode()) > 200
        if unusable or name[0] in ".-" or set(name) & set("/\\:"):
            raise NasxError(
                f"'{name}' cannot be a study's name. Use a plain name such as run1: no slash or "
                "colon, and no dot or dash at the start."
            )
        self.name, self.folder = name, STUDIES / name
        self.samples = self.folder / "samples"
        self._settings = self.folder / "settings.yaml"
        self._measurements = self.folder / "measurements.jsonl"

    @staticmethod
    def names() -> list[str]:
        """The one last worked on comes last."""
        files = sorted(STUDIES.glob("*/settings.yaml"), key=lambda file: file.stat().st_mtime)
        return [file.parent.name for file in files]

    @classmethod
    def open(cls, name: str | None) -> Self:
        """An existing study; the one last worked on if `name` is None."""
        names = cls.names()
        if name is None and names:
            return cls(names[-1])
        if name is not None and (study := cls(name.removeprefix("studies/").rstrip("/"))).exists:
            return study
        hint = suggest(name or "", names) or "Start one with `nasx search`."
        wanted = f"study '{name}'" if name else "study"
        raise NasxError(f"There is no {wanted} in {STUDIES.resolve()}. {hint}")

    @classmethod
    def next_free(cls) -> Self:
        return next(s for n in itertools.count(1) if not (s := cls(f"run{n}")).folder.exists())

    @property
    def exists(self) -> bool:
        return self._settings.is_file()

    def locked(self) -> AbstractContextManager[None]:
        """For the one search that may write trials."""
        busy = f"Another search is running on the study '{self.name}'."
        return exclusively(self.folder / "lock", busy)

    def settings(self) -> StudySettings:
        values = read_yaml(self._settings)
        if isinstance(values.get("format"), int) and values["format"] > FORMAT:
            raise NasxError(f"{self.folder} was written by a newer nasx. Upgrade to open it.")
        return _validated(StudySettings, values, self._settings)

    def save_settings(self, settings: StudySettings) -> None:
        write_yaml(self._settings, settings.model_dump(mode="json"))

    def trial_folder(self, number: int) -> Path:
        return self.folder / "trials" / str(number)

    def save_trial(self, trial: Trial) -> None:
        text = trial.model_dump_json(indent=1, exclude={"measurement"})
        write_text(self.trial_folder(trial.trial) / "trial.json", text)

    def stored_trials(self) -> list[Trial]:
        """Without their measurements."""
        files = self.folder.glob("trials/*/trial.json")
        trials = [_validated(Trial, file.read_bytes(), file) for file in files]
        return sorted(trials, key=lambda trial: trial.trial)

    def details(self, number: int) -> Details | None:
        file = self.trial_folder(number) / DETAILS
        return _validated(Details, file.read_bytes(), file) if file.exists() else None

    def budget(self) -> Budget | None:
        file = self.folder / "budget.json"
        return _validated(Budget, file.read_bytes(), file) if file.exists() else None

    def save_budget(self, budget: Budget) -> None:
        write_text(self.folder / "budget.json", budget.model_dump_json(indent=1))

    def remove_scratch(self) -> None:
        """What a killed search was in the middle of writing."""
        for file in self.folder.rglob(SCRATCH):
            file.unlink()

    @staticmethod
    def latest(measurements: list[Timed], device: Setup) -> dict[str, Measurement]:
        """By graph."""
        wanted = device.conditions
        return {t.graph: t.measurement for t in measurements if t.device.conditions == wanted}

    def add_measurement(self, graph: str, device: Setup, measurement: Measurement) -> None:
        line = Timed(graph=graph, device=device, measurement=measurement).model_dump_json()
        # The line break comes first, so that a line cut short by a crash spoils no other.
        with self._measurements.open("ab", buffering=0) as file:
            file.write(f"\n{line}".encode())
            os.fsync(file.fileno())

    def measurements(self) -> list[Timed]:
        found = []
        lines = self._measurements.read_bytes().splitlines() if self._measurements.exists() else []
        for line in lines:
            try:
                found.append(Timed.model_validate_json(line))
            except ValidationError:  # empty, or cut short
                continue
        return found


def _validated(kind: type[_R], values: object, file: Path) -> _R:
    try:
        if isinstance(values, bytes):
            return kind.model_validate_json(values)
        return kind.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise NasxError(f"{file} is damaged: {where} {first['msg']}.") from error
