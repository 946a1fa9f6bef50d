"""Figures, by matplotlib."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from nasx.common.files import replacing
from nasx.common.outputs import writing_output
from nasx.common.progress import count
from nasx.data.images import Pixels
from nasx.report.fonts import make_legible

BLUE, ORANGE, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#777777"  # Okabe and Ito's
COLOURS = (BLUE, ORANGE, GREEN, "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^DvP<X"
Writer = Callable[[Path], AbstractContextManager[Path]]
_STYLE: Any = {
    "text.parse_math": False,  # a name such as $x_1$ stays as it is
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e6e6e6",
    "axes.axisbelow": True,
    "svg.hashsalt": "nasx",
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "legend.frameon": False,
}
_UNDATED: Any = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}


@contextmanager
def figure_file(
    paths: Sequence[Path], width: float, height: float, writing: Writer = writing_output
) -> Iterator[Figure]:
    """A figure that is saved to `paths` when the block ends. The same one gives the same bytes."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure((width, height), dpi=130, layout="constrained")
        yield figure
        make_legible(figure)
        for path in paths:
            with writing(path) as scratch:
                figure.savefig(scratch, metadata=_UNDATED.get(path.suffix))


def plot_replay(
    path: Path, title: str, curves: Sequence[Sequence[float]], *, is_shortfall: bool = False
) -> None:
    """Plot the hypervolume or the shortfall in AP by trial, from a curve for each seed."""
    low, middle, high = np.quantile(curves, [0, 0.5, 1], 0)
    trials = np.arange(len(middle)) + 1
    with figure_file([path], 7.5, 4.6) as figure:
        axes = figure.subplots()
        axes.plot(trials, middle, ".-", color=BLUE, label=f"Median of {count(len(curves), 'seed')}")
        axes.fill_between(
            trials, low, high, color=BLUE, alpha=0.15, lw=0, label="Lowest to highest"
        )
        axes.set(xlabel="Trials", title=title)
        if is_shortfall:
            axes.set_ylabel("AP short of the best row within the limit")
            axes.set_ylim(-0.002, high[len(high) // 5] + 0.02)
        else:
            axes.set_ylabel("Hypervolume (share of the whole table's)")
            axes.set_ylim(max(low[len(low) // 10] - 0.02, 0), 1.005)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid()
        axes.legend(loc="upper right" if is_shortfall else "lower right")


def plot_history(path: Path, title: str, history: Sequence[Mapping[str, Any]]) -> None:
    """Plot a training's losses and scores by epoch."""
    # A model's folder is nasx's own as a whole, so its files need no receipts.
    with figure_file([path], 10, 4, replacing) as figure:
        losses, scores = figure.subplots(1, 2)
        curves = [
            (losses, "box_loss", "Box", BLUE, "-"),
            (losses, "objectness_loss", "Objectness", ORANGE, "--"),
            (losses, "class_loss", "Class", GREEN, ":"),
            (scores, "ap", "AP (IoU 0.5:0.95)", BLUE, "o-"),
            (scores, "ap50", "AP50", ORANGE, "s--"),
        ]
        for axes, key, label, colour, style in curves:
            points = [(row["epoch"], row[key]) for row in history if row.get(key) is not None]
            style = style if len(points) > 1 else "o"
            axes.plot(*zip(*points, strict=True), style, color=colour, label=label, markersize=4)
        last = history[-1]["epoch"]
        for axes, label in (losses, "Training loss"), (scores, "Validation score"):
            axes.set(xlabel="Epoch", ylabel=label, xlim=(-0.5, last + 0.5), ylim=(0, None))
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.grid()
            axes.legend()
        figure.suptitle(title)


def plot_heatmaps(
    path: Path, pixels: Pixels, maps: Mapping[str, Mapping[int, NDArray[Any]]]
) -> None:
    """A row for each part of the network: the image, then the largest activation at each scale."""
    columns = 1 + len(maps["backbone"])
    height = 3 * min(pixels.shape[0] / pixels.shape[1], 1.5) + 0.4
    with figure_file([path], 1 + 3 * columns, len(maps) * height) as figure:
        rows = figure.subplots(len(maps), columns)
        for row, (part, scales) in zip(rows, maps.items(), strict=True):
            row[0].imshow(pixels)
            row[0].set_title("Image")
            for axes, (stride, values) in zip(row[1:], scales.items(), strict=False):
                figure.colorbar(axes.imshow(values, cmap="viridis"), shrink=0.7)
                axes.set_title(f"After the {part}, stride {stride}")
            for axes in row:
                axes.set_axis_off()
