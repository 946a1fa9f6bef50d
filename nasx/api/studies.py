"""Reading a study."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nasx.api.datasets import REPORTS
from nasx.common.errors import NasxError
from nasx.common.files import digest, write_json, write_text
from nasx.report import tables
from nasx.report.advice import Adviser
from nasx.study.folder import Study
from nasx.study.results import Results

_PLOTTED = ("latency", "params", "flops")
_TAKEN = ("papers", "datasets", "replay")  # folders in reports/ that other commands write


def pareto(
    study: str | None = None,
    *,
    x: str | None = None,
    max_latency_ms: float | None = None,
    min_fps: float | None = None,
    overhead_ms: float = 0.0,
) -> Results:
    """A study's front against `x`, by default its own objective. It works during the search.

    `overhead_ms` is what the rest of the user's pipeline takes out of the budget.
    """
    for flag, value in ("max-latency", max_latency_ms), ("min-fps", min_fps):
        if value is not None and not 0 < value < math.inf:
            raise NasxError(f"--{flag} must be above 0, not {value:g}.")
    if not 0 <= overhead_ms < math.inf:
        raise NasxError(f"--overhead-ms must be 0 or more, not {overhead_ms:g}.")
    budget_ms = min(filter(None, [max_latency_ms, min_fps and 1000 / min_fps]), default=None)
    results = Results.read(Study.open(study), x, budget_ms)
    if not overhead_ms:
        return results
    if not results.max_latency_ms:
        raise NasxError("--overhead-ms is taken off a budget. Give --max-latency or --min-fps too.")
    if overhead_ms >= results.max_latency_ms:
        raise NasxError(
            f"--overhead-ms {overhead_ms:g} leaves nothing of {results.max_latency_ms:.4g} ms."
        )

    def less(view: Results) -> Results:
        if not view.max_latency_ms:
            return view
        left_ms = view.max_latency_ms - overhead_ms
        return replace(view, max_latency_ms=left_ms, overhead_ms=overhead_ms)

    return replace(less(results), other_devices=tuple(map(less, results.other_devices)))


def write_report(
    results: Results, folder: Path | None = None, *, published: bool = False
) -> list[Path]:
    """Tables, figures and index.html, in reports/NAME unless `folder` is given."""
    from nasx.report.html import write_page

    folder = folder or REPORTS / (results.study + "-study" * (results.study in _TAKEN))
    files = _write_view(results, folder, published)
    for other in results.other_devices:
        files += _write_view(other, folder / f"device-{other.device.key}", published)
    write_json(folder / "results.json", tables.results_json(results))
    write_page(folder / "index.html", results)
    return [*files, folder / "results.json", folder / "index.html"]


def write_overlay(
    studies: Sequence[Results], folder: Path | None = None, *, published: bool = False
) -> list[Path]:
    """Figures of several studies' fronts. Those that do not compare get axes of their own."""
    name = "+".join(results.study for results in studies)
    folder = folder or REPORTS / (name if len(name.encode()) < 200 else f"overlay-{digest(name)}")
    return _write_figures(studies, folder, published)


def _write_view(results: Results, folder: Path, published: bool) -> list[Path]:
    files = [folder / "front.csv", folder / "trials.csv", folder / "front.md"]
    for file, trials in zip(files, (results.front, results.trials), strict=False):
        tables.write_trials_csv(file, trials, list(results.settings.space.vary))
    parts = []
    for points in [results.front] + [results.finalists] * bool(results.finalists):
        halves = tables.figure_table(Adviser(results), points), tables.axis_table(results, points)
        parts.append(tables.markdown_table([a + b for a, b in zip(*halves, strict=True)]))
    write_text(files[2], "\nFinalists:\n\n".join(parts))
    return files + _write_figures([results], folder, published)


def _write_figures(studies: Sequence[Results], folder: Path, published: bool) -> list[Path]:
    from nasx.report.curves import FORMATS
    from nasx.report.fronts import plot_fronts

    files = []
    for x in dict.fromkeys([*_PLOTTED, studies[0].x]):
        written = plot_fronts(folder / f"ap_{x}", studies, x, published)
        for ending in () if written else FORMATS:
            (folder / f"ap_{x}{ending}").unlink(missing_ok=True)  # it would not match the tables
        files += written
    return files
