"""Reading a study."""

from pathlib import Path

from nasx.api.datasets import REPORTS
from nasx.common.errors import NasxError
from nasx.report.tables import write_csv
from nasx.study.folder import Study
from nasx.study.results import Results, front_of


def pareto(
    study: str | None = None, *, x: str = "latency", max_latency_ms: float | None = None
) -> Results:
    """A study's front of AP against `x`. It works while the search is running."""
    if max_latency_ms is not None and not max_latency_ms > 0:
        raise NasxError(f"--max-latency must be above 0 ms, not {max_latency_ms:g}.")
    return Results.read(Study.open(study), x, max_latency_ms)


def write_report(results: Results, folder: Path | None = None) -> list[Path]:
    """CSV tables and plots, in reports/NAME unless `folder` is given."""
    from nasx.report.plots import plot_front

    folder = folder or REPORTS / results.study
    files = [folder / "front.csv", folder / "trials.csv"]
    for file, trials in zip(files, (results.front, results.trials), strict=True):
        write_csv(file, trials, list(results.settings.space.vary))
    for x in dict.fromkeys(["latency", "params", "flops", results.x]):
        file = folder / f"ap_{x}.png"
        if front_of(results.trials, x, results.max_latency_ms):
            plot_front(file, results, x)
            files.append(file)
        else:
            file.unlink(missing_ok=True)  # it would no longer match the tables
    for other in results.other_devices:
        files += write_report(other, folder / f"device-{other.device.key}")
    return files
