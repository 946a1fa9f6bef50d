"""Which model to ship, whether it meets the goal, and what counts as a large loss."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from nasx.metrics.misreads import LEAST_SCORE
from nasx.metrics.pareto import knee
from nasx.search.goal import Goal
from nasx.study.folder import Study
from nasx.study.noise import Noise
from nasx.study.results import Results
from nasx.study.trial import Baseline, Trial
from nasx.study.view import COSTS, METRICS
from nasx.study.words import model_name

_LARGE_LOSS = 0.15  # of the score of the user's model


@dataclass(frozen=True)
class Recommendation:
    """The model to ship, and why."""

    trial: Trial
    reason: str


class Adviser:
    """Draws the conclusions from one device's results."""

    def __init__(self, results: Results, noise: Noise | None = None) -> None:
        """Advisers for several budgets can share one `noise`, which reads files."""
        self.results, self.metric = results, METRICS[results.settings.metric]
        self.goal = Goal.of(results)
        self.noise = noise or Noise(Study(results.study), results)
        self._cheaper, self._cheapest = COSTS[results.x].less, COSTS[results.x].least

    def name(self, trial: Trial) -> str:
        return model_name(trial, self.results.settings)

    def title(self, trial: Trial) -> str:
        """What to call a trial in a sentence."""
        name = self.name(trial)
        if not isinstance(trial.origin, Baseline):
            return f"trial {trial.trial} ({name})"
        namesakes = [t for t in self.results.trials if Path(t.name or "").name == name]
        return name if len(namesakes) == 1 else f"{name} (trial {trial.trial})"

    @cached_property
    def yours(self) -> Trial | None:
        """The model that the user ships at present, if it detects anything."""
        given = [self.results.yours, *self.results.baselines]
        return next((t for t in given if t and t.given and self.has_learnt(t)), None)

    def has_learnt(self, trial: Trial) -> bool:
        return self.results.score(trial) >= LEAST_SCORE

    @cached_property
    def choices(self) -> list[Trial]:
        """The front within the limit, as far as it detects anything."""
        return list(filter(self.has_learnt, self.results.choices))

    @property
    def goal_met(self) -> bool | None:
        """None without a goal."""
        results, advice = self.results, self.recommendation
        if results.is_own_device and results.awaits_baseline:
            return False
        if not (results.max_latency_ms or self.goal.least_score):
            return None
        return advice is not None and self.goal.accepts(results.score(advice.trial))

    @cached_property
    def recommendation(self) -> Recommendation | None:
        """It is never clearly worse than a model of the user's own that is within the budget."""
        advice = self._from_front() if self.choices else None
        yours = self._best_given()
        # Whoever names the least AP that will do has accepted a loss down to it.
        accepts_loss = bool(self.results.settings.min_ap)
        if yours and not accepts_loss and not (advice and self._as_good(advice.trial, yours)):
            equals = [trial for trial in self.choices if self._as_good(trial, yours)]
            if equals and equals[0] is not yours:
                reason = f"It is the {self._cheapest} that is not clearly worse than"
                advice = Recommendation(equals[0], f"{reason} {self.title(yours)}")
            else:
                reason = f"Every {self._cheaper} model has a clearly lower {self.metric}"
                advice = Recommendation(yours, reason)
        if not advice:
            return None
        reason = f"{advice.reason}."
        twin = self.noise.twin(advice.trial, self.choices)
        if twin:
            reason += f" The validation images cannot tell it from {self.title(twin)}, which is "
            reason += f"{self._cheaper}."
        return Recommendation(advice.trial, reason)

    @cached_property
    def fastest(self) -> Trial | None:
        """Of the models that have learnt anything, whatever the limit."""
        return next(filter(self.has_learnt, self.results.against("latency").front), None)

    def is_large_loss(self, trial: Trial) -> bool:
        """Whether it is far, and beyond doubt, below the user's model."""
        yours, score = self.yours, self.results.score
        if not yours or self.noise.tied(trial, yours):
            return False
        return score(trial) < (1 - _LARGE_LOSS) * score(yours)

    def _from_front(self) -> Recommendation:
        """Its reason names no limit, so that it holds for every budget with the same choices."""
        results, choices = self.results, self.choices
        trial = self.goal.answer(results, choices)
        if trial and results.max_latency_ms:
            return Recommendation(trial, "It is the most accurate of those tried within the budget")
        if trial and self.goal.accepts(results.score(trial)):
            least = f"{self.metric} {self.goal.least_score:g}"
            return Recommendation(trial, f"It is the {self._cheapest} with {least}")
        if trial:
            return Recommendation(trial, "It is the most accurate")
        trial = choices[knee([(math.log(results.cost(t) or 1), results.score(t)) for t in choices])]
        if trial is not choices[-1]:
            gain = results.score(choices[-1]) - results.score(trial)
            price = (results.cost(choices[-1]) or 1) / (results.cost(trial) or 1)
            return Recommendation(
                trial,
                f"It is the best bargain. The most accurate model gains {gain:.3f} {self.metric}, "
                f"for {price:.1f} times the {COSTS[results.x].name}",
            )
        if len(choices) == 1:
            reason = f"It is the most accurate, and no {self._cheaper} model detects anything"
            return Recommendation(trial, reason)
        loss = results.score(trial) - results.score(choices[-2])
        reason = f"The next {self._cheaper} model loses {loss:.3f} {self.metric}"
        return Recommendation(trial, f"It is the most accurate. {reason}")

    def _best_given(self) -> Trial | None:
        results = self.results
        given = [trial for trial in results.baselines if trial.given and self.has_learnt(trial)]
        return max(filter(results.within_limit, given), key=results.score, default=None)

    def _as_good(self, trial: Trial, other: Trial) -> bool:
        score = self.results.score
        return score(trial) >= score(other) or self.noise.tied(trial, other)
