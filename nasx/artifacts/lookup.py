"""What a MODEL argument stands for."""

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from nasx.artifacts.trained import TrainedModel
from nasx.common.errors import NasxError, suggest
from nasx.common.progress import SILENT, Progress, count
from nasx.data.dataset import Dataset
from nasx.data.labels import MAX_CLASSES
from nasx.spec.base import FLAGS
from nasx.spec.candidate import Candidate
from nasx.spec.coco import COCO_FILES
from nasx.spec.model import PRESETS
from nasx.study.folder import Study

if TYPE_CHECKING:
    import onnx

    from nasx.inference.predictor import Predictor
    from nasx.models.detector import Detector

ImageSize = int | str | None
DEFAULT_CLASSES = 80
_WITH_SIZE = re.compile(r"(.+)@(\d+(?:x\d+)?)")


@dataclass(frozen=True)
class Model:
    """A preset, a spec, a trial, trained weights or another tool's file, as the user named it."""

    name: str
    slug: str  # for file names
    candidate: Candidate | None = None  # None for an ONNX file, until `as_network` reads it
    spec_file: Path | None = None
    trained: TrainedModel | None = None
    onnx_file: Path | None = None
    onnx_wh: tuple[int, int] | None = None  # for a file whose input size is open
    data: str | None = None  # what it was searched or trained on
    classes: list[str] | None = None
    is_trial: bool = False
    antialias: bool = False  # It is a trial of a study that scores with antialiasing.
    unseen_data: str | None = None  # the fingerprint of the data that its study got with --unseen
    parent: Path | None = None  # the folder of the user's model that a trial descends from
    weights_named: bool = False  # The user named one weights file, and not its folder.

    @property
    def has_weights(self) -> bool:
        return bool(self.onnx_file or self.trained)

    @property
    def is_imported(self) -> bool:
        """Its weights were read from a .pt, .pth or .onnx file."""
        return bool(self.trained and self.trained.folder.is_file())

    @property
    def size_is_guess(self) -> bool:
        """Its file stores no input size, and the user has named none."""
        return bool(self.is_imported and self.trained and self.trained.facts["size_is_guess"])

    def is_vouched_for(self, dataset: Dataset) -> bool:
        """Whether the user has said before that it has trained on none of these images."""
        return self.unseen_data is not None and self.unseen_data == dataset.fingerprint

    def resized(self, image_size: int | str, source: str = FLAGS) -> "Model":
        """The same model at another input size. `source` is for messages."""
        sized = (self.candidate or Candidate()).changed({"image_size": image_size}, source)
        if self.onnx_file:
            from nasx.deploy.onnx.file import OtherSize, load_onnx

            try:
                load_onnx(self.onnx_file, sized.input_wh)
            except OtherSize:
                return self.as_network("change the fixed input size of").resized(image_size, source)
            return replace(self, onnx_wh=sized.input_wh)
        if not self.trained:
            return replace(self, candidate=sized)
        sized = sized.shaped(self.trained.facts["aspect"])
        facts = self.trained.facts | {"size_is_guess": False}
        trained = replace(self.trained, candidate=sized, facts=facts)
        return replace(self, candidate=sized, trained=trained)

    def as_network(self, to: str) -> "Model":
        """An ONNX file, read into one of nasx's own networks. Any other model stays as it is."""
        if not self.onnx_file:
            return self
        from nasx.artifacts.importing.from_onnx import import_onnx
        from nasx.artifacts.importing.layers import NotRebuilt

        try:
            imported = import_onnx(self.onnx_file)
        except NotRebuilt as error:
            raise NasxError(
                f"{error} So nasx cannot {to} it. It can still score and time it as it is."
            ) from error
        model = replace(
            self,
            candidate=imported.candidate,
            trained=imported,
            classes=imported.classes,
            onnx_file=None,
            onnx_wh=None,
        )
        return model.resized("{}x{}".format(*self.onnx_wh)) if self.onnx_wh else model

    def with_coco_weights(self, progress: Progress = SILENT) -> "Model":
        """A preset that has COCO weights, with them. Any other model stays as it is."""
        if self.name not in COCO_FILES or self.trained:
            return self
        from nasx.artifacts.importing.coco_weights import coco_model

        assert self.candidate
        trained = replace(coco_model(self.name, progress), candidate=self.candidate)
        return replace(self, trained=trained, classes=trained.classes)

    def check_finished(self) -> None:
        """Refuse weights that would pass for the model's, although their training did not end."""
        if self.is_trial and not self.has_weights:
            raise NasxError(
                f"{self.name} has no trained weights, since its training did not run to its end. "
                f"Train it with `nasx train {shlex.quote(self.name)}`."
            )
        if self.trained and not self.weights_named:
            self.trained.check_finished()

    def need_candidate(self) -> Candidate:
        """The spec of a model that is no ONNX file, or that `as_network` has read."""
        assert self.candidate
        return self.candidate

    def class_names(self, classes: int | None) -> list[str]:
        """Its own, or else numbers for this many classes."""
        if classes is not None and not 1 <= classes <= MAX_CLASSES:
            raise NasxError(f"--classes must be from 1 to {MAX_CLASSES:,}, not {classes}.")
        if self.classes and classes not in (None, len(self.classes)):
            raise NasxError(
                f"{self.name} has {count(len(self.classes), 'class')}. Leave out --classes."
            )
        return self.classes or [str(label) for label in range(classes or DEFAULT_CLASSES)]

    def detector(self, classes: int | None) -> tuple["Detector", list[str]]:
        """The network and its class names. Its weights are random unless it is trained."""
        candidate, names = self.need_candidate(), self.class_names(classes)

        from nasx.artifacts.weights import load_detector
        from nasx.models.detector import untrained

        if self.trained:
            return load_detector(self.trained), names
        return untrained(candidate, len(names)), names

    def as_onnx(self, classes: int | None = None) -> "onnx.ModelProto":
        """The graph as it would ship, with a fixed input shape."""
        if self.onnx_file:
            from nasx.deploy.onnx.file import load_onnx

            return load_onnx(self.onnx_file, self.onnx_wh)

        from nasx.artifacts.weights import export_metadata
        from nasx.deploy.onnx.to_onnx import to_onnx

        metadata = export_metadata(self.trained) if self.trained else None
        return to_onnx(*self.detector(classes), metadata)

    def predictor(self, progress: Progress = SILENT) -> "Predictor":
        """The model, ready to detect."""
        self.check_finished()
        model = self.with_coco_weights(progress)
        if not model.has_weights:
            raise NasxError(
                f"{self.name} has no trained weights. Train it with `nasx train` first."
            )

        from nasx.inference.predictor import Predictor

        if model.trained:
            return Predictor.from_weights(model.trained, self.name)
        graph = self.as_onnx()
        if any(node.op_type == "NonMaxSuppression" for node in graph.graph.node):
            # Its own NMS drops the faint detections that AP counts, so its network is scored
            # wherever nasx can read that.
            with suppress(NasxError):
                return self.as_network("score").predictor()
        return Predictor.from_onnx(graph, self.name)


def resolve(name: str | Path, image_size: ImageSize = None) -> Model:
    """The model of this name, at `image_size` if that is given."""
    model = _find(str(name))
    return model if image_size is None else model.resized(image_size)


def resolve_sized(name: str) -> Model:
    """`name` is a MODEL, or MODEL@SIZE."""
    sized = None if Path(name).exists() else _WITH_SIZE.fullmatch(name)
    return _find(sized[1]).resized(sized[2], name) if sized else resolve(name)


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
            return Model(name, path.stem, Candidate.read(path), spec_file=path)
        if path.suffix.lower() in (".pt", ".pth"):
            from nasx.artifacts.importing.from_checkpoint import import_checkpoint

            return _from_trained(name, path.stem, import_checkpoint(path))
        raise NasxError(f"{name} is not a spec (.yaml), nor a .pt, .pth or .onnx file.")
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
        trained=trained,
        data=trained.facts["data"],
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
    trial = study.trial(number)
    parent = settings.space.parent(trial.params) if trial else None
    if parent and parent.content:
        model = replace(model, parent=study.parent_folder(parent.content))
    return replace(
        model,
        data=settings.data,
        is_trial=True,
        antialias=settings.antialias,
        unseen_data=study.seen_by_baselines().apart_from,
    )
