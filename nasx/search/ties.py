"""Choosing among short trials that the validation images cannot tell apart."""

from collections.abc import Callable

from nasx.spec.descent import NO_PARENT, PARENT, has_lower_rate, is_cut
from nasx.study.noise import Noise
from nasx.study.trial import Trial
from nasx.study.view import StudyView

_SIZE_STEP_PX = 32


def best_bet(
    trials: list[Trial], promise: Callable[[Trial], float], view: StudyView, noise: Noise
) -> Trial | None:
    """The trial to build on: the most promising, or its equal that should gain more from training.

    A short training understates the lower learning rate, which learns slowly but forgets less. It
    also understates a cut that pays for a larger input, since a cut heals and missing pixels do
    not. Any other cut must win clearly, because one of many will lead by luck.
    """
    best = max(trials, key=promise, default=None)
    if best is None or best.params.get(PARENT, NO_PARENT) == NO_PARENT:
        return best
    relatives = [trial for trial in trials if trial.params.get(PARENT) == best.params[PARENT]]

    def preference(trial: Trial) -> tuple[bool, float, bool, float]:
        params = trial.params
        return has_lower_rate(params), _useful_side(trial, view), not is_cut(params), promise(trial)

    # Judging a tie reads a file, so it stops at the first trial that will do.
    ranked = sorted(relatives, key=preference, reverse=True)
    return next(trial for trial in ranked if trial is best or noise.tied(trial, best))


def _useful_side(trial: Trial, view: StudyView) -> float:
    """The longer side of its input, as far as the dataset's small objects need it."""
    side = trial.long_side
    if not view.likely_within_limit(trial):
        # Its long training would be at a smaller input.
        side -= _SIZE_STEP_PX
    return min(side, view.settings.ample_side)
