"""A finished search as a CSV table: `ap`, `latency_ms`, and a column for each parameter."""

import csv
import io
import math
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from nasx.common.errors import NasxError, suggest
from nasx.common.files import MB, read_text
from nasx.spec.axis import Axis, Params, Value

MAX_ROWS, MAX_COLUMNS, MAX_NAMES = 100_000, 50, 200
_RESULTS = ("ap", "latency_ms")
_SUMMARIES = ("total", "totals", "grand total", "sum", "average", "mean")


@dataclass(frozen=True)
class Table:
    axes: dict[str, Axis]
    params: list[Params]
    aps: list[float]
    latencies_ms: list[float]

    @classmethod
    def read(cls, path: Path) -> Self:
        heading, lines = _cells(path)
        columns = {name: [cells[i] for _, cells in lines] for i, name in enumerate(heading)}
        for name in _RESULTS:
            for (line, _), cell in zip(lines, columns[name], strict=True):
                if (value := _number(cell)) is None or value < 0 or (name != "ap" and not value):
                    raise NasxError(
                        f"{path}, line {line}: {name} is '{cell}'. Give a positive number, with a "
                        "point for decimals and no unit, or leave the row out."
                    )
        aps, latencies_ms = (list(map(float, columns.pop(name))) for name in _RESULTS)
        values = {name: _values(path, name, cells) for name, cells in columns.items() if any(cells)}
        if not values:
            raise NasxError(f"{path} has no column of parameters beside ap and latency_ms.")
        params = [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]
        first: dict[tuple[Value, ...], int] = {}
        for (line, _), point in zip(lines, params, strict=True):
            if (twin := first.setdefault(tuple(point.values()), line)) != line:
                raise NasxError(
                    f"{path}: lines {twin} and {line} have the same parameters. Keep one, or add a "
                    "column that tells them apart."
                )
        axes = {name: _axis(path, name, column) for name, column in values.items()}
        return cls(axes, params, aps, latencies_ms)


def _cells(path: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The heading, and each row that is not blank with its line number."""
    text = unicodedata.normalize("NFKC", read_text(path, 20 * MB))
    reader = csv.reader(io.StringIO(text, newline=""), skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise NasxError(f"{path}, line {reader.line_num} is not CSV: {error}.") from error
    rows = [row for row in rows if any(row[1])]
    if len(rows) < 2:
        raise NasxError(f"{path} needs a heading and at least one row.")
    (_, heading), *rows = rows
    heading = [name.lower() if name.lower() in _RESULTS else name for name in heading]
    if len(rows) > MAX_ROWS or len(heading) > MAX_COLUMNS:
        raise NasxError(f"{path} is past the limit of {MAX_ROWS:,} rows and {MAX_COLUMNS} columns.")
    for name in _RESULTS:
        if name not in heading:
            hint = suggest(name, heading, list_all=False) or (
                "That row must be the heading, with commas between the columns."
            )
            raise NasxError(f"{path} has no column '{name}' in its first row. {hint}")
    (line, (label, *_)), above = rows[-1], {cells[0] for _, cells in rows[:-1]}
    if label.lower().rstrip(":") in _SUMMARIES and label not in above:
        raise NasxError(f"{path}, line {line} is a '{label}' row, and no model. Leave it out.")
    for line, cells in rows:
        if any(cells[len(heading) :]) or any(heading[len(cells) :]):
            raise NasxError(
                f"{path}, line {line} has {len(cells)} cells under {len(heading)} headings."
            )
    # A column without a name is the row number that pandas writes, or a trailing comma.
    named = [i for i, name in enumerate(heading) if name]
    for i in named:
        if heading.index(heading[i]) != i:
            raise NasxError(f"{path} has two columns named '{heading[i]}'.")
    return [heading[i] for i in named], [(n, [cells[i] for i in named]) for n, cells in rows]


def _number(cell: str) -> float | None:
    try:
        return value if math.isfinite(value := float(cell)) else None
    except ValueError:
        return None


def _values(path: Path, name: str, cells: list[str]) -> list[Value]:
    """Numbers or names. An empty cell is a parameter that does not apply."""
    numbers = list(map(_number, cells))
    words = [cell for cell, number in zip(cells, numbers, strict=True) if cell and number is None]
    mostly_numbers = 2 * len(words) < sum(map(bool, cells))
    for word in words:
        if _number(word.replace(",", ".")) is not None:
            raise NasxError(f"{path}: {name} has '{word}'. Write decimals with a point.")
        if mostly_numbers:
            raise NasxError(
                f"{path}: {name} has '{word}' among its numbers. Give a number, or leave the cell "
                "empty where the parameter does not apply."
            )
    return [cell if n is None else n for cell, n in zip(cells, numbers, strict=True)]


def _axis(path: Path, name: str, column: list[Value]) -> Axis:
    choices = tuple(dict.fromkeys(column))
    if len(choices) <= MAX_NAMES:
        return Axis(choices=choices)
    numbers = [value for value in choices if isinstance(value, float)]
    if len(numbers) < len(choices):
        raise NasxError(
            f"{path}: {name} has {len(choices):,} different names, past the limit of {MAX_NAMES}. "
            "If it only labels the rows, leave it out."
        )
    return Axis(low=min(numbers), high=max(numbers), log=min(numbers) > 0)
