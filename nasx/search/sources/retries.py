"""Taking up the trials that an earlier run left paused or failed."""

from nasx.search.sources.base import FreeSlot, Retry
from nasx.study.trial import Status, Trial
from nasx.study.view import StudyView


class RetrySource:
    """Offers each of `trials` once, if it deserves another try."""

    def __init__(self, trials: list[Trial], most_trials: int | None = None) -> None:
        """`most_trials` is the budget, which a trial that does not count yet must fit into."""
        self._waiting = [trial.trial for trial in trials if _deserves_retry(trial)]
        self._most_trials = most_trials

    def __call__(self, view: StudyView, slot: FreeSlot) -> Retry | None:
        is_full = self._most_trials is not None and view.counted >= self._most_trials
        over_budget = {t.trial for t in view.sampled if t.awaits_weights} if is_full else set()
        number = next((number for number in self._waiting if number not in over_budget), None)
        if number is None:
            return None
        self._waiting.remove(number)
        return Retry(number)


def _deserves_retry(trial: Trial) -> bool:
    """A sampled trial that failed gives way to another. A baseline or a finalist has no other."""
    was_asked_for = trial.status is Status.FAILED and not trial.sampled
    return trial.resumable or was_asked_for
