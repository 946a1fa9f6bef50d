"""The answer to the user's question, in a few sentences."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from nasx.common.progress import count
from nasx.search.recommendation import Adviser, cautions_on, commands_for
from nasx.study.results import Results
from nasx.study.settings import StudySettings
from nasx.study.trial import Baseline, Stage, Trial
from nasx.study.view import COSTS, METRICS, goal_latency_ms
from nasx.study.words import milliseconds

_LARGE_LOSS = 0.15  # of the score of the user's model


def describe_goal(settings: StudySettings) -> str | None:
    """What the user asked for, as a phrase."""
    parts = []
    if settings.speedup:
        parts.append(
            f"{settings.speedup:g} times the speed of {Path(settings.method.baselines[0]).name}"
        )
    if settings.max_latency_ms:
        parts.append(f"at most {settings.max_latency_ms:.4g} ms")
    if settings.min_ap:
        parts.append(f"{METRICS[settings.metric]} {settings.min_ap:g} or more")
    return " and ".join(parts) or None


def describe_training(trial: Trial) -> str:
    """How far a trial was trained, as a sentence."""
    if trial.stage is Stage.INHERITED:
        return "Its weights are inherited, with no further training."
    epochs = count(trial.epochs_shown, "epoch")
    if trial.stage is Stage.FULL:
        return f"It went on to a long training, of {epochs}."
    if trial.from_finished:
        return f"It descends from a finished model, and trained for {epochs} more."
    return f"It had only a short training, of {epochs}, so a full one should give more."


def describe_missing_weights(settings: StudySettings) -> str | None:
    """What the search lost by the COCO weights that could not be had."""
    missing = settings.missing_weights
    if not missing:
        return None
    text = f"The COCO weights of {', '.join(missing)} could not be had, so they were not searched."
    if any(
        each.spec.coco_weights
        for name, each in settings.space.parents.items()
        if name not in missing
    ):
        return text
    if not settings.space.only_descendants:
        text += " In short searches, models without them have reached about half of their AP."
    return text


@dataclass(frozen=True)
class Verdict:
    """What to do under one budget. The terminal and the page both show exactly this."""

    headline: str
    trial: int | None
    lines: list[str]
    warning: str | None = None
    commands: list[str] = field(default_factory=list)


def verdict(adviser: Adviser) -> Verdict:
    """The recommendation, with what it gains and loses against the user's model."""
    advice, results, yours = adviser.recommendation, adviser.results, adviser.yours
    if not advice:
        return Verdict("Nothing to recommend", None, [_why_nothing(adviser)])
    trial = advice.trial
    if trial.given:
        lines = [f"It has {_figures(trial, adviser)}.", advice.reason, *cautions_on(trial)]
        lines += _lead_without_near_copies(trial, adviser)
        return Verdict(f"Keep yours: {adviser.title(trial)}", trial.trial, lines)
    lines = [f"It has {_figures(trial, adviser)}.", *_comparison(trial, adviser), advice.reason]
    warning = _warning(trial, adviser)
    start = "Best that meets the goal" if warning else "Recommended"
    if results.score(trial) < (results.settings.min_ap or 0):
        start = "Nearest to the goal"
    if yours:
        lines += cautions_on(yours, adviser.title(yours))
    commands = commands_for(results.study, trial)
    return Verdict(f"{start}: {adviser.title(trial)}", trial.trial, lines, warning, commands)


def verdicts_by_budget(adviser: Adviser) -> list[tuple[float, Verdict]]:
    """Each latency at which the verdict can change, rising, with the verdict from there on."""
    results = adviser.results.unlimited()
    useful = [t for t in results.trials if t.complete and results.cost(t) and adviser.has_learnt(t)]
    # Only these and the baselines can be chosen, which keeps a large study's many steps quick.
    fronts: dict[bool, list[Trial]] = {True: [], False: []}  # by whether they were sampled
    baselines = [trial for trial in results.trials if isinstance(trial.origin, Baseline)]
    steps: dict[float, Verdict] = {}
    for trial in sorted(useful, key=lambda each: each.latency_ms or 0):
        if not isinstance(trial.origin, Baseline):
            # Of equal points a front keeps the first, so they must stand in the study's order.
            in_order = sorted([*fronts[trial.sampled], trial], key=lambda each: each.trial)
            fronts[trial.sampled] = results.front_of(in_order)
        rivals = [*baselines, *fronts[True], *fronts[False]]
        if any(each is trial for each in rivals):
            within = replace(results, trials=rivals, max_latency_ms=trial.latency_ms)
            steps[trial.latency_ms or 0] = verdict(Adviser(within, adviser.noise))
    return list(steps.items())


