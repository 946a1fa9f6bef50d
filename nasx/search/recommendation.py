"""Which model to ship, and how it compares with the baselines."""

import math
import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from nasx.common.progress import count
from nasx.data.summary import SMALLEST_PX
from nasx.metrics.misreads import LEAST_SCORE
from nasx.metrics.pareto import knee
from nasx.spec.recipe import Recipe
from nasx.study.folder import Study
from nasx.study.noise import Noise
from nasx.study.results import Results
from nasx.study.trial import Baseline, Trial
from nasx.study.view import COSTS, METRICS
from nasx.study.words import milliseconds, model_name

_FEW_STEPS, _FEW_IMAGES = 300, 50  # Below either, a model from scratch often learns nothing.


@dataclass(frozen=True)
class Recommendation:
    """The model to ship, and why."""

    trial: Trial
    reason: str


def commands_for(study: str, trial: Trial) -> list[str]:
    """Those that train it in full, if it needs that, and export it."""
    name = shlex.quote(f"{study}:{trial.trial}")
    if trial.given:
        return []
    if trial.ready:
        return [f"nasx export {name} -o model.onnx"]
    folder = shlex.quote(f"models/{study}-{trial.trial}")
    return [f"nasx train {name} --out {folder}", f"nasx export {folder} -o model.onnx"]


class Adviser:
    """Draws the conclusions from one device's results."""

    def __init__(self, results: Results, noise: Noise | None = None) -> None:
        """Advisers for several budgets can share one `noise`, which reads files."""
        self.results, self.metric = results, METRICS[results.settings.metric]
        self.noise = noise or Noise(Study(results.study), results)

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
                reason = (
                    f"It is the {self._cheapest} that is not clearly worse than {self.title(yours)}"
                )
                advice = Recommendation(equals[0], reason)
            else:
                advice = Recommendation(
                    yours, f"Every {self._cheaper} model has a clearly lower {self.metric}"
                )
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

    def nothing_learnt(self) -> str | None:
        """A finding with its likely cause, if trials within the budget ran and none learnt."""
        results = self.results
        trials = [
            t for t in results.trials if t.complete and not t.given and results.within_limit(t)
        ]
        if not trials or any(map(self.has_learnt, trials)):
            return None
        best = max(map(results.score, trials))
        which = (
            f"No trial within {results.max_latency_ms:.4g} ms"
            if results.max_latency_ms
            else "No trial"
        )
        cause = self._likely_cause(trials)
        return f"{which} has learnt anything: the best {self.metric} is {best:.3f}. {cause}"

    def verdicts(self) -> list[str]:
        """A few sentences for each baseline."""
        return [self._verdict(baseline) for baseline in self.results.baselines]

    @property
    def _cheaper(self) -> str:
        return COSTS[self.results.x].less

    @property
    def _cheapest(self) -> str:
        return COSTS[self.results.x].least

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
            return Recommendation(
                trial, f"No other model is more accurate, or {self._cheaper} and of use"
            )
        loss = results.score(trial) - results.score(alike[-2])
        return Recommendation(
            trial,
            f"It is the most accurate. Every {self._cheaper} model loses at least {loss:.3f} "
            f"{self.metric}",
        )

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
            return Recommendation(
                enough[0], f"It is the {self._cheapest} with {self.metric} {least:g}"
            )
        return Recommendation(self.choices[-1], "It is the most accurate")

    def _best_given(self) -> Trial | None:
        results = self.results
        given = [
            t
            for t in results.baselines
            if t.given and self.has_learnt(t) and results.within_limit(t)
        ]
        return max(given, key=results.score, default=None)

    def _as_good(self, trial: Trial, other: Trial) -> bool:
        return self.results.score(trial) >= self.results.score(other) or self.noise.tied(
            trial, other
        )

    def _likely_cause(self, trials: list[Trial]) -> str:
        settings = self.results.settings
        longest_side = max(trial.long_side for trial in trials)
        box_px = (settings.usual_box or 1) * longest_side
        if box_px < 2 * SMALLEST_PX:
            return (
                f"The likely cause is small objects: the usual one is {box_px:.0f} px across in "
                "the largest input tried. Search again with a larger --image-size."
            )
        images = settings.images.get("train", _FEW_IMAGES)
        epochs = max(trial.epochs or settings.epochs or 0 for trial in trials)
        if epochs * Recipe().steps_per_epoch(images) < _FEW_STEPS:
            return (
                f"The likely cause is too short a training, of {count(epochs, 'epoch')}. Search "
                "again with more --epochs."
            )
        if images < _FEW_IMAGES:
            return f"The likely cause is too little data: {count(images, 'training image')}."
        return "The likely cause is labels that miss their objects. Look at them with `nasx data`."

    def _verdict(self, baseline: Trial) -> str:
        start = (
            f"{self.title(baseline)} has {self.metric} {self.results.score(baseline):.3f} at "
            f"{milliseconds(baseline.latency_ms)} ms."
        )
        if self.has_learnt(baseline):
            return " ".join([start, self._comparison(baseline), *cautions_on(baseline)])
        cause = (
            "Check that it is for this data, and that it takes RGB in 0..1, letterboxed."
            if baseline.given
            else "It learnt nothing in the search's short training."
        )
        return f"{start} That is about 0, so nothing is compared with it. {cause}"

    def _comparison(self, baseline: Trial) -> str:
        results, ms, score = self.results, baseline.latency_ms or 0, self.results.score(baseline)
        whole = results.unlimited().against("latency")
        # A preset had the short schedule, so it is held against the search and not the finalists.
        rivals = whole.front + whole.finalists if baseline.given else whole.front
        if not rivals:
            return "The search has nothing to compare yet."
        as_fast = [trial for trial in rivals if (trial.latency_ms or 0) <= ms]
        best = max(as_fast, key=results.score, default=None)
        if best and results.score(best) > score:
            as_good = [trial for trial in rivals if results.score(trial) >= score]
            fastest = min(as_good, key=lambda trial: trial.latency_ms or 0)
            noise = ", which is within noise" if self.noise.tied(best, baseline) else ""
            return (
                f"At no more latency, trial {best.trial} gains {results.score(best) - score:.3f}"
                f"{noise}; trial {fastest.trial} matches it at "
                f"{ms / (fastest.latency_ms or 1):.1f} times the speed."
            )
        if not results.within_limit(baseline):
            return "It is too slow for the goal, and nothing faster is more accurate."
        end = "keep yours" if baseline.given else "the search has gained nothing over it"
        found = "Nothing found is as fast"
        if best:
            found = f"The best found at no more latency has {results.score(best):.3f}"
            if baseline.given and not best.ready:
                found += " after only a short training"
        return f"{found}, so at that latency {end}."


def cautions_on(baseline: Trial, subject: str = "It") -> list[str]:
    """What makes a baseline's score too low or too high."""
    origin, cautions = baseline.origin, []
    assert isinstance(origin, Baseline)
    if origin.missing_classes:
        cautions.append(
            f"{subject} lacks these classes, which count as 0: {', '.join(origin.missing_classes)}."
        )
    if origin.may_have_seen_val:
        cautions.append(
            f"{subject} may have trained on the validation images, since nasx drew them. That "
            "would flatter it, and every model that descends from it."
        )
    return cautions
