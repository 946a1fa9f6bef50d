"""How far the validation images can be trusted to tell trials apart."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from nasx.metrics.ranking import centred, middle
from nasx.study.folder import Study
from nasx.study.trial import Trial
from nasx.study.view import StudyView

_ABOUT_AS_FAST = 1.25  # times its latency: one step of the input size
_OUT_OF_REACH = 0.05  # A trial that far behind wins next to no resample.


class Noise:
    """Intervals and ties, from each trial's scores on the same resamples of those images."""

    def __init__(self, study: Study, view: StudyView) -> None:
        self._view = view
        self._details = cache(lambda number: study.trial_folder(number).details())
        self._resamples: dict[int, NDArray[np.float64] | None] = {}

    def interval(self, trial: Trial) -> list[float] | None:
        """The middle 95% of its score. None if the trial has no resamples."""
        scores = self._resampled(trial)
        if scores is None:
            return None
        return list(np.clip(middle(scores), 0, 1).round(4).tolist())

    def difference(self, one: Trial, other: Trial) -> tuple[float, float] | None:
        """The middle 95% of the first's lead over the other. None if one has no resamples."""
        first, second = self._resampled(one), self._resampled(other)
        if first is None or second is None:
            return None
        return middle(first - second)

    def tied(self, one: Trial, other: Trial) -> bool:
        """Whether another draw of validation images could well reverse their order."""
        interval = self.difference(one, other)
        return interval is not None and interval[0] <= 0 <= interval[1]

    def twin(self, trial: Trial, front: list[Trial]) -> Trial | None:
        """The cheapest before it on the front that it cannot be told from, if it is on that."""
        numbers = [each.trial for each in front]
        cheaper = front[: numbers.index(trial.trial)] if trial.trial in numbers else []
        return next((each for each in cheaper if self.tied(each, trial)), None)

    def ties(self, front: list[Trial]) -> dict[int, Trial]:
        """The twin of each of a front's trials that has one."""
        return {trial.trial: twin for trial in front if (twin := self.twin(trial, front))}

    def luck(self, trial: Trial) -> float:
        """How much of its score is from being the best of many on these images.

        It is the bootstrap's optimism (Efron, 1983): what the best trial of a resample scores
        there, above its own score. The trials are those that it was chosen over.
        """
        view, score = self._view, self._view.score(trial)
        most_ms = _ABOUT_AS_FAST * (trial.latency_ms or 0)
        rivals = [
            resamples
            for other in view.trials
            if other.complete and not other.given and (other.latency_ms or 0) <= most_ms
            if score - _OUT_OF_REACH <= view.score(other) <= score
            if (resamples := self._resampled(other)) is not None
        ]
        if len(rivals) < 2:
            return 0.0
        scores = np.array(rivals)
        surplus = scores - scores.mean(1, keepdims=True)
        return float(np.take_along_axis(surplus, scores.argmax(0)[None], 0).mean())

    def without_near_copies(self, trial: Trial) -> float | None:
        """Its score on the other images. None unless the near copies are more than a few."""
        details = self._details(trial.trial)
        return details.without_near_copies if details else None

    def _resampled(self, trial: Trial) -> NDArray[np.float64] | None:
        if trial.trial not in self._resamples:
            self._resamples[trial.trial] = None
            details = self._details(trial.trial)
            if details and details.resamples:
                scores = np.array(details.resamples)
                self._resamples[trial.trial] = centred(scores, self._view.score(trial))
        return self._resamples[trial.trial]
