"""The trained detectors that a search's trials start from: the user's own, and COCO's."""

from dataclasses import dataclass
from pathlib import Path

from nasx.artifacts.imported import ImportedModel
from nasx.artifacts.importing.coco_weights import coco_file, coco_model
from nasx.artifacts.trained import LAST, SEEN, TrainedModel, model_files
from nasx.artifacts.weights import seen_by
from nasx.common.errors import NasxError, NoWeights
from nasx.common.files import digest, write_bytes
from nasx.common.progress import Progress
from nasx.data.class_pairs import ClassPairs
from nasx.search.options import SearchOptions
from nasx.search.user_models import UserModels
from nasx.spec.candidate import Candidate
from nasx.spec.coco import COCO_FILES
from nasx.spec.descent import NO_PARENT, Parent, can_be_cut
from nasx.spec.provenance import provenance_as_json
from nasx.spec.recipes import FINETUNE
from nasx.spec.space import Space
from nasx.study.folder import Study
from nasx.study.settings import StudySettings
from nasx.study.trial import Trial
from nasx.training.start import as_child


@dataclass(frozen=True)
class Family:
    """A space with the descendants of the `--from` models, and what a study must keep of those."""

    space: Space
    files: dict[str, dict[str, bytes]]  # a trained model's files, by the digest of its weights

    def save(self, study: Study) -> None:
        """Copy the parents into the study, which then outlives their own files."""
        for content, files in self.files.items():
            for name, data in files.items():
                write_bytes(study.parent_folder(content) / name, data)


def family_of(
    space: Space, options: SearchOptions, stored: StudySettings | None, models: UserModels
) -> Family:
    """A study that is continued keeps the parents that it began with."""
    parents: dict[str, Parent] = {}
    files: dict[str, dict[str, bytes]] = {}
    for name in dict.fromkeys(options.parents or []):
        parent, own_files = _read_parent(name, models)
        if parent.content in files:
            continue
        parents[_label(name, parents)] = parent
        if parent.content:
            files[parent.content] = own_files
    alone = options.only_descendants
    if stored:
        kept = {label: each for label, each in stored.space.parents.items() if each.baseline}
        known = {each.content or each.baseline for each in kept.values()}
        if not {each.content or each.baseline for each in parents.values()} <= known:
            raise NasxError(
                f"The study '{options.study}' did not begin with these --from models, or their "
                "files have changed. Name a new study."
            )
        parents = kept
        alone = alone or stored.space.only_descendants
    if alone and not parents:
        raise NasxError("--only-descendants needs a model to descend from. Give it with --from.")
    return Family(space.with_parents(parents, alone=alone) if parents else space, files)


def missing_weights(space: Space, progress: Progress) -> list[str]:
    """Fetch the space's COCO weights, and name the parents whose weights cannot be downloaded."""
    missing = []
    for label, parent in space.parents.items():
        try:
            if parent.spec.coco_weights:
                coco_file(parent.spec.coco_weights, progress)
        except NoWeights as error:
            progress.note(f"{error} The search goes on without {label}.")
            missing.append(label)
    return missing


def weights_to_start_from(trial: Trial, study: Study, space: Space) -> TrainedModel | None:
    """The trained detector that a trial's training starts from, held in memory for its worker."""
    model = None
    parent = space.parent(trial.params)
    if trial.parent is not None:
        model = study.trial_folder(trial.parent).weights()
        if not model:
            raise NasxError(f"The weights of trial {trial.parent}, which it starts from, are gone.")
    if not model and parent and parent.content:
        model = TrainedModel.read(study.parent_folder(parent.content))
    if model:
        return ImportedModel.holding(model, seen_by(model))
    preset = study.trial_folder(trial.trial).candidate().coco_weights
    return coco_model(preset) if preset else None


def _read_parent(name: str, models: UserModels) -> tuple[Parent, dict[str, bytes]]:
    model, classes = models.named(name).as_network("search from"), models.dataset.classes
    if model.name in COCO_FILES:
        return Parent(spec=model.need_candidate(), baseline=name), {}
    model.check_finished()
    trained = model.trained
    if not trained:
        raise NasxError(
            f"--from needs trained weights, and {name} has none. To compare with it after a short "
            "training, give it as a --baseline."
        )
    weights, seen = trained.weights_bytes(), models.seen_by(model)
    knows_data = not ClassPairs.shared(classes, trained.classes).missing(classes)
    spec = _spec_of_descendants(trained, classes)
    facts = trained.facts | {"weights_from": provenance_as_json(trained.provenance), "init": None}
    files = {LAST: weights, SEEN: seen.as_file()}
    parent = Parent(spec=spec, baseline=name, content=digest(weights), knows_data=knows_data)
    return parent, files | model_files(spec, trained.classes, **facts)


def _spec_of_descendants(trained: TrainedModel, classes: list[str]) -> Candidate:
    spec = as_child(trained.candidate, trained, classes)
    if "class_width" in spec.head.part.uses and can_be_cut(spec):
        # Left open, the class towers would change their width with the classes and the scales.
        width = spec.class_tower_width(spec.channels[-len(spec.neck_strides)], len(trained.classes))
        spec = spec.changed({"head.class_width": width})
    recipe = FINETUNE.changed({"nms_iou": spec.recipe.nms_iou})
    return spec.model_copy(update={"recipe": recipe})


def _label(name: str, taken: dict[str, Parent]) -> str:
    """A file's name without its folders, since reports are passed on."""
    label = Path(name).name
    if label in taken or label == NO_PARENT or (label in COCO_FILES and label != name):
        return f"{label} ({len(taken) + 1})"
    return label
