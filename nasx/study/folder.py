"""A study's folder. docs/studies.md describes what is in it."""

import itertools
import json
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from nasx.common.errors import NasxError, suggest
from nasx.common.files import SCRATCH, exclusively, write_bytes, write_text
from nasx.common.yamlfile import read_yaml, write_yaml
from nasx.data.seen import SeenImages
from nasx.devices.records import Measurement, Setup
from nasx.study.frames import FrameTime
from nasx.study.measurements import Timed, append_line, read_lines
from nasx.study.migration import upgraded_settings, upgraded_trial
from nasx.study.settings import FORMAT, Budget, StudySettings
from nasx.study.trial import Trial
from nasx.study.trial_folder import TRIAL, TrialFolder

STUDIES = Path("studies")
_LOCK = "lock"


class Study:
    """The folder of the study with this name, whether or not it exists yet."""

    def __init__(self, name: str) -> None:
        unusable = not name.strip() or not name.isprintable() or len(name.encode()) > 200
        if unusable or name[0] in ".-" or set(name) & set("/\\:"):
            raise NasxError(
                f"'{name}' cannot be a study's name. Use a plain name such as run1: no slash or "
                "colon, and no dot or dash at the start."
            )
        self.name, self.folder = name, STUDIES / name
        self.samples = self.folder / "samples"
        self.log = self.folder / "search.log"
        self._budget = self.folder / "budget.json"
        self._seen = self.folder / "seen_by_baselines.npy"
        self._parents = self.folder / "parents"
        self._settings = self.folder / "settings.yaml"
        self._measurements = self.folder / "measurements.jsonl"
        self._frames = self.folder / "frames.jsonl"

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
        return exclusively(self.folder / _LOCK, busy)

    @property
    def is_busy(self) -> bool:
        """Whether a search is running on it."""
        try:
            with self.locked():
                return False
        except NasxError:
            return True
        except OSError:
            # Nobody can be searching in a folder that cannot be written.
            return False

    def size_bytes(self) -> int:
        total = 0
        for file in self.folder.rglob("*"):
            # A running search's scratch files come and go.
            with suppress(FileNotFoundError):
                total += file.lstat().st_size
        return total

    def check_free(self) -> None:
        """Refuse to start a study in a folder that holds someone else's files."""
        # A search that was killed as it began leaves at most these.
        own = {self.folder / _LOCK, self._budget, self._seen, *self.folder.glob(SCRATCH)}
        if self._budget.exists():
            own.add(self._parents)
        if self.folder.is_file() or set(self.folder.glob("*")) - own:
            raise NasxError(f"{self.folder} is not empty, and is not a study. Choose another name.")

    def settings(self) -> StudySettings:
        values = read_yaml(self._settings)
        if isinstance(values.get("format"), int) and values["format"] > FORMAT:
            raise NasxError(f"{self.folder} was written by a newer nasx. Upgrade to open it.")
        try:
            return StudySettings.model_validate(upgraded_settings(values))
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise NasxError(f"{self._settings} is damaged: {where} {first['msg']}.") from error

    def save_settings(self, settings: StudySettings) -> None:
        write_yaml(self._settings, settings.model_dump(mode="json"))

    def budget(self) -> Budget | None:
        """None if it has none yet, or if the file is damaged."""
        try:
            return Budget.model_validate_json(self._budget.read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def save_budget(self, budget: Budget) -> None:
        write_text(self._budget, budget.model_dump_json(indent=1))

    def seen_by_baselines(self) -> SeenImages:
        """The images that were kept out of val and test because a baseline had trained on them."""
        return SeenImages.read(self._seen) if self._seen.exists() else SeenImages.none()

    def save_seen_by_baselines(self, seen: SeenImages) -> None:
        write_bytes(self._seen, seen.as_file())

    def trial_folder(self, number: int) -> TrialFolder:
        return TrialFolder(self.folder / "trials" / str(number))

    def parent_folder(self, content: str) -> Path:
        """Where the study keeps a model of the user's that its trials descend from."""
        return self._parents / content

    def trial_numbers(self) -> list[int]:
        """Of every trial that has a record, even a damaged one."""
        names = [file.parent.name for file in self.folder.glob(f"trials/*/{TRIAL}")]
        return sorted(int(name) for name in names if name.isdecimal())

    def trial(self, number: int) -> Trial | None:
        """Without its measurement. None if there is no such trial, or if its record is damaged."""
        folder = self.trial_folder(number)
        try:
            values = json.loads((folder.path / TRIAL).read_bytes())
            trial = Trial.model_validate(upgraded_trial(values, folder))
        except (FileNotFoundError, LookupError, NasxError, TypeError, ValueError):
            return None
        return trial if trial.trial == number else None

    def stored_trials(self) -> list[Trial]:
        """Those that can be read, without their measurements."""
        return [trial for trial in map(self.trial, self.trial_numbers()) if trial]

    def save_trial(self, trial: Trial) -> None:
        text = trial.model_dump_json(indent=1, exclude={"measurement"})
        self.trial_folder(trial.trial).write({TRIAL: text.encode()})

    def damaged_files(self, trials: list[Trial], *, with_checkpoints: bool = False) -> list[Path]:
        """What reading had to pass over, given the `trials` that could be read."""
        read = {trial.trial for trial in trials}
        files = [self._budget] if self._budget.exists() and not self.budget() else []
        for number in self.trial_numbers():
            folder = self.trial_folder(number)
            if number not in read:
                files.append(folder.path / TRIAL)
            files += folder.damaged_files(with_checkpoint=with_checkpoints)
        return files

    def measurements(self) -> list[Timed]:
        return read_lines(self._measurements, Timed)

    def add_measurement(self, graph: str, device: Setup, measurement: Measurement) -> Timed:
        timed = Timed(graph=graph, device=device, measurement=measurement)
        append_line(self._measurements, timed)
        return timed

    def frames(self) -> list[FrameTime]:
        return read_lines(self._frames, FrameTime)

    def add_frame(self, frame: FrameTime) -> None:
        append_line(self._frames, frame)

    def remove_scratch(self) -> None:
        """Delete what a killed search was in the middle of writing."""
        for file in self.folder.rglob(SCRATCH):
            file.unlink()
