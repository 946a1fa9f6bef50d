"""A running search in words: its plan, and a note or a status for each piece of news."""

import math
import textwrap
import time
from dataclasses import dataclass, field

from nasx.common.progress import Progress, count, duration
from nasx.report.answer import describe_goal
from nasx.search import events
from nasx.search.defaults import defaults_for
from nasx.search.plan import Plan
from nasx.search.sampling.interface import Shortage
from nasx.study.folder import Study
from nasx.study.trial import Stage, Trial
from nasx.study.view import COSTS, METRICS, StudyView
from nasx.study.words import latency_words, model_name

_WIDTH = 70  # of the plan, beside its headings
_SHORTAGES = {
    Shortage.ALL_TRIED: "Every candidate that the space and the limits allow was tried.",
    Shortage.NO_TIME: "No other candidate can finish in the time left for searching.",
    Shortage.TOO_SLOW: "No other candidate is expected to be fast enough for the goal.",
    Shortage.SAMPLER_DONE: "The sampler has nothing more to propose.",
    Shortage.SAMPLER_STUCK: "The sampler proposes only repeats, or candidates past a limit.",
}


@dataclass
class Narrator:
    """A search's listener, which tells a `Progress` what happens."""

    progress: Progress
    study: Study
    _started: float = field(default_factory=time.monotonic)
    _plan: Plan | None = None
    _view: StudyView | None = None  # as of the last trial to end

    def __call__(self, news: events.News) -> None:
        note, status = self.progress.note, self.progress.status
        match news:
            case events.Planned(plan):
                self._plan = plan
                note("\n".join(["", *plan_lines(plan), ""]))
            case events.DamageFound(files):
                for file in files:
                    note(f"{file} is damaged, so the search does without what it held.")
            case events.TimingBegun(number):
                status(f"Trial {number}: timing")
            case events.WaitingForDevice():
                status("Waiting for the device to finish a timing")
            case events.Decoding(number, text):
                status(f"Trial {number}: {text}")
            case events.Int8ScoringBegun(number):
                status(f"Trial {number}: scoring in INT8")
            case events.Int8ScoringFailed(number, reason):
                note(f"Trial {number} has no score in INT8. {reason}")
            case events.TrainingStatus():
                status(_training_status(news))
            case events.TrialEnded(trial, view):
                self._view = view
                note(_ending(trial, view))
                best = _best(view)
                if best and best.trial == trial.trial:
                    note(f"  {_best_so_far(trial, view)}")
            case events.TrainingFailed(logged=True):
                note(f"  That error was unexpected. Its traceback is in {self.study.log}.")
            case events.WorkerReplaced(number, reason):
                note(f"Trial {number}: {reason} It carries on in another.")
            case events.DeviceAway(reason):
                note(f"{reason} Training goes on, and its results are kept.")
            case events.TrialUntimed(number, reason):
                note(f"Trial {number} is trained, but not timed: {reason}")
            case events.CandidatesRanOut(shortage):
                note(_SHORTAGES[shortage])
            case events.RetimingBegun(models):
                status(f"Timing {count(models, 'model')} again, side by side")
            case events.RetimingFailed(reason):
                note(f"The models could not be timed again, so their first timings stand: {reason}")
            case events.FinalScoringBegun(number):
                status(f"Trial {number}: scoring on the test split")
            case events.FinalScoringFailed(number, reason):
                note(f"Trial {number} has no test score: {reason}")
        if self._plan:
            self._tell_overall(self._plan, self._view)

    def _tell_overall(self, plan: Plan, view: StudyView | None) -> None:
        """The budget that is nearest to its end decides."""
        budget, goal, best = plan.budget, describe_goal(plan.settings), view and _best(view)
        spent_s = budget.spent_s + time.monotonic() - self._started
        done = plan.finished_trials
        if view:
            done = sum(trial.counts and not trial.in_progress for trial in view.trials)
        trials = budget.trials or plan.finished_trials + plan.expected_trials
        share = spent_s / budget.seconds if budget.seconds else 0.0
        if trials and (budget.trials or not budget.seconds):
            # The long trainings come after the last trial.
            share = max(share, done / (trials + (plan.settings.finalists_wanted != 0)))
        lines = [f"Goal: {goal}"] if goal else []
        if view and best:
            lines.append(_best_so_far(best, view))
        self.progress.overall(min(share, 1.0), "\n".join(lines))


def plan_lines(plan: Plan) -> list[str]:
    """The plan as a table of headings, each with one or more lines."""
    settings = plan.settings
    cost = COSTS.get(settings.objective)
    goal = METRICS[settings.metric] + (f" against {cost.name}" if cost else " alone")
    sections: dict[str, list[str | None]] = {
        "Study": [plan.study, _continued(plan)],
        "Data": _data_lines(plan),
        "Space": [settings.space_name, _parents(plan), _caps(plan)],
        "Schedule": [f"{_epochs(plan)}, on {settings.trains_on}", plan.flips],
        "Goal": [describe_goal(settings), f"{goal}; {settings.method.summary}"],
        "Baselines": [", ".join(settings.method.baselines)],
        "Latency": _latency_lines(plan),
        "Budget": _budget_lines(plan),
        "Expect": _expectation_lines(plan),
    }
    return [
        f"{heading if place == 0 else '':<10}{line}"
        for heading, lines in sections.items()
        for place, line in enumerate(filter(None, lines))
    ]


