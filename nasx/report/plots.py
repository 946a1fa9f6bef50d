"""Figures, by matplotlib."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from matplotlib.transforms import Bbox
from numpy.typing import NDArray

from nasx.common.files import replacing
from nasx.data.demo import DEMO
from nasx.data.images import Pixels
from nasx.study.results import COSTS, Results, front_of

BLUE, ORANGE, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#999999"  # Okabe and Ito's
_STYLE: Any = {
    "text.parse_math": False,  # a name such as $x_1$ stays as it is
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e6e6e6",
    "axes.axisbelow": True,
    "legend.frameon": False,
}
_LABEL_PLACES = ((-9, 8), (9, -10), (0, 12), (-15, 0), (0, -13), (15, 0), (-18, 17), (18, -19))


@contextmanager
def _figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    with matplotlib.rc_context(_STYLE), replacing(path) as scratch:
        figure = Figure((width, height), dpi=130, layout="constrained")
        yield figure
        figure.savefig(scratch)


def plot_front(path: Path, results: Results, x: str) -> None:
    cost, settings = COSTS[x], results.settings
    front = front_of(results.trials, x, results.max_latency_ms)
    others = [t for t in results.trials if t.state == "complete" and cost.of(t) and t not in front]
    xs, ys = np.array([(cost.of(t), t.ap) for t in front]).T
    with _figure(path, 7.5, 4.8) as figure:
        axes = figure.subplots()
        axes.step(xs, ys, "o-", where="post", color=BLUE, label="Pareto front, by trial", zorder=3)
        if others:
            points = np.array([(cost.of(t), t.ap) for t in others]).T
            axes.plot(*points, "o", color=GREY, markerfacecolor="none", label="Other trials")
        axes.set(
            xscale="log",
            xlabel=f"{cost.name[0].upper()}{cost.name[1:]} ({cost.unit})",
            ylabel="Validation AP (IoU 0.5:0.95)",
        )
        axes.margins(0.08, 0.1)
        axes.set_ylim(bottom=max(axes.get_ylim()[0], -0.01))
        low, high = axes.get_xlim()
        ticks = (1,) if high > 300 * low else (1, 2, 5) if high > 8 * low else (1, 1.5, 2, 3, 5, 7)
        axes.xaxis.set_major_locator(LogLocator(subs=ticks) if high > 3 * low else MaxNLocator(6))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.grid()
        data = "generated demo data" if settings.data == DEMO else Path(settings.data).name
        about = data + f", {settings.epochs} epochs a trial" * bool(settings.epochs)
        about += f"; {results.device}" if x in ("latency", "energy") else ""
        figure.suptitle(f"{results.study}: AP against {cost.name}")
        axes.set_title(textwrap.fill(about, 110), fontsize=8, color="#555555")
        figure.legend(loc="outside lower center", ncols=2)
        figure.draw_without_rendering()
        _label(axes, [str(t.trial) for t in front], xs, ys)


def _label(axes: Axes, texts: list[str], xs: NDArray[Any], ys: NDArray[Any]) -> None:
    """Each label at the first free place that is nearer to its own point than to any other."""
    centres = axes.transData.transform(np.vstack([line.get_xydata() for line in axes.lines]))
    taken = [Bbox([centre - 6, centre + 6]) for centre in centres]
    for point, (text, x, y) in enumerate(zip(texts, xs, ys, strict=True)):
        label = axes.annotate(
            text, (x, y), (0, 0), textcoords="offset points", ha="center", va="center", color=BLUE
        )
        label.set(fontsize=9, in_layout=False)
        for place in _LABEL_PLACES:
            label.set_position(place)
            box = label.get_window_extent()
            nearest = np.square(centres - box.get_points().mean(0)).sum(1).argmin()
            if nearest == point and not box.count_overlaps(taken):
                taken.append(box)
                break
        else:
            label.remove()  # anywhere else it would seem to name another point


def plot_history(path: Path, title: str, history: Sequence[Mapping[str, Any]]) -> None:
    with _figure(path, 10, 4) as figure:
        losses, scores = figure.subplots(1, 2)
        curves = [
            (losses, "box_loss", "Box", BLUE, "-"),
            (losses, "objectness_loss", "Objectness", ORANGE, "--"),
            (losses, "class_loss", "Class", GREEN, ":"),
            (scores, "ap", "AP (IoU 0.5:0.95)", BLUE, "o-"),
            (scores, "ap50", "AP50", ORANGE, "s--"),
        ]
        for axes, key, label, colour, style in curves:
            points = [(row["epoch"], row[key]) for row in history if row[key] is not None]
            style = style if len(history) > 1 else "o"
            axes.plot(*zip(*points, strict=True), style, color=colour, label=label, markersize=4)
        for axes, label in (losses, "Training loss"), (scores, "Validation score"):
            axes.set(xlabel="Epoch", ylabel=label, xlim=(0, len(history) + 0.5), ylim=(0, None))
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.grid()
            axes.legend()
        figure.suptitle(title)


def plot_heatmaps(path: Path, pixels: Pixels, maps: Mapping[str, Sequence[NDArray[Any]]]) -> None:
    """A row for each part of the network: the image, then the largest activation at each scale."""
    height = 3 * min(pixels.shape[0] / pixels.shape[1], 1.5) + 0.4
    with _figure(path, 13, len(maps) * height) as figure:
        for row, (part, scales) in zip(figure.subplots(len(maps), 4), maps.items(), strict=True):
            row[0].imshow(pixels)
            row[0].set_title("Image")
            for axes, stride, values in zip(row[1:], (8, 16, 32), scales, strict=True):
                figure.colorbar(axes.imshow(values, cmap="viridis"), shrink=0.7)
                axes.set_title(f"After the {part}, stride {stride}")
            for axes in row:
                axes.set_axis_off()
