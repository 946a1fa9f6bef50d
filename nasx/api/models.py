"""What a MODEL argument stands for."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from nasx.common.errors import NasxError, suggest
from nasx.data.labels import MAX_CLASSES
from nasx.spec.candidate import Candidate
from nasx.spec.presets import PRESETS
from nasx.spec.trained import TrainedModel
from nasx.study.folder import ONNX, Study

if TYPE_CHECKING:
    from nasx.models.detector import Detector
    from nasx.training.predictor import Predictor

ImageSize = int | str | None
DEFAULT_CLASSES = 80


@dataclass(frozen=True)
class Model:
    name: str
    slug: str  # for file names
    candidate: Candidate | None = None  # None for an ONNX file
    trained: TrainedModel | None = None
    onnx: Path | None = None
    onnx_wh: tuple[int, int] | None = None  # for a file whose input size is open
    data: str | None = None  # what it was searched or trained on
    classes: list[str] | None = None
    is_trial: bool = False

    def need_candidate(self, to: str) -> Candidate:
        if self.candidate is None:
            raise NasxError(
                f"{self.name} is an ONNX file, which nasx cannot {to}. Give a preset, a spec file, "
                "a trial or a trained model's folder."
            )
        return self.candidate

    def detector(self, classes: int | None, to: str) -> tuple["Detector", list[str]]:
        """The network and its class names. Its weights are random unless it is trained."""
        candidate = self.need_candidate(to)
        if classes is not None and not 1 <= classes <= MAX_CLASSES:
            raise NasxError(f"--classes must be from 1 to {MAX_CLASSES:,}, not {classes}.")
        if self.classes and classes not in (None, len(self.classes)):
            raise NasxError(f"{self.name} has {len(self.classes)} classes. Leave out --classes.")
        from nasx.models.detector import untrained
        from nasx.training.weights import load_detector

        names = self.classes or [str(label) for label in range(classes or DEFAULT_CLASSES)]
        return load_detector(self.trained) if self.trained else untrained(
            candidate, len(names)
        ), names

    def predictor(self) -> "Predictor":
        if not (self.onnx or self.trained):
            raise NasxError(
                f"{self.name} has no trained weights. Train it with `nasx train` first."
            )
        from nasx.training.predictor import Predictor

        if self.onnx:
            return Predictor.from_onnx(self.onnx, self.onnx_wh)
        assert self.trained
        return Predictor.from_weights(self.trained)


def resolve(name: str | Path, image_size: ImageSize = None) -> Model:
    model = _find(str(name))
    if image_size is None:
        return model
    sized = (model.candidate or Candidate()).changed({"image_size": image_size}, "--image-size")
    if model.onnx:
        return replace(model, onnx_wh=sized.input_wh)
    if model.trained:
        sized = sized.shaped(model.trained.facts["aspect"])
        return replace(model, candidate=sized, trained=replace(model.trained, candidate=sized))
    return replace(model, candidate=sized)


def _find(name: str) -> Model:
    path = Path(name).expanduser()
    if name in PRESETS:
        return Model(name, name, Candidate.preset(name))
    if path.is_dir() or (path.is_file() and path.suffix == ".safetensors"):
        trained = TrainedModel.read(path)
        return _from_trained(name, trained.folder.resolve().name, trained)
    if path.is_file():
        if path.suffix.lower() == ".onnx":
            return Model(name, path.stem, onnx=path)
        if path.suffix.lower() in (".yaml", ".yml"):
            return Model(name, path.stem, Candidate.read(path))
        raise NasxError(f"{name} is not a spec (.yaml) or an .onnx file. Export it to ONNX first.")
    if match := re.fullmatch(r"(.+):(\d+)", name):
        return _from_trial(name, Study.open(match[1]), int(match[2]))
    raise NasxError(
        f"'{name}' is not a preset, a trial such as run1:7, a file or a folder. "
        + suggest(name, PRESETS)
    )


def _from_trained(name: str, slug: str, trained: TrainedModel) -> Model:
    data = trained.facts["data"]
    return Model(name, slug, trained.candidate, trained, data=data, classes=trained.classes)


def _from_trial(name: str, study: Study, number: int) -> Model:
    settings, folder, slug = study.settings(), study.trial_folder(number), f"{study.name}-{number}"
    if (folder / ONNX).exists():  # a baseline
        return Model(name, slug, onnx=folder / ONNX, data=settings.data, is_trial=True)
    if not (folder / "spec.yaml").exists():
        raise NasxError(
            f"The study '{study.name}' has no trial {number}. `nasx pareto` lists its best."
        )
    if (folder / "model.json").exists():
        model = _from_trained(name, slug, TrainedModel.read(folder))
    else:
        model = Model(name, slug, Candidate.read(folder / "spec.yaml"), classes=settings.classes)
    return replace(model, data=settings.data, is_trial=True)
