"""The report as one HTML file. All figures are worked out here; page.js only draws them.

The page is made to be passed on, so it holds none of the user's pictures, paths or logins.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2

from nasx.common.outputs import write_output
from nasx.common.progress import count
from nasx.data.source import parts_of
from nasx.data.summary import describe_near_copies
from nasx.report.answer import (
    Verdict,
    baseline_verdicts,
    commands_for,
    describe_goal,
    describe_missing_weights,
    describe_training,
    verdict,
    verdicts_by_budget,
)
from nasx.report.effects import what_mattered
from nasx.report.outlook import outlook
from nasx.search.recommendation import Adviser
from nasx.spec.provenance import describe_provenance
from nasx.study.folder import Study
from nasx.study.results import Results
from nasx.study.trial import Status, Trial
from nasx.study.view import COSTS
from nasx.study.words import axis_words, milliseconds, training_words, value_words

_MOST_DETAILED = 200  # trials. In a larger study, only the fronts have their pictures.
_NO_TIME_MS = 1e-9
_FOLDERS = re.compile(r"(?<![\w<])[~.]*/(?:[^\s/]+/)+")


def write_page(path: Path, results: Results, samples: list[str]) -> None:
    """`samples` are the sample pictures' paths from the page. It shows those that are there."""
    study, settings = Study(results.study), results.settings
    adviser = Adviser(results)
    views = [_view(Adviser(each, adviser.noise)) for each in (results, *results.other_devices)]
    on_fronts = {n for view in views for front in view["fronts"].values() for n in front}
    is_small = len(results.trials) <= _MOST_DETAILED
    data = {
        "metric": adviser.metric,
        "classes": settings.classes,
        "x": results.x,
        "overhead_ms": results.overhead_ms,
        "trials": {
            t.trial: _trial(
                t, adviser, study, is_small or t.trial in on_fronts or t.role == "baseline"
            )
            for t in results.trials
        },
        "views": views,
        "samples": samples,
    }
    loader = jinja2.PackageLoader("nasx.report", "page")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = environment.get_template("page.html").render(
        results=results,
        data=data,
        goal=describe_goal(settings),
        outlook=outlook(adviser),
        latency_error=results.latency_error() if results.is_own_device else None,
        cautions=_cautions(results, study),
        method=_method(results),
    )
    write_output(path, page)


def _cautions(results: Results, study: Study) -> list[str]:
    near_copies = describe_near_copies(results.settings.near_copies)
    cautions = list(filter(None, [near_copies, describe_missing_weights(results.settings)]))
    if results.damaged:
        files = ", ".join(str(file.relative_to(study.folder)) for file in results.damaged)
        cautions.append(f"These files of the study are damaged, and are left out: {files}.")
    return cautions


def _discreet(text: str, results: Results) -> str:
    """An error's text without the folders and the login that it may name."""
    settings = results.settings
    known = {parts_of(settings.data)[1]: settings.data_name} | {
        name: Path(name).name for name in settings.method.baselines
    }
    if settings.device.remote:
        known[settings.device.remote] = "the board"
    for private, public in known.items():
        text = re.sub(rf"(?<!\w){re.escape(private)}(?!\w)", public.replace("\\", "/"), text)
    return _FOLDERS.sub("", text)


def _trial(trial: Trial, adviser: Adviser, study: Study, is_detailed: bool) -> dict[str, Any]:
    results, folder = adviser.results, study.trial_folder(trial.trial)
    metric, history = results.settings.metric, folder.history()
    scores = [(row.epoch, getattr(row, metric)) for row in history]
    details = folder.details() if is_detailed else None
    return {
        "trial": trial.trial,
        "role": trial.role,
        "input_size": trial.input_size,
        "reason": trial.reason and _discreet(trial.reason, results),
        "test_score": trial.test_score,
        "weights": trial.weights_from is not None and describe_provenance(trial.weights_from),
        "int8_score": trial.int8_score,
        "name": adviser.name(trial),
        "title": adviser.title(trial),
        "given": trial.given,
        "effort": training_words(trial) if trial.trained else None,
        "training": _training(trial, len(history)),
        "replaced": trial.role == "baseline" and trial not in results.entered_baselines,
        "values": [(axis_words(axis), value_words(value)) for axis, value in trial.params.items()],
        "score": getattr(trial, metric),
        "interval": adviser.noise.interval(trial),
        "spec": folder.spec_text(),
        "losses": [round(row.loss, 4) for row in history],
        "scores": [(epoch, score) for epoch, score in scores if score is not None],
        "commands": commands_for(study.name, trial) if trial.score(metric) else [],
        "details": details and details.model_dump(exclude={"resamples"}),
    }


