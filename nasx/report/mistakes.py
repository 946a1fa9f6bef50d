"""Plots and pictures of what a model gets wrong."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nasx.common.outputs import remove_output
from nasx.data.dataset import Split
from nasx.data.images import decode
from nasx.metrics.confusion import confusion_matrix
from nasx.metrics.thresholds import Judged
from nasx.report.fonts import class_captions
from nasx.report.pictures import draw_boxes, save_grid
from nasx.report.plots import BLUE, COLOURS, GREEN, GREY, ORANGE, figure_file

FILES = ("curves.png", "confusion.png", "misses.jpg", "false_alarms.jpg")
_CURVES, _MATRIX_CLASSES, _PICTURES = 12, 25, 9  # at most
_NAME_LENGTH, _TILE = 24, 560


def write_mistakes(
    folder: Path, judged: Judged, classes: Sequence[str], confidence: float
) -> tuple[Path, ...]:
    """Write those of the FILES that have something to show."""
    curves, confusion, misses, false_alarms = paths = [folder / name for name in FILES]
    shipped, split = judged.above(confidence), judged.split
    objects = np.bincount(split.boxes["label"][judged.wanted], minlength=len(classes))
    commonest = np.argsort(-objects, kind="stable").tolist()
    names = class_captions(classes, _NAME_LENGTH)
    with_objects = [label for label in commonest if objects[label]]
    _plot_curves(
        curves, judged, {label: names[label] for label in with_objects[:_CURVES]}, confidence
    )
    _plot_confusion(confusion, shipped, names, commonest[:_MATRIX_CLASSES], confidence)

    missed = split.boxes[shipped.missed]
    by_misses = np.argsort(-np.bincount(missed["image"]), kind="stable")
    _save_worst(misses, missed, [i for i in by_misses if i in missed["image"]], split, classes)
    alarms = shipped.false_alarms
    _save_worst(false_alarms, alarms, list(dict.fromkeys(alarms["image"])), split, classes)
    return tuple(path for path in paths if path.exists())


def _plot_curves(path: Path, judged: Judged, names: dict[int, str], confidence: float) -> None:
    scores, precision, recall = judged.curve()
    point = judged.at(confidence)
    with figure_file([path], 12, 4.6) as figure:
        left, right = figure.subplots(1, 2)
        lines = left.plot(recall, precision, color="black", lw=2.2)
        labels = ["All classes"]
        for place, (label, name) in enumerate(names.items() if len(names) > 1 else ()):
            _, own_precision, own_recall = judged.of_class(label).curve()
            style, colour = "-" if place < 6 else "--", COLOURS[place % 6]
            lines += left.plot(own_recall, own_precision, style, color=colour, lw=1)
            labels.append(name)
        lines += left.plot(point.recall, point.precision, "o", color="black", mfc="white", ms=8)
        left.legend(
            lines, [*labels, f"Threshold {confidence:g}"], loc="upper left", bbox_to_anchor=(1, 1)
        )
        left.set(xlabel="Recall", ylabel="Precision", title="Precision and recall, at IoU 0.5")

        f1 = 2 * precision * recall / (precision + recall).clip(min=1e-12)
        right.plot(scores, precision, "--", color=BLUE, label="Precision")
        right.plot(scores, recall, ":", color=ORANGE, label="Recall")
        right.plot(scores, f1, color=GREEN, label="F1")
        right.axvline(confidence, color=GREY, lw=1, label=f"Threshold {confidence:g}")
        right.set(xlabel="Confidence threshold", title="All classes, by threshold")
        right.legend(loc="upper left", bbox_to_anchor=(1, 1))
        for axes in left, right:
            axes.set(xlim=(0, 1), ylim=(0, 1.02))
            axes.grid()


def _plot_confusion(
    path: Path, shipped: Judged, names: list[str], labels: list[int], confidence: float
) -> None:
    whole, rows = confusion_matrix(shipped), [*labels, -1]
    counts = whole[np.ix_(rows, rows)]
    shares = counts / whole.sum(1).clip(min=1)[rows, None]
    shown, side = [names[label] for label in labels], 3.5 + 0.4 * len(rows)
    with figure_file([path], side + 1, side) as figure:
        axes = figure.subplots()
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for row, column in np.argwhere(counts).tolist():
            ink = "white" if shares[row, column] > 0.6 else "black"
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=ink)
        axes.set_xticks(range(len(rows)), [*shown, "(missed)"], rotation=45, ha="right")
        axes.set_yticks(range(len(rows)), [*shown, "(false alarm)"])
        some = f", the {len(labels)} commonest classes" if len(labels) < len(names) else ""
        axes.set(
            xlabel="Detected as", ylabel="Labelled as", title=f"At threshold {confidence:g}{some}"
        )


def _save_worst(
    path: Path, rows: NDArray[np.void], images: list[int], split: Split, classes: Sequence[str]
) -> None:
    """Each picture shows only the mistakes. One from an earlier run must not outlive them."""
    pictures = []
    for image in images[:_PICTURES]:
        pixels = decode(split.paths[image], pixel_range=split.pixel_range)
        title = Path(split.paths[image]).name[:40]
        pictures.append(draw_boxes(pixels, rows[rows["image"] == image], classes, _TILE, title))
    if pictures:
        save_grid(path, pictures, columns=3)
    else:
        remove_output(path)
