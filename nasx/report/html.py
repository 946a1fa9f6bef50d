"""The report as one HTML file. All figures are worked out here; page.js only draws them."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from nasx.common.files import read_json, write_text
from nasx.report.advice import Adviser, commands_for, title_of
from nasx.report.effects import FEWEST, effects, growth, outlook
from nasx.spec.trained import HISTORY
from nasx.study.folder import Study
from nasx.study.records import Trial
from nasx.study.results import COSTS, METRICS, Results, latency_error


def write_page(path: Path, results: Results) -> None:
    study, settings = Study(results.study), results.settings
    whole = [view.unlimited() for view in (results, *results.other_devices)]
    views = [_view(view) for view in whole]
    shown = {n for view in views for front in view["fronts"].values() for n in front}
    adviser = Adviser(results)
    curve = growth(whole[0])
    data = {
        "metric": METRICS[settings.metric],
        "classes": settings.classes,
        "x": results.x,
        "budget_ms": results.max_latency_ms and results.max_latency_ms + results.overhead_ms,
        "overhead_ms": results.overhead_ms,
        "trials": {t.trial: _trial(t, adviser, study, t.trial in shown) for t in results.trials},
        "views": views,
        "growth": curve,
        "samples": [
            "data:image/jpeg;base64," + base64.b64encode(file.read_bytes()).decode()
            for file in sorted(study.samples.glob("[0-9].jpg"))
        ],
    }
    loader = jinja2.PackageLoader("nasx.report", "page")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = environment.get_template("page.html").render(
        results=results,
        data=data,
        fewest=FEWEST,
        outlook=outlook(curve),
        latency_error=latency_error(results.trials) if results.is_own_device else None,
        method=_method(results),
    )
    write_text(path, page)


def _trial(trial: Trial, adviser: Adviser, study: Study, on_a_front: bool) -> dict[str, Any]:
    folder, metric = study.trial_folder(trial.trial), adviser.results.settings.metric
    history = read_json(folder / HISTORY) if (folder / HISTORY).exists() else []
    spec = folder / "spec.yaml"
    details = adviser.details(trial) if on_a_front or trial.role != "search" else None
    return trial.model_dump(include={"trial", "role", "input_size", "reason", "test_score"}) | {
        "title": title_of(trial),
        "given": trial.given,
        "values": list(trial.params.items()),
        "score": getattr(trial, metric),
        "interval": adviser.interval(trial),
        "spec": spec.read_text(encoding="utf-8") if spec.exists() else None,
        "losses": [
            round(sum(v for k, v in row.items() if k.endswith("_loss")), 4) for row in history
        ],
        "scores": [(row["epoch"], row[metric]) for row in history if row.get(metric) is not None],
        "commands": commands_for(study.name, trial),
        "details": details and details.model_dump(exclude={"resamples"}),
    }


def _view(results: Results) -> dict[str, Any]:
    """What depends on the device."""
    adviser, by_latency = Adviser(results), Adviser(results.against("latency"))
    advice = adviser.recommendation
    fronts = {x: results.front_on(x) for x in COSTS}
    finalists = {f"finalists {x}": results.front_on(x, "finalist") for x in COSTS}
    return {
        "device": str(results.device),
        "trials": {
            t.trial: {x: cost.of(t) for x, cost in COSTS.items()}
            | {"state": t.state, "spread": t.measurement and t.measurement.spread}
            for t in results.trials
        },
        "fronts": {x: [t.trial for t in front] for x, front in (fronts | finalists).items()},
        "ties": {
            x: {number: twin.trial for number, twin in adviser.ties(front).items()}
            for x, front in (fronts | finalists | {"choices": by_latency.choices}).items()
        },
        "choices": [trial.trial for trial in by_latency.choices],
        "advice": advice and {"trial": advice.trial.trial, "reason": advice.reason},
        "verdicts": adviser.verdicts(),
        "effects": list(map(vars, effects(results))),
    }


def _method(results: Results) -> list[tuple[str, str]]:
    settings, board = results.settings, results.device.board
    images = ", ".join(f"{number:,} {split}" for split, number in settings.images.items())
    measured = [trial.measurement for trial in results.trials if trial.measurement]
    flags = sorted({flag for measurement in measured for flag in measurement.flags})
    hottest = max((m.temperature_c for m in measured if m.temperature_c), default=None)
    state = [
        board.jetpack and f"JetPack {board.jetpack}",
        f"{board.cores} cores, {board.memory_mb:,} MB",
        hottest and f"up to {hottest:.0f} °C",
        f"some timings were flagged: {', '.join(flags)}" if flags else "no timing was flagged",
    ]
    rows = [
        (
            "Data",
            f"{settings.data_name}, {len(settings.classes)} classes"
            + f"; images: {images}" * bool(images),
        ),
        ("Space", f"{Path(settings.space_name).name}; {settings.manner.summary}"),
        ("Schedule", f"{settings.epochs or 'Their own'} epochs, seed {settings.seed}"),
        ("Trained on", settings.trains_on),
        ("Timed on", "; ".join(str(view.device) for view in (results, *results.other_devices))),
        ("The device's state", "; ".join(str(part) for part in state if part)),
        ("Versions", ", ".join(f"{name} {number}" for name, number in settings.versions.items())),
    ]
    return [row for row in rows if row[1]]
