"""A finished search as a CSV table: `ap`, `latency_ms`, and a column for each parameter."""

import io
import math
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from nasx.common.errors import NasxError, suggest
from nasx.common.files import MB, read_text
from nasx.spec.axis import Axis, Params, Value

if TYPE_CHECKING:
    import pandas

MAX_ROWS, MAX_COLUMNS, MAX_NAMES = 100_000, 50, 200
_RESULTS = ("ap", "latency_ms")
_SUMMARIES = ("total", "totals", "grand total", "sum", "average", "mean")
_SEPARATORS = ",;\t"
_DECIMAL_COMMA = r"^([-+]?\d+),(\d+(?:[eE][-+]?\d+)?)$"
_MAYBE_THOUSANDS = r"[1-9]\d{0,2},\d{3}"


@dataclass(frozen=True)
class Table:
    """Each row's parameters and results, and the axes that the parameters span."""

    axes: dict[str, Axis]
    params: list[Params]
    aps: list[float]
    latencies_ms: list[float]

    @classmethod
    def read(cls, path: Path) -> Self:
        cells = _read_cells(path)
        aps, latencies_ms = (_results(path, name, cells.pop(name)) for name in _RESULTS)
        values = {
            name: _values(path, name, cells[name].tolist())
            for name in cells.columns
            if any(cells[name])
        }
        if not values:
            raise NasxError(f"{path} has no column of parameters beside ap and latency_ms.")
        params = [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]
        first_lines: dict[tuple[Value, ...], int] = {}
        for line, point in zip(cells.index, params, strict=True):
            first_line = first_lines.setdefault(tuple(point.values()), line)
            if first_line != line:
                raise NasxError(
                    f"{path}: lines {first_line} and {line} have the same parameters. Keep one, or "
                    "add a column that tells them apart."
                )
        axes = {name: _axis(path, name, column) for name, column in values.items()}
        return cls(axes, params, aps, latencies_ms)


def _read_cells(path: Path) -> "pandas.DataFrame":
    """The rows that are not blank, as text, under their headings and indexed by line."""
    import pandas

    text = "\n".join(unicodedata.normalize("NFKC", read_text(path, 20 * MB)).splitlines())
    first_line = text.lstrip().partition("\n")[0]
    separator = max(_SEPARATORS, key=first_line.count)
    too_large = NasxError(
        f"{path} is past the limit of {MAX_ROWS:,} rows and {MAX_COLUMNS} columns."
    )
    widest = max(line.count(separator) for line in text.split("\n")) + 1
    if widest > 2 * MAX_COLUMNS:
        raise too_large
    try:
        # With a column for every cell of the longest line, no row can be cut short unseen.
        cells = pandas.read_csv(
            io.StringIO(text),
            sep=separator,
            names=range(widest),
            dtype=str,
            keep_default_na=False,
            engine="python",  # It alone tells a cell that is missing from one that is empty.
            skip_blank_lines=False,
            skipinitialspace=True,
            nrows=2 * MAX_ROWS + 2,
        )
    except (pandas.errors.ParserError, pandas.errors.EmptyDataError) as error:
        raise NasxError(f"{path} is not CSV: {str(error).strip()}.") from error
    cells = cells.map(str.strip, na_action="ignore").astype(object).set_axis(cells.index + 1)
    cells = cells[(cells.fillna("") != "").any(axis=1)]
    if len(cells) < 2:
        raise NasxError(f"{path} needs a heading and at least one row.")
    if len(cells) > MAX_ROWS + 1 or cells.iloc[0].count() > MAX_COLUMNS:
        raise too_large
    rows = _under_headings(path, cells)
    return rows if separator == "," else _with_decimal_points(path, rows)


def _under_headings(path: Path, cells: "pandas.DataFrame") -> "pandas.DataFrame":
    headings = [
        name.lower() if name.lower() in _RESULTS else name for name in cells.iloc[0].fillna("")
    ]
    rows = cells.iloc[1:].set_axis(headings, axis=1)
    for name in _RESULTS:
        if name not in headings:
            hint = f"That row must be the heading. {suggest(name, headings)}"
            raise NasxError(f"{path} has no column '{name}' in its first row. {hint}")
    *labels, last_label = rows.iloc[:, 0]
    if last_label.lower().rstrip(":") in _SUMMARIES and last_label not in labels:
        line = rows.index[-1]
        raise NasxError(f"{path}, line {line} is a '{last_label}' row, and no model. Leave it out.")
    width = int(cells.iloc[0].count())
    # A column without a name is the row number that pandas writes, or a trailing separator.
    named = rows.loc[:, rows.columns != ""]
    misfits = named.isna().any(axis=1) | (rows.iloc[:, width:].fillna("") != "").any(axis=1)
    if misfits.any():
        line = misfits.idxmax()
        found = rows[misfits].iloc[0].count()
        raise NasxError(f"{path}, line {line} has {found} cells under {width} headings.")
    rows = named
    if rows.columns.has_duplicates:
        raise NasxError(
            f"{path} has two columns named '{rows.columns[rows.columns.duplicated()][0]}'."
        )
    return rows


def _with_decimal_points(path: Path, rows: "pandas.DataFrame") -> "pandas.DataFrame":
    """Where semicolons or tabs part the cells, a comma in a number is its decimal mark."""
    with_comma = [cell for cell in rows.to_numpy().flat if re.match(_DECIMAL_COMMA, cell)]
    if with_comma and all(re.fullmatch(_MAYBE_THOUSANDS, cell) for cell in with_comma):
        raise NasxError(
            f"{path}: '{with_comma[0]}' could have a decimal comma or a thousands separator. Write "
            "decimals with a point, and thousands without a separator."
        )
    with_point = [
        cell for cell in rows.to_numpy().flat if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", cell)
    ]
    if with_comma and with_point:
        raise NasxError(
            f"{path} has both '{with_comma[0]}' and '{with_point[0]}'. Write thousands without a "
            "separator."
        )
    return rows.replace(_DECIMAL_COMMA, r"\1.\2", regex=True)


def _results(path: Path, name: str, cells: "pandas.Series[str]") -> list[float]:
    values = []
    for line, cell in cells.items():
        value = _number(cell)
        if value is None or value < 0 or (name == "latency_ms" and not value):
            raise NasxError(
                f"{path}, line {line}: {name} is '{cell}'. Give a positive number, with a point "
                "for decimals and no unit, or leave the row out."
            )
        values.append(value)
    return values


def _number(cell: str) -> float | None:
    try:
        value = float(cell)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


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
