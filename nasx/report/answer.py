"""The answer to the user's question, in a few sentences."""

import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path

from nasx.common.progress import count
from nasx.data.summary import SMALLEST_PX
from nasx.report.speed import on_a_jetson, whole_frame
from nasx.search.recommendation import Adviser
from nasx.spec.recipe import Recipe
from nasx.study.results import Results
from nasx.study.settings import StudySettings
from nasx.study.trial import Baseline, Trial
from nasx.study.view import COSTS, METRICS, goal_latency_ms
from nasx.study.words import latency_words

_FEW_STEPS, _FEW_IMAGES = 300, 50  # Below either, a model from scratch often learns nothing.
_LEAST_LUCK = 0.001  # that shows in a score's three digits


def describe_goal(settings: StudySettings) -> str | None:
    """What the user asked for, as a phrase."""
    parts = []
    if settings.speedup:
        baseline = Path(settings.method.baselines[0]).name
        parts.append(f"{settings.speedup:g} times the speed of {baseline}")
    if settings.max_latency_ms:
        parts.append(f"at most {settings.max_latency_ms:.4g} ms")
    if settings.min_ap:
        parts.append(f"{METRICS[settings.metric]} {settings.min_ap:g} or more")
    return " and ".join(parts) or None


def describe_training(trial: Trial) -> str:
    """How far a trial was trained, as a sentence."""
    epochs, before = count(trial.epochs_shown, "epoch"), count(trial.epochs_before, "epoch")
    if not trial.epochs_shown and trial.parent is not None:
        return f"It is trial {trial.parent} at another input, with no further training."
    if not trial.epochs_shown:
        return "Its weights are inherited, with no further training."
    if trial.epochs_before:
        return f"It trained for {epochs}, from weights that had {before} in this study."
    if trial.from_finished:
        return f"It descends from a finished model, and trained for {epochs} more."
    return f"It trained for {epochs}."


def describe_missing_weights(settings: StudySettings) -> str | None:
    """What the search lost by the COCO weights that could not be downloaded."""
    missing = settings.missing_weights
    if not missing:
        return None
    names = ", ".join(missing)
    text = f"The COCO weights of {names} could not be downloaded, so they were not searched."
    others = [each for name, each in settings.space.parents.items() if name not in missing]
    if not (settings.space.only_descendants or any(each.spec.coco_weights for each in others)):
        text += " In a short search, models without COCO weights reach about half the AP."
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
    """The recommendation, with what it gains and loses. A missed goal comes first."""
    advice, results, yours = adviser.recommendation, adviser.results, adviser.yours
    is_missed = adviser.goal_met is False
    if not advice:
        headline = "No model meets the goal" if is_missed else "Nothing to recommend"
        return Verdict(headline, None, [_why_nothing(adviser)])
    trial = advice.trial
    start = "It meets the goal, with" if adviser.goal_met else "It has"
    figures = f"{start} {_figures(trial, adviser)}."
    if trial.given:
        lines = [figures, advice.reason, *_cautions_on(trial)]
        lines += _lead_without_near_copies(trial, adviser)
        advised, warning = "Keep yours", None
    else:
        lines = [figures, *_comparison(trial, adviser), advice.reason]
        lines += _cautions_on(yours, adviser.title(yours)) if yours else []
        warning = _warning(trial, adviser)
        advised = "Best that meets the goal" if warning else "Recommended"
    if is_missed:
        advised = "No model meets the goal. The nearest"
    commands = commands_for(results.study, trial)
    return Verdict(f"{advised}: {adviser.title(trial)}", trial.trial, lines, warning, commands)


def verdicts_by_budget(adviser: Adviser) -> list[tuple[float, Verdict]]:
    """Each latency at which the verdict can change, rising, with the verdict from there on."""
    results = adviser.results.unlimited()
    useful = [t for t in results.trials if t.complete and results.cost(t) and adviser.has_learnt(t)]
    # Only these can be chosen or named, which keeps a large study's many steps quick.
    named = [*(trial for trial in results.trials if trial.role == "baseline"), *results.front]
    front: list[Trial] = []
    steps: dict[float, Verdict] = {}
    for trial in sorted(useful, key=lambda each: each.latency_ms or 0):
        if trial.role != "baseline":
            front = results.front_of(_in_order([*front, trial]))
        if trial.role == "baseline" or any(each is trial for each in front):
            rivals = _in_order([*named, *front])
            within = replace(results, trials=rivals, max_latency_ms=trial.latency_ms)
            steps[trial.latency_ms or 0] = verdict(Adviser(within, adviser.noise))
    return list(steps.items())


