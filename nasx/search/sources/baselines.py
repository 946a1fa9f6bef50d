"""Baselines: the models that the user wants the search compared with."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import onnx

from nasx.artifacts.lookup import Model
from nasx.artifacts.trained import SPEC
from nasx.common.errors import NasxError
from nasx.common.files import digest
from nasx.common.progress import Progress
from nasx.data.class_pairs import ClassPairs
from nasx.data.dataset import Dataset
from nasx.data.seen import SeenImages, check_split_is_given
from nasx.deploy.onnx.file import OpenSize
from nasx.deploy.onnx.metadata import Metadata
from nasx.inference.pipeline import Pipeline
from nasx.inference.predictor import Predictor
from nasx.metrics.coco import score
from nasx.search.sources.base import FreeSlot, NewTrial
from nasx.search.tasks.validation_files import validation_files
from nasx.search.user_models import UserModels
from nasx.spec.candidate import Candidate
from nasx.study.settings import StudySettings
from nasx.study.trial import Baseline, Stage, Status, Trial
from nasx.study.trial_folder import ONNX
from nasx.study.view import METRICS, StudyView


class BaselineSource:
    """Offers baselines that were prepared before the search began."""

    def __init__(self, requests: Iterable[NewTrial]) -> None:
        self._requests = iter(requests)

    def __call__(self, view: StudyView, slot: FreeSlot) -> NewTrial | None:
        return next(self._requests, None)


@dataclass(frozen=True)
class GivenBaseline:
    """A finished model, as ONNX. It is scored as it is."""

    name: str
    content: str
    graph: onnx.ModelProto
    seen: SeenImages
    model: Model

    def check_fair(self, loaded: Dataset, dataset: Dataset) -> None:
        """`dataset` is the study's, which lacks some of the `loaded` images."""
        check_split_is_given(loaded, self.seen, self.name)
        has_copies = dataset.split("all").traits["copied"].any() and self.seen.may_know(loaded)
        if has_copies or self.seen.among(dataset.split("val")).any():
            raise NasxError(
                f"{self.name} trained on some of the images that this study scores on, or on their "
                "copies, so its score would be too high. Give it to a new study, which leaves "
                "them out."
            )

    def request(self, settings: StudySettings, dataset: Dataset, progress: Progress) -> NewTrial:
        """Score it now, so that a file that cannot be read rightly is refused before any search."""
        val = dataset.split("val")
        if self.model.onnx_file:
            predictor = self.model.predictor()
        else:
            predictor = Predictor.from_onnx(self.graph, self.name)
        predictor = replace(predictor, pipeline=Pipeline(antialias=settings.antialias))
        detections = predictor.detect_split(dataset, val, progress)
        scores = score(detections, val)
        missing = ClassPairs.of(dataset.classes, predictor.classes).missing(dataset.classes)
        scored = {dataset.classes[label] for label in val.boxes["label"]}
        origin = Baseline(
            name=self.name,
            content=self.content,
            missing_classes=tuple(name for name in missing if name in scored),
        )
        trial = Trial(
            origin=origin,
            stage=Stage.AS_GIVEN,
            status=Status.TRAINED,
            input_size="{}x{}".format(*predictor.input_wh),
            ap=scores.ap,
            ap50=scores.ap50,
            voc_ap50=scores.voc_ap50,
            weights_from=Metadata.of(self.graph).provenance,
        )
        judged = predictor.judge(detections, val)
        confidence = predictor.confidence or judged.best_confidence()
        files = validation_files(detections, scores, judged, confidence, settings.metric)
        metric = METRICS[settings.metric]
        progress.note(f"{self.name} has {metric} {trial.score(settings.metric):.3f} on validation.")
        return NewTrial(trial, files | {ONNX: self.graph.SerializeToString()})


@dataclass(frozen=True)
class UntrainedBaseline:
    """A preset or a spec. It is trained like a sampled trial, with the space's recipe."""

    name: str
    spec: Candidate  # with its input size settled

    @property
    def content(self) -> str:
        return self.spec.shape_key

    def candidate(self, settings: StudySettings) -> Candidate:
        recipe = settings.candidate({}).recipe
        if not recipe.epochs:
            raise NasxError(
                f"The baseline {self.name} needs one schedule to share, and this study's trials "
                "differ in theirs."
            )
        if self.spec.coco_weights or settings.candidate({}).coco_weights:
            # A recipe for trained weights does not suit random ones, nor the other way round.
            own = settings.scheduled(self.spec).recipe
            recipe = own.model_copy(update={"epochs": recipe.epochs})
        return self.spec.model_copy(update={"recipe": recipe})

    def request(self, settings: StudySettings) -> NewTrial:
        candidate = self.candidate(settings)
        trial = Trial(
            origin=Baseline(name=self.name, content=self.content),
            stage=Stage.SHORT,
            input_size=str(candidate.image_size),
            epochs=candidate.recipe.epochs,
        )
        return NewTrial(trial, {SPEC: candidate.as_file()})


def new_baselines(
    names: list[str],
    asked_now: list[str],
    trials: list[Trial],
    models: UserModels,
    progress: Progress,
) -> tuple[list[GivenBaseline], list[UntrainedBaseline]]:
    """Those of `names` that the study does not hold yet, or whose file has been replaced.

    A file that has gone since an earlier run is no error, unless it is `asked_now` again.
    """
    entered = {t.origin.name: t.origin.content for t in trials if isinstance(t.origin, Baseline)}
    found = []
    for name in names:
        try:
            baseline = _read_baseline(name, models)
        except NasxError as error:
            if name in asked_now:
                raise
            if name not in entered:
                progress.note(f"The baseline {name} is left out: {error}")
            continue
        is_alias = name not in entered and baseline.content in entered.values()
        if entered.get(name) != baseline.content and not is_alias:
            entered[name] = baseline.content
            found.append(baseline)
    given = [each for each in found if isinstance(each, GivenBaseline)]
    return given, [each for each in found if isinstance(each, UntrainedBaseline)]


def _read_baseline(name: str, models: UserModels) -> GivenBaseline | UntrainedBaseline:
    model = models.named(name)
    if not model.has_weights:
        return UntrainedBaseline(name, model.need_candidate().shaped(models.dataset.aspect))
    model.check_finished()
    try:
        graph = model.as_onnx()
    except OpenSize as error:
        raise NasxError(f"The input size of {name} is open. Name one, as in {name}@640.") from error
    return GivenBaseline(name, _content(model, graph), graph, models.seen_by(model), model)


def _content(model: Model, graph: onnx.ModelProto) -> str:
    """Trained weights go by their own file, since another torch may export them otherwise."""
    if model.trained:
        return digest(model.trained.weights_bytes(), model.trained.candidate.input_wh)
    return digest(graph.SerializeToString())
