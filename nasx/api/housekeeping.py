"""Listing the studies, and removing one."""

from dataclasses import dataclass, replace
from pathlib import Path

from nasx.common.errors import NasxError
from nasx.common.progress import count, duration
from nasx.search.recommendation import Adviser
from nasx.study import removal
from nasx.study.folder import Study
from nasx.study.results import Results


@dataclass(frozen=True)
class StudySummary:
    """One study at a glance."""

    name: str
    state: str  # running, finished, interrupted or damaged
    size_bytes: int
    progress: str = ""
    best_trial: int | None = None  # the recommended one, which the following describe
    best_name: str | None = None
    score: float | None = None
    latency_ms: float | None = None
    predicted: bool = False  # That latency was not measured.


def list_studies() -> list[StudySummary]:
    """The one that was last worked on comes last."""
    return [_summary(Study(name)) for name in Study.names()]


def remove_study(name: str) -> list[Path]:
    """Delete a study with its trials' weights. Its report and its exported files stay.

    So does all in its folder that no search wrote. Returns those files and folders.
    """
    return removal.remove(Study.open(name))


def _summary(study: Study) -> StudySummary:
    try:
        results = Results.read(study)
    except NasxError:
        return StudySummary(study.name, "damaged", study.size_bytes())
    budget, adviser = study.budget(), Adviser(results)
    state = "interrupted" if budget and not budget.finished else "finished"
    done = sum(trial.counts and not trial.in_progress for trial in results.trials)
    progress = count(done, "trial")
    if budget and budget.trials:
        progress = f"{done:,} of {count(budget.trials, 'trial')}"
    elif budget and budget.seconds and not budget.finished:
        progress += f", {duration(max(budget.seconds - budget.spent_s, 0))} left"
    summary = StudySummary(
        study.name, "running" if study.is_busy else state, study.size_bytes(), progress
    )
    if not adviser.recommendation:
        return summary
    best = adviser.recommendation.trial
    return replace(
        summary,
        best_trial=best.trial,
        best_name=adviser.name(best),
        score=results.score(best),
        latency_ms=best.latency_ms,
        predicted=best.predicted,
    )