def _in_order(trials: list[Trial]) -> list[Trial]:
    """Of equal points a front keeps the first, so they must stand in the study's order."""
    by_number = {trial.trial: trial for trial in trials}
    return [by_number[number] for number in sorted(by_number)]


def answer(adviser: Adviser) -> str | None:
    """Whether the goal is met, and what that gains or loses against the user's model.

    None if there is neither a goal nor a model of the user's, or nothing to say of them yet.
    """
    results, advice = adviser.results, adviser.recommendation
    goal = goal_in_force(results)
    if not (goal or adviser.yours):
        return None
    if advice and adviser.goal_met is not False:
        trial = advice.trial
        start = f"The goal ({goal}) is met by" if goal else "The best choice is"
    else:
        nearest = advice.trial if advice else adviser.fastest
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
    return f"{adviser.metric} {score:.3f} at {latency_words(trial)}"


def _comparison(trial: Trial, adviser: Adviser) -> list[str]:
    results = adviser.results
    # Without a goal, the recommendation's own reason names the most accurate.
    other = adviser.yours or (trial if adviser.goal_met is None else results.front[-1])
    rival = None if other.trial == trial.trial else other
    sentences = [_against(trial, rival, adviser)] if rival else []
    sentences += filter(None, [say(trial, rival, results) for say in (on_a_jetson, whole_frame)])
    luck = adviser.noise.luck(trial)
    if luck >= _LEAST_LUCK:
        sentences.append(
            "As the best of several close trials it had some luck, so expect "
            f"{results.score(trial) - luck:.3f}."
        )
    sentences.append(describe_training(trial))
    if trial.int8_score is not None:
        sentences.append(
            f"That score is in FP32. In INT8, as it was timed, it is {trial.int8_score:.3f}; "
            "`export --precision int8` gives up some speed to win that back."
        )
    return sentences


def _lead_without_near_copies(yours: Trial, adviser: Adviser) -> list[str]:
    """Near copies favour a model that has trained on their originals for longer."""
    results = adviser.results
    found = [trial for trial in results.standing if trial.role != "baseline"]
    best = max(results.choices_of(found), key=results.score, default=None)
    scores = best and _without_near_copies(yours, best, adviser)
    return [f"{scores} for {adviser.title(best)}."] if best and scores else []


def _without_near_copies(trial: Trial, other: Trial, adviser: Adviser) -> str | None:
    own, theirs = map(adviser.noise.without_near_copies, (trial, other))
    if own is None or theirs is None:
        return None
    return f"Without the near copies of training images it has {own:.3f}, against {theirs:.3f}"


def _warning(trial: Trial, adviser: Adviser) -> str | None:
    yours, results = adviser.yours, adviser.results
    if not (yours and adviser.is_large_loss(trial)):
        return None
    share = results.score(trial) / results.score(yours)
    return f"This is a large loss: it keeps {share:.0%} of your model's {adviser.metric}."


def _why_nothing(adviser: Adviser) -> str:
    results, fastest = adviser.results, adviser.fastest
    finding = nothing_learnt(adviser)
    if finding:
        return finding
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


def _against(trial: Trial, yours: Trial, adviser: Adviser) -> str:
    results = adviser.results
    change = results.score(trial) - results.score(yours)
    speed = (yours.latency_ms or 0) / (trial.latency_ms or 1)
    title = adviser.title(yours) if yours.given else f"the most accurate, trial {yours.trial},"
    text = (
        f"Against {title} it {'gains' if change >= 0 else 'loses'} "
        f"{abs(change):.3f} {adviser.metric}"
    )
    interval = adviser.noise.difference(trial, yours)
    if interval:
        text += " (95% interval {:+.3f} to {:+.3f})".format(*interval)
    text += f", at {speed:.2f} times the speed" + (" (predicted)." if trial.predicted else ".")
    if adviser.noise.tied(trial, yours):
        text += f" That {'gain' if change >= 0 else 'loss'} is within noise."
    if scores := _without_near_copies(trial, yours, adviser):
        text += f" {scores}."
    if trial.test_score is not None and yours.test_score is not None:
        text += f" On the test split it has {trial.test_score:.3f}, against {yours.test_score:.3f}."
    return text


