"""Choosing among short trials that the validation images cannot tell apart."""

from collections.abc import Callable

from nasx.spec.descent import PARENT, has_lower_rate, is_cut
from nasx.study.noise import Noise
from nasx.study.trial import Trial


def best_bet(trials: list[Trial], promise: Callable[[Trial], float], noise: Noise) -> Trial | None:
    """The trial to build on: the most promising, or its equal that keeps the most of its parent.

    A short training understates the lower learning rate, which learns slowly but forgets less. And
    of many cuts, one will lead by luck. So the higher rate and a cut must each win clearly.
    """
    best = max(trials, key=promise, default=None)
    if best is None:
        return None
    relatives = [trial for trial in trials if trial.params.get(PARENT) == best.params.get(PARENT)]

    def preference(trial: Trial) -> tuple[bool, bool, float]:
        return has_lower_rate(trial.params), not is_cut(trial.params), promise(trial)

    # Judging a tie reads a file, so it stops at the first trial that will do.
    ranked = sorted(relatives, key=preference, reverse=True)
    return next(trial for trial in ranked if trial is best or noise.tied(trial, best))
