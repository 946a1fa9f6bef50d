"""A study as plain rows: for the terminal, CSV and JSON."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nasx.common.files import replacing
from nasx.devices.records import Setup
from nasx.study.records import Trial
from nasx.study.results import COSTS, Results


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
    return {
        "study": results.study,
        "device": device_json(results.device),
        "x": results.x,
        "front": list(map(trial_json, results.front)),
        "trials": list(map(trial_json, results.trials)),
        "other_devices": list(map(results_json, results.other_devices)),
    }


def front_table(results: Results) -> list[list[str]]:
    """A heading row, then a row a point. An axis that the other columns give is left out."""
    extra = COSTS[results.x] if results.x in ("size", "energy") else None
    axes = [name for name in results.settings.space.vary if name != "image_size"]
    heading = ["trial", "AP", "AP50", "ms", "IQR", "Mparam", "GFLOP"]
    heading += [extra.unit] if extra else []
    rows = [[*heading, "input", *(name.split(".")[-1].removesuffix("_ratio") for name in axes)]]
    for trial in results.front:
        measured = trial.measurement
        assert measured
        figures = [
            COSTS["params"].of(trial),
            COSTS["flops"].of(trial),
            *([extra.of(trial)] if extra else []),
        ]
        rows.append(
            [
                str(trial.trial),
                f"{trial.ap:.3f}",
                f"{trial.ap50:.3f}",
                f"{measured.latency_ms:.2f}" + "*" * bool(measured.flags),
                "" if measured.spread is None else f"{measured.spread:.0%}",
                *(f"{figure:.3f}" if (figure or 0) < 10 else f"{figure:.1f}" for figure in figures),
                trial.input_size,
                *(str(trial.params.get(name, "")) for name in axes),
            ]
        )
    return rows


def write_csv(path: Path, trials: list[Trial], axes: Sequence[str]) -> None:
    columns = ["trial", "state", "ap", "ap50", "latency_ms", "p99_ms", "spread", "energy_mj"]
    columns += [
        "parameters",
        "macs",
        "size_bytes",
        "input_size",
        *axes,
        "seconds",
        "flags",
        "reason",
    ]
    with replacing(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        for row in map(trial_json, trials):
            row |= row["params"] | {"flags": ", ".join(row["flags"])}
            writer.writerow(_inert(row.get(column)) for column in columns)


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula else cell