def _continued(plan: Plan) -> str | None:
    return (
        f"continued after {count(plan.finished_trials, 'trial')}" if plan.finished_trials else None
    )


def _data_lines(plan: Plan) -> list[str | None]:
    settings = plan.settings
    demo = "generated digits for the demo; pass --data for yours"
    images = "{train:,} training and {val:,} validation images".format(**settings.images)
    return [
        demo if settings.is_demo else settings.data,
        f"{images}, {count(len(settings.classes), 'class')}",
    ]


def _parents(plan: Plan) -> str | None:
    space = plan.settings.space
    labels = [label for label in space.parents if label not in plan.settings.missing_weights]
    if not labels:
        return None
    which = "only the" if space.only_descendants else "with the"
    return f"{which} descendants of {', '.join(labels)}"


def _caps(plan: Plan) -> str | None:
    caps = ", ".join(f"{name} {cap}" for name, cap in defaults_for(plan.settings.data).caps.items())
    return f"the demo keeps to small candidates: up to {caps}" if caps else None


def _epochs(plan: Plan) -> str:
    settings = plan.settings
    if settings.epochs:
        return f"{count(settings.epochs, 'epoch')} for a new candidate"
    if settings.default_epochs:
        return f"each trial's own epochs, or {settings.default_epochs} where it sets none"
    return "each trial's own epochs"


def _latency_lines(plan: Plan) -> list[str | None]:
    device = plan.settings.device
    lines: list[str | None] = [str(device), *textwrap.wrap(device.caution or "", _WIDTH)]
    if not (device.remote or device.traits.builds_engine):
        lines.append("for your board's, add --remote user@host, or --board to predict it")
    if plan.fastest_ms:
        lines += textwrap.wrap(
            f"The goal is probably out of this board's reach: it allows about {plan.goal_ms:.3g} "
            f"ms, and the fastest candidate is predicted to take {plan.fastest_ms:.3g} ms.",
            _WIDTH,
        )
    return lines


def _budget_lines(plan: Plan) -> list[str | None]:
    budget, finalists = plan.budget, plan.settings.finalists_wanted
    limits = []
    if budget.trials:
        limits.append(count(budget.trials, "trial"))
    if budget.seconds:
        limits.append(duration(budget.seconds))
    lines: list[str | None] = [" or ".join(limits) or "every model and seed"]
    if budget.finished:
        lines.append("used up; to search further, give --time or more --trials")
    elif budget.seconds and budget.spent_s:
        lines.append(f"{duration(budget.spent_s)} of it went on earlier runs")
    if finalists:
        lines.append(f"and then a long training of {count(finalists, 'finalist')}")
    elif finalists is None and not budget.finished:
        lines.append("the best train on, and branch to other inputs")
    return lines


def _expectation_lines(plan: Plan) -> list[str | None]:
    trials, build_s = plan.expected_trials, plan.settings.device.engine_build_s
    if not trials:
        return ["no new trial"]
    lines: list[str | None] = [
        f"up to about {count(trials, 'new candidate')} in {duration(plan.expected_seconds)}"
    ]
    if build_s:
        lines.append(
            f"with {count(trials, 'engine build')}, assumed to take {duration(build_s)} each"
        )
    if plan.budget.seconds and plan.affordable_share < 1:
        lines.append(f"{plan.affordable_share:.0%} of the candidates can train within it")
    return lines


def _training_status(news: events.TrainingStatus) -> str:
    text = f"Trial {news.trial.trial}: epoch {news.epoch}"
    if news.trial.epochs:
        text += f" of {news.trial.epochs}"
    if news.others:
        text += f", and {news.others} more"
    if news.seconds_left < math.inf:
        text += f"; the search has {duration(news.seconds_left)} left"
    return text


def _ending(trial: Trial, view: StudyView) -> str:
    if trial.trained:
        latency = latency_words(trial) if trial.latency_ms else "not timed yet"
        untrained = {Stage.AS_GIVEN: "as it was given", Stage.INHERITED: "with no training"}
        effort = untrained.get(trial.stage, f"trained in {duration(trial.seconds or 0)}")
        outcome = f"{METRICS[view.settings.metric]} {view.score(trial):.3f}, {latency}, {effort}"
    else:
        outcome = f"{trial.state.replace('_', ' ')}: {trial.reason}"
    name = model_name(trial, view.settings)
    about = f"baseline: {name}" if trial.role == "baseline" else name
    if trial.parent is not None:
        about += f"; from trial {trial.parent}"
    return f"Trial {trial.trial}: {outcome}\n  {about}"


def _best(view: StudyView) -> Trial | None:
    """The most accurate that the search has found within its goal."""
    return max(view.choices_of(view.found), key=view.score, default=None)


def _best_so_far(trial: Trial, view: StudyView) -> str:
    metric, yours = METRICS[view.settings.metric], view.yours
    line = f"{metric} {view.score(trial):.3f} at {latency_words(trial)}"
    if yours:
        speed = (yours.latency_ms or 0) / (trial.latency_ms or 1)
        change = view.score(trial) - view.score(yours)
        label = " (predicted)" if trial.predicted else ""
        line = f"{speed:.2f} times your speed{label}, at {change:+.3f} {metric}"
    return f"Best so far: trial {trial.trial}, {line}"
