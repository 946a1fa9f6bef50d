"""Reading a study."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nasx.api.datasets import REPORTS
from nasx.common.errors import NasxError
from nasx.common.files import digest
from nasx.report.notebook import Results
from nasx.study.folder import Study
from nasx.study.view import latency_limit_ms

_TAKEN = ("papers", "datasets", "replay")  # folders in reports/ that other commands write


def pareto(
    study: str | None = None,
    *,
    x: str | None = None,
    max_latency_ms: float | None = None,
    min_fps: float | None = None,
    speedup: float | None = None,
    min_ap: float | None = None,
    overhead_ms: float = 0.0,
) -> Results:
    """A study's front against `x`, by default its own objective. It works during the search.

    `overhead_ms` is what the rest of the user's pipeline takes out of the budget.
    """
    for flag, value in ("max-latency", max_latency_ms), ("min-fps", min_fps), ("speedup", speedup):
        if value is not None and not 0 < value < math.inf:
            raise NasxError(f"--{flag} must be above 0, not {value:g}.")
    if min_ap is not None and not 0 < min_ap <= 1:
        raise NasxError(f"--min-ap is a fraction above 0 and up to 1, as in 0.4, not {min_ap:g}.")
    if not 0 <= overhead_ms < math.inf:
        raise NasxError(f"--overhead-ms must be 0 or more, not {overhead_ms:g}.")
    budget_ms = latency_limit_ms(max_latency_ms, min_fps)
    results = Results.read(Study.open(study), x, budget_ms, speedup, min_ap)
    if not overhead_ms:
        return results
    if not results.max_latency_ms:
        raise NasxError("--overhead-ms is taken off a budget. Give --max-latency or --min-fps too.")
    if overhead_ms >= results.max_latency_ms:
        raise NasxError(
            f"--overhead-ms {overhead_ms:g} leaves nothing of {results.max_latency_ms:.4g} ms."
        )

    others = tuple(other.less(overhead_ms) for other in results.other_devices)
    return replace(results.less(overhead_ms), other_devices=others)


def write_report(
    results: Results, folder: Path | None = None, *, published: bool = False
) -> list[Path]:
    """Tables, figures and index.html, in reports/NAME unless `folder` is given."""
    from nasx.report import files

    name = f"{results.study}-study" if results.study in _TAKEN else results.study
    return files.write_report(results, folder or REPORTS / name, published)


def write_overlay(
    studies: Sequence[Results], folder: Path | None = None, *, published: bool = False
) -> list[Path]:
    """Figures of several studies' fronts. Those that do not compare get axes of their own."""
    from nasx.report import files

    name = "+".join(results.study for results in studies)
    folder = folder or REPORTS / (name if len(name.encode()) < 200 else f"overlay-{digest(name)}")
    return files.write_figures(studies, folder, published)
