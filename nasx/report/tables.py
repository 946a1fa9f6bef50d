"""A study as plain rows: for the terminal, CSV, JSON and Markdown."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nasx.common.outputs import writing_output
from nasx.devices.jetsons import SOURCE
from nasx.devices.records import Setup
from nasx.report.answer import answer, baseline_verdicts, commands_for, nothing_learnt, verdict
from nasx.search.recommendation import Adviser
from nasx.study.results import Results, trial_json
from nasx.study.trial import Baseline, Trial
from nasx.study.view import COSTS, METRICS
from nasx.study.words import milliseconds, training_words

if TYPE_CHECKING:
    import pandas


def device_json(device: Setup) -> dict[str, Any]:
    """A device as --json gives it."""
    return {
        "description": str(device),
        **device.board.model_dump(),
        **device.model_dump(exclude={"board"}),
        "prediction_error": device.prediction_error,
        "prediction_source": SOURCE if device.predicted else None,
    }


def results_json(results: Results) -> dict[str, Any]:
    """A study as --json and results.json give it."""
    adviser = Adviser(results)
    advice, error = adviser.recommendation, results.latency_error()
    return {
        "study": results.study,
        "device": device_json(results.device),
        "predicted": results.predicted,
        "x": results.x,
        "metric": results.settings.metric,
        "recommended": advice
        and {
            "trial": advice.trial.trial,
            "reason": advice.reason,
            "name": adviser.name(advice.trial),
            "score_without_luck": results.score(advice.trial) - adviser.noise.luck(advice.trial),
            "warning": verdict(adviser).warning,
            "commands": commands_for(results.study, advice.trial),
        },
        "goal_met": adviser.goal_met,
        "answer": answer(adviser),
        "missing_weights": results.settings.missing_weights,
        "nothing_learnt": nothing_learnt(adviser),
        "near_copies": results.settings.near_copies,
        "damaged_files": list(map(str, results.damaged)),
        "front": list(map(trial_json, results.front)),
        "finalists": list(map(trial_json, results.finalists)),
        "baselines": list(map(trial_json, results.baselines)),
        "verdicts": baseline_verdicts(adviser),
        "intervals": {t.trial: adviser.noise.interval(t) for t in results.leading if t.complete},
        "latency_model_error": error[0] if error and results.is_own_device else None,
        "frames": [
            {"trial": trial.trial, "board": frame.device.board.model, "frame_ms": frame.frame_ms}
            for frame in results.frames
            for trial in results.trials
            if trial.graph == frame.graph
        ],
        "trials": list(map(trial_json, results.trials)),
        "other_devices": list(map(results_json, results.other_devices)),
    }


def listed(results: Results) -> list[Trial]:
    """The front, what the limit leaves of it, and the baselines, the cheapest first."""
    trials = {t.trial: t for t in (*results.front, *results.choices, *results.baselines)}
    return sorted(trials.values(), key=lambda trial: results.cost(trial) or 0)


def overview_table(adviser: Adviser) -> list[list[str]]:
    """The trials that are `listed`. Their names come last."""
    results = adviser.results
    trials, ties = listed(results), adviser.noise.ties(results.front)

    def figure(value: float | None) -> str:
        return "" if value is None else f"{value:.3f}"

    def latency(trial: Trial) -> str:
        mark = "*" if trial.measurement and trial.measurement.flags else ""
        return milliseconds(trial.latency_ms) + mark

    def name(trial: Trial) -> str:
        if not isinstance(trial.origin, Baseline):
            return adviser.name(trial)
        return f"{'yours' if trial.given else 'baseline'}: {adviser.name(trial)}"

    scores = [f"{'~' if t.trial in ties else ''}{results.score(t):.3f}" for t in trials]
    costs = [f"{results.cost(trial) or 0:.3g}" for trial in trials]
    columns = {
        "trial": [str(trial.trial) for trial in trials],
        adviser.metric: scores,
        "INT8": [figure(trial.int8_score) for trial in trials],
        "test": [figure(trial.test_score) for trial in trials],
        COSTS[results.x].short: costs if results.x != "latency" else [],
        _latency_heading(results): list(map(latency, trials)),
        "training": list(map(training_words, trials)),
        "model": list(map(name, trials)),
    }
    filled = [[heading, *cells] for heading, cells in columns.items() if any(cells)]
    return list(map(list, zip(*filled, strict=True)))


def figure_table(adviser: Adviser, points: list[Trial]) -> list[list[str]]:
    """A heading row, then a row a point. A ~ marks a score that a cheaper point's is tied with."""
    results, ties = adviser.results, adviser.noise.ties(points)
    metric = results.settings.metric
    scores: dict[str, str] = {
        name: METRICS[name].replace(" AP", "")
        for name in (metric, "ap50" if metric == "ap" else "ap")
    }
    if any(trial.test_score is not None for trial in points):
        scores["test_score"] = "test"
    costs = [COSTS[x] for x in dict.fromkeys(["params", "flops", results.x]) if x != "latency"]
    timing, sizes = [_latency_heading(results), "IQR"], [cost.short for cost in costs]
    rows = [["trial", *scores.values(), *timing, *sizes, "input", "epochs"]]
    for trial in points:
        measured = trial.measurement
        assert measured
        values = [getattr(trial, name) for name in scores]
        first, *others = ("" if value is None else f"{value:.3f}" for value in values)
        figures = [cost.of(trial) or 0 for cost in costs]
        rows.append(
            [
                str(trial.trial),
                f"~{first}" if trial.trial in ties else first,
                *others,
                f"{milliseconds(measured.latency_ms)}{'*' if measured.flags else ''}",
                "" if measured.spread is None else f"{measured.spread:.0%}",
                *(f"{figure:.3f}" if figure < 10 else f"{figure:.1f}" for figure in figures),
                trial.input_size,
                str(trial.epochs_in_all),
            ]
        )
    return rows


def _latency_heading(results: Results) -> str:
    return "predicted ms" if results.predicted else "ms"


def axis_table(results: Results, points: list[Trial]) -> list[list[str]]:
    """The points' values on the space's axes, to go beside `figure_table`, which has the input."""
    used = {name for trial in points for name in trial.params} - {"image_size"}
    axes = [name for name in results.settings.space.vary if name in used]
    return [axes, *([str(trial.params.get(name, "")) for name in axes] for trial in points)]


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the heading."""

    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(cells) + " |\n"

    heading, *body = (line(map(markdown_text, row)) for row in rows)
    return heading + line("---" for _ in rows[0]) + "".join(body)


def markdown_text(text: str) -> str:
    """Text on one line, with nothing left that Markdown would read as markup."""
    return re.sub(r"([\\`*_<>\[\]|$&~!#])", r"\\\1", " ".join(text.split()))


def write_csv(path: Path, table: "pandas.DataFrame") -> None:
    """Write a table so that no cell of it can run in a spreadsheet."""
    text = table.select_dtypes(exclude="number").map(_inert, na_action="ignore")
    inert = table.assign(**dict(text)).rename(columns=_inert)
    with writing_output(path) as scratch:
        inert.to_csv(scratch, index=False, lineterminator="\n")


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula else cell
