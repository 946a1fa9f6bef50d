"""What a MODEL argument stands for."""

import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from nasx.common.errors import NasxError, suggest
from nasx.data.labels import MAX_CLASSES
from nasx.spec.candidate import Candidate
from nasx.spec.presets import PRESETS
from nasx.spec.trained import TrainedModel
from nasx.study.folder import Study

if TYPE_CHECKING:
    import onnx

    from nasx.models.detector import Detector
    from nasx.training.predictor import Predictor

ImageSize = int | str | None
DEFAULT_CLASSES = 80


@dataclass(frozen=True)
class Model:
    """A preset, a spec, a trial, trained weights or an ONNX file, as the user named it."""

    name: str
    slug: str  # for file names
    candidate: Candidate | None = None  # None for an ONNX file
    trained: TrainedModel | None = None
    onnx_file: Path | None = None
    onnx_wh: tuple[int, int] | None = None  # for a file whose input size is open
    data: str | None = None  # what it was searched or trained on
    fingerprint: str | None = None  # of that data, as it was then
    classes: list[str] | None = None
    is_trial: bool = False
    weights_named: bool = False  # The user named one weights file, and not its folder.

    @property
    def has_weights(self) -> bool:
        return bool(self.onnx_file or self.trained)

    def check_finished(self) -> None:
        """Refuse weights that would pass for the model's, although their training did not end."""
        if self.is_trial and not self.has_weights:
            raise NasxError(
                f"{self.name} has no trained weights, since its training did not run to its end. "
                f"Train it with `nasx train {shlex.quote(self.name)}`."
            )
        if self.trained and not self.weights_named:
            self.trained.check_finished()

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
        if self.trained:
            return load_detector(self.trained), names
        return untrained(candidate, len(names)), names

    def as_onnx(self, classes: int | None = None) -> "onnx.ModelProto":
        """The graph as it would ship, with a fixed input shape."""
        if self.onnx_file:
            from nasx.export.onnx_file import load_onnx

            return load_onnx(self.onnx_file, self.onnx_wh)

        from nasx.export.to_onnx import to_onnx
        from nasx.training.weights import export_metadata

        metadata = export_metadata(self.trained) if self.trained else None
        return to_onnx(*self.detector(classes, "export"), metadata)

    def predictor(self) -> "Predictor":
        """The model, ready to detect."""
        self.check_finished()
        if not self.has_weights:
            raise NasxError(
                f"{self.name} has no trained weights. Train it with `nasx train` first."
            )

        from nasx.training.predictor import Predictor

        if self.trained:
            return Predictor.from_weights(self.trained, self.name)
        return Predictor.from_onnx(self.as_onnx(), self.name)


def resolve(name: str | Path, image_size: ImageSize = None) -> Model:
    """The model of this name, at `image_size` if that is given."""
    model = _find(str(name))
    if image_size is None:
        return model
    sized = (model.candidate or Candidate()).changed({"image_size": image_size}, "--image-size")
    if model.onnx_file:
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
        model = _from_trained(name, trained.folder.resolve().name, trained)
        return replace(model, weights_named=path.is_file())
    if path.is_file():
        if path.suffix.lower() == ".onnx":
            return Model(name, path.stem, onnx_file=path)
        if path.suffix.lower() in (".yaml", ".yml"):
            return Model(name, path.stem, Candidate.read(path))
        raise NasxError(f"{name} is not a spec (.yaml) or an .onnx file. Export it to ONNX first.")
    if match := re.fullmatch(r"(.+):(\d+)", name):
        return trial_model(Study.open(match[1]), int(match[2]))
    raise NasxError(
        f"'{name}' is not a preset, a trial such as run1:7, a file or a folder. "
        + suggest(name, PRESETS)
    )


def _from_trained(name: str, slug: str, trained: TrainedModel) -> Model:
    return Model(
        name,
        slug,
        trained.candidate,
        trained,
        data=trained.facts["data"],
        fingerprint=trained.facts.get("fingerprint"),
        classes=trained.classes,
    )


def trial_model(study: Study, number: int) -> Model:
    """A trial's ONNX file, its trained weights, or else only its spec."""
    settings, folder = study.settings(), study.trial_folder(number)
    name, slug = f"{study.name}:{number}", f"{study.name}-{number}"
    trained = folder.weights()
    if folder.onnx():
        model = Model(name, slug, onnx_file=folder.onnx())
    elif trained:
        model = _from_trained(name, slug, trained)
    elif folder.spec_text() is not None:
        model = Model(name, slug, folder.candidate(), classes=settings.classes)
    else:
        raise NasxError(
            f"The study '{study.name}' has no trial {number}. `nasx pareto` lists its best."
        )
    return replace(model, data=settings.data, fingerprint=settings.fingerprint, is_trial=True)