def commands_for(study: str, trial: Trial) -> list[str]:
    """Those that export it. One that an earlier release stopped early has to be trained first."""
    name = shlex.quote(f"{study}:{trial.trial}")
    if trial.given:
        return []
    if trial.trained:
        return [f"nasx export {name} -o model.onnx"]
    folder = shlex.quote(f"models/{study}-{trial.trial}")
    return [f"nasx train {name} --out {folder}", f"nasx export {folder} -o model.onnx"]


def nothing_learnt(adviser: Adviser) -> str | None:
    """A finding with its likely cause, if trials within the budget ran and none learnt."""
    results = adviser.results
    trials = [t for t in results.trials if t.complete and not t.given and results.within_limit(t)]
    if not trials or any(map(adviser.has_learnt, trials)):
        return None
    best = max(map(results.score, trials))
    limit_ms = results.max_latency_ms
    which = f"No trial within {limit_ms:.4g} ms" if limit_ms else "No trial"
    cause = _likely_cause(trials, adviser)
    return f"{which} has learnt anything: the best {adviser.metric} is {best:.3f}. {cause}"


def baseline_verdicts(adviser: Adviser) -> list[str]:
    """A few sentences for each baseline."""
    return [_baseline_verdict(baseline, adviser) for baseline in adviser.results.baselines]


def _likely_cause(trials: list[Trial], adviser: Adviser) -> str:
    settings = adviser.results.settings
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


def _baseline_verdict(baseline: Trial, adviser: Adviser) -> str:
    start = f"{adviser.title(baseline)} has {_figures(baseline, adviser)}."
    if adviser.has_learnt(baseline):
        return " ".join([start, _search_against(baseline, adviser), *_cautions_on(baseline)])
    cause = (
        "Check that it is for this data, and that it takes RGB in 0..1, letterboxed."
        if baseline.given
        else "It learnt nothing in its short training."
    )
    return f"{start} That is about 0, so nothing is compared with it. {cause}"


def _search_against(baseline: Trial, adviser: Adviser) -> str:
    results, ms, score = adviser.results, baseline.latency_ms or 0, adviser.results.score(baseline)
    # A preset had only a first training, so it is held against the others that had no more.
    alike = [trial for trial in results.searched if trial.parent is None]
    found = results.found if baseline.given else alike
    rivals = results.against("latency").front_of(found)
    if not rivals:
        return "The search has nothing to compare yet."
    as_fast = [trial for trial in rivals if (trial.latency_ms or 0) <= ms]
    best = max(as_fast, key=results.score, default=None)
    if best and results.score(best) > score:
        as_good = [trial for trial in rivals if results.score(trial) >= score]
        fastest = min(as_good, key=lambda trial: trial.latency_ms or 0)
        noise = ", which is within noise" if adviser.noise.tied(best, baseline) else ""
        gain, speed = results.score(best) - score, ms / (fastest.latency_ms or 1)
        lead = f"At the same latency or less, trial {best.trial} gains {gain:.3f}{noise}"
        return f"{lead}; trial {fastest.trial} matches it at {speed:.1f} times the speed."
    if not results.within_limit(baseline):
        return "It is too slow for the goal, and nothing faster is more accurate."
    end = "keep yours" if baseline.given else "the search has gained nothing over it"
    start = "Nothing found is as fast"
    if best:
        start = f"The best model that is as fast has {results.score(best):.3f}"
    return f"{start}, so at that latency {end}."


def _cautions_on(baseline: Trial, subject: str = "It") -> list[str]:
    """What makes a baseline's score too low or too high."""
    origin, cautions = baseline.origin, []
    assert isinstance(origin, Baseline)
    if origin.missing_classes:
        names = ", ".join(origin.missing_classes)
        cautions.append(f"{subject} lacks these classes, which count as 0: {names}.")
    if origin.may_have_seen_val:
        cautions.append(
            f"{subject} may have trained on the validation images, since nasx drew them. Its "
            "score, and that of every model that descends from it, may then be too high."
        )
    return cautions
