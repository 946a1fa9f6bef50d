"""How far the validation images can be trusted to tell trials apart."""

import numpy as np
from numpy.typing import NDArray

from nasx.metrics.ranking import centred, middle
from nasx.study.folder import Study
from nasx.study.results import Results
from nasx.study.trial import Trial


class Noise:
    """Intervals and ties, from each trial's scores on the same resamples of those images."""

    def __init__(self, results: Results) -> None:
        self._results = results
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

    def ties(self, front: list[Trial]) -> dict[int, Trial]:
        """For each of a front's trials that has one, the cheapest that it cannot be told from."""
        found = {}
        for place, trial in enumerate(front):
            twin = next((cheaper for cheaper in front[:place] if self.tied(cheaper, trial)), None)
            if twin:
                found[trial.trial] = twin
        return found

    def _resampled(self, trial: Trial) -> NDArray[np.float64] | None:
        if trial.trial not in self._resamples:
            self._resamples[trial.trial] = None
            details = Study(self._results.study).trial_folder(trial.trial).details()
            if details and details.resamples:
                scores = np.array(details.resamples)
                self._resamples[trial.trial] = centred(scores, self._results.score(trial))
        return self._resamples[trial.trial]