def _training(trial: Trial, epochs_run: int) -> str | None:
    if trial.given:
        return None
    if trial.trained:
        return describe_training(trial)
    has_begun = epochs_run or trial.status is not Status.REJECTED
    return "It has no trained weights." if has_begun else "It was never trained."


def _view(adviser: Adviser) -> dict[str, Any]:
    """What depends on the device."""
    limited, noise = adviser.results, adviser.noise
    results = limited.unlimited()
    fronts = {x: results.against(x).front for x in COSTS}

    def shown(found: Verdict) -> dict[str, Any]:
        return vars(found) | {"lines": [_discreet(line, results) for line in found.lines]}

    def verdict_within(limit_ms: float | None) -> dict[str, Any]:
        return shown(verdict(Adviser(replace(results, max_latency_ms=limit_ms), noise)))

    return {
        "device": results.device.anonymous,
        "prediction": results.device.caution,
        "budget_ms": limited.max_latency_ms and limited.max_latency_ms + limited.overhead_ms,
        "yours": adviser.yours and adviser.yours.trial,
        "trials": {
            t.trial: {x: cost.of(t) for x, cost in COSTS.items()}
            | {"ms": t.latency_ms and milliseconds(t.latency_ms)}
            | {"state": t.state, "spread": t.measurement and t.measurement.spread}
            | {"flags": t.measurement.flags if t.measurement else []}
            for t in results.trials
        },
        "fronts": {x: [t.trial for t in front] for x, front in fronts.items()},
        "ties": {
            x: {number: twin.trial for number, twin in noise.ties(front).items()}
            for x, front in fronts.items()
        },
        "unlimited": verdict_within(None),
        "too_tight": verdict_within(_NO_TIME_MS),
        "steps": [(ms, milliseconds(ms), shown(each)) for ms, each in verdicts_by_budget(adviser)],
        "verdicts": baseline_verdicts(adviser),
        "mattered": what_mattered(results),
    }


def _method(results: Results) -> list[tuple[str, str]]:
    settings, board = results.settings, results.device.board
    images = ", ".join(f"{number:,} {split}" for split, number in settings.images.items())
    measured = [trial.measurement for trial in results.trials if trial.measurement]
    flags = sorted({flag for measurement in measured for flag in measurement.flags})
    hottest = max((m.temperature_c for m in measured if m.temperature_c), default=None)
    state = [
        board.jetpack and f"JetPack {board.jetpack}",
        f"{count(board.cores, 'core')}, {board.memory_mb:,} MB",
        hottest and f"up to {hottest:.0f} °C",
        f"some timings were flagged: {', '.join(flags)}" if flags else "no timing was flagged",
    ]
    epochs = count(settings.epochs, "epoch") if settings.epochs else "Their own epochs"
    devices = [view.device for view in (results, *results.other_devices)]
    rows = [
        ("Data", f"{settings.data_name}, {count(len(settings.classes), 'class')}"),
        ("Images", images),
        ("Space", f"{Path(settings.space_name).name}; {settings.method.summary}"),
        ("A first training", f"{epochs}, seed {settings.seed}"),
        ("Trained on", settings.trains_on),
        ("Timed on", "; ".join(each.anonymous for each in devices if not each.predicted)),
        ("Predicted for", "; ".join(each.anonymous for each in devices if each.predicted)),
        (
            "The device's state",
            "" if results.predicted else "; ".join(map(str, filter(None, state))),
        ),
        ("Versions", ", ".join(f"{name} {number}" for name, number in settings.versions.items())),
    ]
    return [row for row in rows if row[1]]
