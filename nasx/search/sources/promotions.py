"""Finalists: the best of the front, trained anew on a full schedule."""

import math
from dataclasses import dataclass

from nasx.common.errors import NasxError
from nasx.metrics.pareto import spread_over
from nasx.search.sources.base import NewTrial, Opening
from nasx.spec.trained import SPEC
from nasx.study.folder import Study
from nasx.study.trial import Promoted, Stage, Trial
from nasx.study.view import StudyView

_LONGER = 3  # A finalist's schedule is at least so many times the search's.


@dataclass(frozen=True)
class PromotionSource:
    """Offers the front's most accurate trial, and those that spread the rest best along it."""

    study: Study

    def next_request(self, view: StudyView, opening: Opening) -> NewTrial | None:
        wanted = view.settings.method.finalists
        if not view.front or len(_current_finalists(view)) >= wanted:
            return None
        done = {(trial.origin, trial.epochs) for trial in view.promoted}
        points = [(math.log(view.cost(trial) or 1), view.score(trial)) for trial in view.front]
        reference = points[-1][0] + 0.5, 0.0
        for place in sorted(spread_over(points, wanted, reference)):
            request = self._promotion(view.front[place], view)
            if request and (request.trial.origin, request.trial.epochs) not in done:
                return request
        return None

    def _promotion(self, parent: Trial, view: StudyView) -> NewTrial | None:
        """None if the parent's spec is damaged."""
        try:
            candidate = self.study.trial_folder(parent.trial).candidate()
        except NasxError:
            return None
        recipe = candidate.recipe
        usual = recipe.full_epochs(view.settings.images["train"])
        epochs = view.settings.method.finalist_epochs or max(usual, _LONGER * (recipe.epochs or 0))
        same = {"params", "input_size", "graph", "size_bytes", "parameters", "macs"}
        finalist = Trial(
            origin=Promoted(parent=parent.trial),
            stage=Stage.FULL,
            epochs=epochs,
            **parent.model_dump(include=same),
        )
        in_full = candidate.for_full_training().changed({"recipe.epochs": epochs})
        return NewTrial(finalist, {SPEC: in_full.as_file()})


def _current_finalists(view: StudyView) -> list[Trial]:
    """Those chosen since the last sampled trial. Timing noise alone must not buy more of them."""
    newest = max((trial.trial for trial in view.sampled if trial.trained), default=0)
    epochs = view.settings.method.finalist_epochs
    return [t for t in view.promoted if t.trial > newest and epochs in (None, t.epochs)]