def answer(adviser: Adviser) -> str | None:
    """Whether the goal is met, and what that gains or loses against the user's model.

    None if there is neither a goal nor a model of the user's, or nothing to say of them yet.
    """
    results, advice = adviser.results, adviser.recommendation
    goal = goal_in_force(results)
    if not (goal or adviser.yours):
        return None
    if advice and results.score(advice.trial) >= (results.settings.min_ap or 0):
        trial = advice.trial
        start = f"The goal ({goal}) is met by" if goal else "The best choice is"
    else:
        nearest = advice.trial if advice else _fastest(adviser)
        if not (goal and nearest):
            return None
        trial, start = nearest, f"No model meets the goal ({goal}). The nearest is"
    sentences = [f"{start} {adviser.title(trial)}, with {_figures(trial, adviser)}."]
    if trial.given:
        sentences += _lead_without_near_copies(trial, adviser)
    else:
        sentences += filter(None, [*_comparison(trial, adviser), _warning(trial, adviser)])
    return " ".join(sentences)


def _figures(trial: Trial, adviser: Adviser) -> str:
    score = adviser.results.score(trial)
    return f"{adviser.metric} {score:.3f} at {milliseconds(trial.latency_ms)} ms"


def _comparison(trial: Trial, adviser: Adviser) -> list[str]:
    sentences = [_against(trial, adviser.yours, adviser)] if adviser.yours else []
    training = describe_training(trial)
    if adviser.yours and not trial.ready:
        training += " Yours is a finished model."
    sentences.append(training)
    if trial.int8_score is not None:
        sentences.append(
            f"That score is in FP32. In INT8, as it was timed, it is {trial.int8_score:.3f}; "
            "`export --precision int8` gives up some speed to win that back."
        )
    return sentences


def _lead_without_near_copies(yours: Trial, adviser: Adviser) -> list[str]:
    """Near copies favour a model that has trained on their originals for longer."""
    rivals = [*adviser.results.front, *adviser.results.finalists]
    if not rivals:
        return []
    best = max(rivals, key=adviser.results.score)
    own, theirs = map(adviser.noise.without_near_copies, (yours, best))
    if own is None or theirs is None:
        return []
    return [
        f"Without the near copies of training images it has {own:.3f}, against {theirs:.3f} for "
        f"{adviser.title(best)}."
    ]


def _warning(trial: Trial, adviser: Adviser) -> str | None:
    yours, results = adviser.yours, adviser.results
    if not (yours and is_large_loss(trial, adviser)):
        return None
    share = results.score(trial) / results.score(yours)
    remedy = (
        "Relax the goal, or keep yours" if trial.ready else "Train it in full before you decide"
    )
    return f"This is a large loss: it keeps {share:.0%} of your model's {adviser.metric}. {remedy}."


def is_large_loss(trial: Trial, adviser: Adviser) -> bool:
    """Whether it is far, and beyond doubt, below the user's model."""
    yours, score = adviser.yours, adviser.results.score
    if not yours or adviser.noise.tied(trial, yours):
        return False
    return score(trial) < (1 - _LARGE_LOSS) * score(yours)


def _why_nothing(adviser: Adviser) -> str:
    results, fastest = adviser.results, _fastest(adviser)
    nothing_learnt = adviser.nothing_learnt()
    if nothing_learnt:
        return nothing_learnt
    if fastest and not results.within_limit(fastest):
        return (
            f"No trained model is within the budget. The fastest is {adviser.title(fastest)}, with "
            f"{_figures(fastest, adviser)}."
        )
    if fastest:
        return f"This device reports no {COSTS[results.x].name}."
    reasons = [trial.reason for trial in results.trials if trial.reason]
    last = f" The last to end: {reasons[-1]}" if reasons else ""
    return f"No trial is both trained and timed yet.{last}"


def goal_in_force(results: Results) -> str | None:
    """A reader's own limit takes the place of the search's."""
    settings = results.settings
    if results.max_latency_ms != goal_latency_ms(settings, results.trials):
        own = {"max_latency_ms": results.max_latency_ms, "speedup": None}
        settings = settings.model_copy(update=own)
    return describe_goal(settings)


def _fastest(adviser: Adviser) -> Trial | None:
    choices = Adviser(adviser.results.unlimited().against("latency"), adviser.noise).choices
    return choices[0] if choices else None


def _against(trial: Trial, yours: Trial, adviser: Adviser) -> str:
    results = adviser.results
    change = results.score(trial) - results.score(yours)
    speed = (yours.latency_ms or 0) / (trial.latency_ms or 1)
    text = (
        f"Against {adviser.title(yours)} it {'gains' if change >= 0 else 'loses'} "
        f"{abs(change):.3f} {adviser.metric}"
    )
    interval = adviser.noise.difference(trial, yours)
    if interval:
        text += " (95% interval {:+.3f} to {:+.3f})".format(*interval)
    text += f", at {speed:.2f} times the speed."
    own, theirs = map(adviser.noise.without_near_copies, (trial, yours))
    if own is not None and theirs is not None:
        text += (
            f" Without the near copies of training images it has {own:.3f}, against {theirs:.3f}."
        )
    if trial.test_score is not None and yours.test_score is not None:
        text += f" On the test split it has {trial.test_score:.3f}, against {yours.test_score:.3f}."
    return text
