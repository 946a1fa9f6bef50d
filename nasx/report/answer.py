"""The answer to the user's question, in a few sentences."""

from pathlib import Path

from nasx.common.progress import count
from nasx.report.advice import Adviser
from nasx.study.settings import StudySettings
from nasx.study.trial import Stage, Trial
from nasx.study.view import METRICS, goal_latency_ms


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
        return "It has only the weights that it inherited, with no training."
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


def answer(adviser: Adviser) -> str | None:
    """Whether the goal is met, and what that gains or loses against the user's model.

    None if there is neither a goal nor a model of the user's, or nothing to say of them yet.
    """
    results, advice = adviser.results, adviser.recommendation
    goal = _goal(adviser)
    if not (goal or results.yours):
        return None
    if advice and results.score(advice.trial) >= (results.settings.min_ap or 0):
        trial = advice.trial
        start = f"The goal ({goal}) is met by" if goal else "The best choice is"
    else:
        nearest = advice.trial if advice else _fastest(adviser)
        if not (goal and nearest):
            return None
        trial, start = nearest, f"No model meets the goal ({goal}). The nearest is"
    figures = f"{adviser.metric} {results.score(trial):.3f} at {trial.latency_ms:.2f} ms"
    sentences = [f"{start} {adviser.title(trial)}, with {figures}."]
    if results.yours and trial.trial != results.yours.trial:
        sentences.append(_against(trial, results.yours, adviser))
    if not trial.given:
        sentences.append(describe_training(trial))
    return " ".join(sentences)


def _goal(adviser: Adviser) -> str | None:
    """A reader's own limit takes the place of the search's."""
    results = adviser.results
    settings = results.settings
    if results.max_latency_ms != goal_latency_ms(settings, results.trials):
        own = {"max_latency_ms": results.max_latency_ms, "speedup": None}
        settings = settings.model_copy(update=own)
    return describe_goal(settings)


def _fastest(adviser: Adviser) -> Trial | None:
    choices = Adviser(adviser.results.unlimited().against("latency")).choices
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
    if trial.test_score is not None and yours.test_score is not None:
        text += f" On the test split it has {trial.test_score:.3f}, against {yours.test_score:.3f}."
    return text
