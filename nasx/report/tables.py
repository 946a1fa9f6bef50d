"""A study as plain rows: for the terminal, CSV, JSON and Markdown."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from nasx.common.files import replacing
from nasx.devices.records import Setup
from nasx.report.advice import Adviser, commands_for
from nasx.study.records import Trial
from nasx.study.results import COSTS, METRICS, Results, latency_error


def trial_json(trial: Trial) -> dict[str, Any]:
    measured = trial.measurement
    return trial.model_dump(exclude={"measurement", "key", "graph", "timing_errors"}) | {
        "latency_ms": trial.latency_ms,
        "p99_ms": measured and measured.p99_ms,
        "spread": measured and measured.spread,
        "energy_mj": measured and measured.energy_mj,
        "flags": list(measured.flags) if measured else [],
    }


def device_json(device: Setup) -> dict[str, Any]:
    return {
        "description": str(device),
        **device.board.model_dump(),
        **device.model_dump(exclude={"board"}),
    }


def results_json(results: Results) -> dict[str, Any]:
    adviser = Adviser(results)
    advice, error = adviser.recommendation, latency_error(results.trials)
    return {
        "study": results.study,
        "device": device_json(results.device),
        "x": results.x,
        "metric": results.settings.metric,
        "recommended": advice
        and {
            "trial": advice.trial.trial,
            "reason": advice.reason,
            "commands": commands_for(results.study, advice.trial),
        },
        "front": list(map(trial_json, results.front)),
        "finalists": list(map(trial_json, results.finalists)),
        "baselines": list(map(trial_json, results.baselines)),
        "verdicts": adviser.verdicts(),
        "intervals": {t.trial: adviser.interval(t) for t in results.front + results.finalists},
        "latency_model_error": error[0] if error and results.is_own_device else None,
        "trials": list(map(trial_json, results.trials)),
        "other_devices": list(map(results_json, results.other_devices)),
    }


def figure_table(adviser: Adviser, points: list[Trial]) -> list[list[str]]:
    """A heading row, then a row a point. A ~ marks a score that a cheaper point's is tied with."""
    results, ties = adviser.results, adviser.ties(points)
    metric = results.settings.metric
    scores = [metric, "ap50" if metric == "ap" else "ap"]
    costs = [COSTS[x] for x in dict.fromkeys(["params", "flops", results.x]) if x != "latency"]
    tested = any(trial.test_score is not None for trial in points)
    names = [METRICS[name].replace(" AP", "") for name in scores] + ["test"] * tested
    rows = [["trial", *names, "ms", "IQR", *(cost.short for cost in costs), "input"]]
    for trial in points:
        measured = trial.measurement
        assert measured
        first, second, test = (
            "" if value is None else f"{value:.3f}"
            for value in (*(getattr(trial, name) for name in scores), trial.test_score)
        )
        figures = [cost.of(trial) or 0 for cost in costs]
        rows.append(
            [
                str(trial.trial),
                "~" * (trial.trial in ties) + first,
                second,
                *[test] * tested,
                f"{measured.latency_ms:.2f}" + "*" * bool(measured.flags),
                "" if measured.spread is None else f"{measured.spread:.0%}",
                *(f"{figure:.3f}" if figure < 10 else f"{figure:.1f}" for figure in figures),
                trial.input_size,
            ]
        )
    return rows


def axis_table(results: Results, points: list[Trial]) -> list[list[str]]:
    """The points' values on the space's axes, to go beside `figure_table`, which has the input."""
    axes = [name for name in results.settings.space.vary if name != "image_size"]
    return [axes, *([str(trial.params.get(name, "")) for name in axes] for trial in points)]


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(cells) + " |\n"

    heading, *body = (line(map(markdown_text, row)) for row in rows)
    return heading + line("---" for _ in rows[0]) + "".join(body)


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_<>\[\]|$&~!#])", r"\\\1", " ".join(text.split()))


def write_trials_csv(path: Path, trials: list[Trial], axes: Sequence[str]) -> None:
    columns = ["trial", "state", "ap", "ap50", "latency_ms", "p99_ms", "spread", "energy_mj"]
    columns += ["parameters", "macs", "size_bytes", "input_size", *axes, "seconds", "flags"]
    columns += ["reason", "role", "name", "voc_ap50", "test_score"]
    rows = map(trial_json, trials)
    write_csv(path, columns, (r | r["params"] | {"flags": ", ".join(r["flags"])} for r in rows))


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    with replacing(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_inert, columns))
        writer.writerows([_inert(row.get(column)) for column in columns] for row in rows)


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula else cell
