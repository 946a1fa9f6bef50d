"""A study's report folder: its tables, its figures and its page."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nasx.common.errors import NasxError
from nasx.common.files import json_bytes, read_json
from nasx.common.outputs import RECEIPTS, check_writable, claim, remove_output, write_output
from nasx.report import tables
from nasx.report.curves import FORMATS
from nasx.report.fronts import plot_fronts
from nasx.report.html import write_page
from nasx.search.recommendation import Adviser
from nasx.study.folder import Study
from nasx.study.results import Results
from nasx.study.trial import Trial
from nasx.study.view import COSTS

_ALWAYS_PLOTTED = ("latency", "params", "flops")
_TABLES = ("front.csv", "trials.csv", "front.md")
_RESULTS, _PAGE = "results.json", "index.html"
_OWN_KEYS = {"study", "device", "front", "trials", "other_devices"}  # of results.json
_WRITING_S = 60  # that it may take to write a report, or to copy it


def write_report(results: Results, folder: Path, published: bool) -> list[Path]:
    """Write the whole report, or nothing if one of its names holds a file of the user's."""
    views = {folder: results}
    views |= {folder / f"device-{other.device.key}": other for other in results.other_devices}
    samples = {
        f"samples/{file.name}": file
        for file in sorted(Study(results.study).samples.glob("[0-9].jpg"))
    }
    tops = [folder / name for name in (_RESULTS, _PAGE)]
    if _lost_its_receipts(folder):
        paths = [path for place in views for path in _view_paths(place, list(COSTS))]
        paths += tops + [folder / name for name in samples]
        claim(path for path in paths if _written_with(path, folder / _RESULTS))
    check_writable(tops + [folder / name for name in samples])
    check_writable(path for place in views for path in _view_paths(place, _plotted(results)))

    files = [file for place, view in views.items() for file in _write_view(view, place, published)]
    for name, file in samples.items():
        write_output(folder / name, file.read_bytes())
    write_output(folder / _RESULTS, json_bytes(tables.results_json(results)))
    write_page(folder / _PAGE, results, list(samples))
    return files + tops


def write_figures(studies: Sequence[Results], folder: Path, published: bool) -> list[Path]:
    """The fronts of these studies against each cost that is plotted."""
    files = []
    for x in _plotted(studies[0]):
        written = plot_fronts(folder / f"ap_{x}", studies, x, published)
        if not written:
            # An earlier figure would no longer match the tables.
            for path in _figure_paths(folder, [x]):
                remove_output(path)
        files += written
    return files


def _written_with(path: Path, other: Path) -> bool:
    """A file of another time than the rest of its report was made or edited by the user."""
    return path.is_file() and abs(path.stat().st_mtime - other.stat().st_mtime) < _WRITING_S


def _lost_its_receipts(folder: Path) -> bool:
    """Whether the folder has no receipts, but a results.json that nasx wrote."""
    if (folder / RECEIPTS).exists():
        return False
    with suppress(NasxError, TypeError):
        return set(read_json(folder / _RESULTS)) >= _OWN_KEYS
    return False


def _plotted(results: Results) -> list[str]:
    return list(dict.fromkeys([*_ALWAYS_PLOTTED, results.x]))


def _figure_paths(folder: Path, costs: list[str]) -> list[Path]:
    return [folder / f"ap_{x}{ending}" for x in costs for ending in FORMATS]


def _view_paths(folder: Path, costs: list[str]) -> list[Path]:
    return [folder / name for name in _TABLES] + _figure_paths(folder, costs)


def _write_view(results: Results, folder: Path, published: bool) -> list[Path]:
    front_csv, trials_csv, front_md = (folder / name for name in _TABLES)
    tables.write_csv(front_csv, results.dataframe(results.front))
    tables.write_csv(trials_csv, results.dataframe())
    write_output(front_md, _markdown(results, results.front))
    return [front_csv, trials_csv, front_md, *write_figures([results], folder, published)]


def _markdown(results: Results, front: list[Trial]) -> str:
    figures, axes = tables.figure_table(Adviser(results), front), tables.axis_table(results, front)
    table = tables.markdown_table([left + right for left, right in zip(figures, axes, strict=True)])
    return f"{table}\n{results.device.caution}\n" if results.predicted else table
