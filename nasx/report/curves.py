"""Figures of a score against a cost, fit for a paper: PNG, SVG and PDF."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from matplotlib.transforms import Bbox

from nasx.report.fonts import legible, make_legible
from nasx.report.plots import figure_file

FORMATS = (".png", ".svg", ".pdf")
_SIDES = ((-1, 1), (1, -1), (0, 1), (-1, 0), (0, -1), (1, 0), (1, 1), (-1, -1))
_MOST_LABELS = 60
_BACKING = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 0.3}


@dataclass(frozen=True)
class Series:
    """Points that share a colour, a marker and an entry in the legend."""

    name: str
    points: Sequence[tuple[float, float]]
    colour: str
    marker: str = "o"
    line: str = ""  # matplotlib's drawstyle, if the points are joined
    hollow: bool = False
    labels: Sequence[str] = ()
    intervals: Sequence[list[float] | None] = ()


@dataclass(frozen=True)
class Panel:
    """One pair of axes, with their labels and a line about the data."""

    x: str
    y: str
    about: str
    series: list[Series] = field(default_factory=list)
    budget: float | None = None  # on the x axis


def plot_panels(
    stem: Path, title: str, panels: Sequence[Panel], formats: Sequence[str] = FORMATS
) -> list[Path]:
    """Side by side, each with axes of its own: what shares a panel can be compared."""
    files = [stem.with_name(stem.name + ending) for ending in formats]
    with figure_file(files, 0.8 + 6.7 * len(panels), 5.2) as figure:
        figure.suptitle(textwrap.fill(legible(title), 70 * len(panels)))
        drawn = list(zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True))
        for axes, panel in drawn:
            _draw(axes, panel)
        make_legible(figure)
        figure.draw_without_rendering()
        figure.set_layout_engine("none")  # settled, so that the labels stay where they are put
        for axes, panel in drawn:
            _label(axes, panel.series)
    return files


def _draw(axes: Axes, panel: Panel) -> None:
    handles, shown = [], [series for series in panel.series if series.points]
    for series in shown:
        xs, ys = np.array(series.points).T
        style: dict[str, Any] = (
            {"drawstyle": series.line, "lw": 1.2} if series.line else {"linestyle": ""}
        )
        face = "white" if series.hollow else series.colour
        handles += axes.plot(
            xs, ys, marker=series.marker, color=series.colour, markerfacecolor=face, **style
        )
        for x, ends in zip(xs, series.intervals, strict=False):
            if ends:
                axes.vlines(x, ends[0], ends[1], series.colour, linewidth=1, alpha=0.4)
    names = [legible(textwrap.shorten(series.name, 44)) for series in shown]
    if panel.budget:
        handles.append(axes.axvline(panel.budget, color="black", linestyle="--", linewidth=1))
        names.append(f"Budget, {panel.budget:.4g} ms")
    axes.set(xscale="log", xlabel=panel.x, ylabel=panel.y)
    axes.margins(0.1, 0.1)
    axes.set_ylim(bottom=max(axes.get_ylim()[0], -0.01))
    low, high = axes.get_xlim()
    ticks = (1,) if high > 300 * low else (1, 2, 5) if high > 8 * low else (1, 1.5, 2, 3, 5, 7)
    axes.xaxis.set_major_locator(LogLocator(subs=ticks) if high > 3 * low else MaxNLocator(6))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid()
    axes.set_title(textwrap.fill(legible(panel.about), 100), fontsize=8, color="#555555")
    columns = 3 if max(map(len, names), default=0) < 26 else 2
    axes.legend(
        handles, names, loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=columns, fontsize=9
    )


def _label(axes: Axes, everything: list[Series]) -> None:
    """Each label at a free place that is nearer to its own point than to any other.

    Of those places it takes the first that the fewest lines cross.
    """
    centres = axes.transData.transform([p for series in everything for p in series.points])
    taken = [Bbox([centre - 6, centre + 6]) for centre in centres]
    joined = [line for line in axes.lines if line.get_linestyle() != "None"]
    lines = [axes.transData.transform_path(line.get_path()) for line in joined]
    frame = axes.get_window_extent()
    for series in everything:
        for text, point in list(zip(series.labels, series.points, strict=False))[:_MOST_LABELS]:
            label = axes.annotate(text, point, (0, 0), textcoords="offset points", fontsize=8)
            label.set(color=series.colour, ha="center", va="center", bbox=_BACKING)
            make_legible(label)
            own = axes.transData.transform(point)
            half = np.array(label.get_window_extent().size) / 2
            places = []
            for side in _SIDES:
                offset = np.array(side) * (half + (7 if all(side) else 9))
                box = Bbox([own + offset - half, own + offset + half])
                gaps = np.square((np.abs(centres - own - offset) - half).clip(0)).sum(1)
                nearest = np.allclose(centres[gaps.argmin()], own)
                inside = frame.contains(*box.p0) and frame.contains(*box.p1)
                if nearest and inside and not box.count_overlaps(taken):
                    crossed = sum(line.intersects_bbox(box, filled=False) for line in lines)
                    places.append((crossed, offset, box))
            if not places:
                label.remove()  # anywhere else it would seem to name another point
                continue
            _, offset, box = min(places, key=lambda place: place[0])
            label.set_position(tuple(offset * 72 / axes.figure.dpi))
            taken.append(box)
