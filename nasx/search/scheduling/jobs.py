"""A job as the request for a trial. Each ends as a finished model."""

from dataclasses import dataclass

from nasx.artifacts.trained import SPEC
from nasx.search.costs.estimates import CostEstimates
from nasx.search.sampling.pool import Pool
from nasx.search.sources.base import NewTrial
from nasx.spec.axis import Params
from nasx.spec.recipe import BRANCH_FINISH
from nasx.study.settings import StudySettings
from nasx.study.trial import Promoted, Sampled, Stage, Trial


@dataclass(frozen=True)
class Jobs:
    """Turns a chosen job into a new trial, with its spec file."""

    settings: StudySettings
    pool: Pool
    costs: CostEstimates

    def new(
        self, row: int, stage: Stage, epochs: int, parent: Trial | None, point: Params | None = None
    ) -> NewTrial:
        """A row's candidate, or an equal `point`'s, from its own start or a parent's weights."""
        candidate, params = self.pool.candidates[row], point or self.pool.params[row]
        if parent:
            candidate = candidate.for_full_training()
            if row in self.pool.ladder(self.pool.row_of(parent)):
                # Several points can round to one network, which should keep its name.
                size = {name: params[name] for name in params.keys() & {"image_size"}}
                params = self.settings.space.completed(parent.params | size)
        if parent and candidate.recipe.finish:
            candidate = candidate.changed({"recipe.finish": BRANCH_FINISH})
        candidate = candidate.changed({"recipe.epochs": epochs or 1})
        first_model = self.settings.space.parent(params)
        trial = Trial(
            origin=Sampled(parent=parent.trial if parent else None),
            stage=stage,
            params=self.settings.space.essentials(params),
            input_size=str(candidate.image_size),
            epochs=epochs,
            epochs_before=parent.epochs_in_all if parent else 0,
            from_finished=bool(first_model and first_model.knows_data),
            predicted_ms=self.costs.predicted_ms(row),
        )
        return NewTrial(trial, {SPEC: candidate.as_file()})

    def carried_on(self, parent: Trial, epochs: int, seconds: float) -> NewTrial:
        """So many more epochs from the parent's finished weights, or as many as fit the seconds."""
        candidate = self.pool.candidates[self.pool.row_of(parent)]
        candidate = candidate.for_full_training().changed({"recipe.epochs": epochs})
        trial = Trial(
            origin=Promoted(parent=parent.trial),
            stage=Stage.FULL,
            epochs=epochs,
            epochs_before=parent.epochs_in_all,
            input_size=str(candidate.image_size),
            **parent.model_dump(include={"params", "from_finished"}),
        )
        return NewTrial(trial, {SPEC: candidate.as_file()}, seconds)
