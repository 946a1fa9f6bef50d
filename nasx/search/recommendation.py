"""Which model to ship, what counts as a large loss, and when a search has settled."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from nasx.metrics.misreads import LEAST_SCORE
from nasx.metrics.pareto import hypervolume_curve, knee
from nasx.study.folder import Study
from nasx.study.noise import Noise
from nasx.study.results import Results
from nasx.study.trial import Baseline, Trial
from nasx.study.view import COSTS, METRICS
from nasx.study.words import model_name

_LARGE_LOSS = 0.15  # of the score of the user's model
_SETTLED = 0.98  # of the front's hypervolume, reached before the last third of the search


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
        """The front to choose from, of the search, its finalists and the baselines together."""
        results = self.results
        # A baseline comes first, so that it wins a draw.
        trials = [*results.baselines, *results.finalists, *results.front]
        return results.front_of(list(filter(self.has_learnt, trials)))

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

    def cheapest_equal(self, best: Trial) -> Trial:
        """The cheapest of the choices that cannot be told from this one, and are as ready."""
        results = self.results
        least = min(results.settings.min_ap or 0, results.score(best))
        fit = [t for t in self.choices if results.score(t) >= least and (t.ready or not best.ready)]
        return next(trial for trial in fit if self._as_good(trial, best))

    @cached_property
    def fastest(self) -> Trial | None:
        """Of the models that have learnt anything, whatever the limit."""
        choices = Adviser(self.results.unlimited().against("latency"), self.noise).choices
        return choices[0] if choices else None

    def is_large_loss(self, trial: Trial) -> bool:
        """Whether it is far, and beyond doubt, below the user's model."""
        yours, score = self.yours, self.results.score
        if not yours or self.noise.tied(trial, yours):
            return False
        return score(trial) < (1 - _LARGE_LOSS) * score(yours)

    def _from_front(self) -> Recommendation:
        results, choices = self.results, self.choices
        if results.max_latency_ms:
            return self._within_limit()
        if results.settings.min_ap:
            return self._with_least_score(results.settings.min_ap)
        # A knee means something only among models that were trained alike.
        in_full = [trial for trial in choices if trial.ready]
        alike = in_full if results.finalists and in_full else choices
        trial = alike[knee([(math.log(results.cost(t) or 1), results.score(t)) for t in alike])]
        if trial is not alike[-1]:
            gain = results.score(alike[-1]) - results.score(trial)
            price = (results.cost(alike[-1]) or 1) / (results.cost(trial) or 1)
            return Recommendation(
                trial,
                f"It is the best bargain. The most accurate model gains {gain:.3f} {self.metric}, "
                f"for {price:.1f} times the {COSTS[results.x].name}",
            )
        if len(alike) == 1 and len(choices) > 1:
            return Recommendation(trial, "Of the best models, it alone had a long training")
        if len(alike) == 1:
            reason = f"It is the most accurate, and no {self._cheaper} model detects anything"
            return Recommendation(trial, reason)
        loss = results.score(trial) - results.score(alike[-2])
        reason = f"The next {self._cheaper} model loses {loss:.3f} {self.metric}"
        return Recommendation(trial, f"It is the most accurate. {reason}")

    def _within_limit(self) -> Recommendation:
        """Its reason names no figure, so that it holds for every budget with the same choices."""
        best, limit = self.choices[-1], "within the budget"
        pick = self.cheapest_equal(best)
        if pick is best:
            return Recommendation(best, f"No model {limit} has a better {self.metric}")
        return Recommendation(
            pick,
            f"It is the {self._cheapest} that the validation images cannot tell from "
            f"{self.title(best)}, which has the best {self.metric} {limit}",
        )

    def _with_least_score(self, least: float) -> Recommendation:
        enough = [trial for trial in self.choices if self.results.score(trial) >= least]
        if enough:
            reason = f"It is the {self._cheapest} with {self.metric} {least:g}"
            return Recommendation(enough[0], reason)
        return Recommendation(self.choices[-1], "It is the most accurate")

    def _best_given(self) -> Trial | None:
        results = self.results
        given = [trial for trial in results.baselines if trial.given and self.has_learnt(trial)]
        return max(filter(results.within_limit, given), key=results.score, default=None)

    def _as_good(self, trial: Trial, other: Trial) -> bool:
        score = self.results.score
        return score(trial) >= score(other) or self.noise.tied(trial, other)


def search_progress(results: Results, fewest_trials: int) -> tuple[float, bool]:
    """The minutes of searching, and whether the front had stopped growing by the last third."""
    clock_s, steps = 0.0, []
    for trial in results.trials:
        clock_s += trial.seconds or 0
        cost = results.cost(trial)
        if trial.sampled and trial.complete and cost:
            steps.append((trial.ended_s or clock_s, math.log(cost), results.score(trial)))
    minutes = max([clock_s, *(trial.ended_s or 0 for trial in results.trials)]) / 60
    # Descendants that were only scored say nothing of what more trainings would find.
    if min(len(steps), len(results.searched)) < fewest_trials:
        return minutes, False
    steps.sort()
    reference = max(step[1] for step in steps) + math.log(2), 0.0
    areas = hypervolume_curve([step[1:] for step in steps], reference)
    early = [
        area for step, area in zip(steps, areas, strict=True) if step[0] <= steps[-1][0] * 2 / 3
    ]
    return minutes, max(early, default=0) > _SETTLED * areas[-1]
