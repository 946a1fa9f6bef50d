"""nasx evaluate"""

import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from nasx.cli import options as o
from nasx.cli.console import Terminal, show, show_json, show_table
from nasx.common.errors import NasxError
from nasx.common.progress import count

if TYPE_CHECKING:
    from nasx.api import Comparison, Evaluation
    from nasx.api.comparing import Compared
    from nasx.metrics.coco import Scores
    from nasx.metrics.thresholds import OperatingPoint


def evaluate(
    models: Annotated[
        list[str] | None,
        Argument(metavar="[MODEL...]", help="Trained models. Several are compared with the first."),
    ] = None,
    data: o.Data = None,
    split: Annotated[str, Option(metavar="NAME", help="train, val, test or all.")] = "val",
    confidence: Annotated[
        float | None, Option(metavar="SCORE", help="The threshold to judge. Default: the model's.")
    ] = None,
    min_precision: Annotated[
        float | None, Option(metavar="0.9", help="Find the threshold for this precision.")
    ] = None,
    min_recall: Annotated[
        float | None, Option(metavar="0.9", help="Find the threshold for this recall.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Write PR curves, a confusion matrix and the worst mistakes."),
    ] = None,
    detections: Annotated[
        Path | None, Option(metavar="FILE", help="Score this COCO results file.")
    ] = None,
    save_detections: Annotated[
        Path | None, Option(metavar="FILE", help="Write a COCO results file.")
    ] = None,
    image_size: o.ImageSize = None,
    unseen: o.Unseen = False,
    format: o.Format = None,
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> None:
    """Give AP, precision, recall and a threshold for a model, or compare several."""
    from nasx import api
    from nasx.data.source import in_format

    data = in_format(data, format)
    if models and len(models) > 1:
        single = confidence, min_precision, min_recall, out, detections, save_detections
        if any(option is not None for option in single):
            raise NasxError(
                "Several models are compared with only --data, --split and --image-size."
            )
        with Terminal() as progress:
            table = api.compare(
                models, data, split=split, image_size=image_size, unseen=unseen, progress=progress
            )
        if json:
            show_json(asdict(table))
        else:
            _show_comparison(table)
        return
    with Terminal() as progress:
        found = api.evaluate(
            models[0] if models else None,
            data,
            split=split,
            detections=detections,
            save_detections=save_detections,
            image_size=image_size,
            confidence=confidence,
            min_precision=min_precision,
            min_recall=min_recall,
            out=out,
            unseen=unseen,
            progress=progress,
        )
    if json:
        show_json(_as_json(found))
        return
    precision = f", in {found.precision.upper()}" if found.precision else ""
    show(f"{found.split}: {count(found.images, 'image')}{precision}")
    if found.scores:
        _show_scores(found.scores, _ap_per_class(found))
        points = {"best F1 here": found.best_f1}
        if found.at_threshold:
            points["the model's own" if confidence is None else "as given"] = found.at_threshold
        if min_precision is not None:
            points[f"precision {min_precision:g}"] = found.for_precision
        if min_recall is not None:
            points[f"recall {min_recall:g}"] = found.for_recall
        _show_thresholds(points, found.split)
    _show_remarks(found)
    for path in filter(None, [*found.files, save_detections]):
        show(f"Wrote {path}")
    if found.scores and not out:
        show("For PR curves, a confusion matrix and the worst mistakes, add --out DIR.")


def _ap_per_class(found: "Evaluation") -> dict[str, float]:
    pairs = zip(found.classes, found.scores.ap_per_class, strict=True) if found.scores else ()
    return {name: ap for name, ap in pairs if ap is not None}


def _as_json(found: "Evaluation") -> dict[str, object]:
    about = asdict(found)
    unscored = dict.fromkeys(["ap", "ap50", "ap75", "ap_small", "ap_medium", "ap_large"])
    figures: dict[str, object] = about.pop("scores") or unscored
    return figures | {"ap_per_class": _ap_per_class(found)} | about


def _show_scores(scores: "Scores", per_class: dict[str, float]) -> None:
    names = ["AP", "AP50", "AP75", "AP small", "AP medium", "AP large"]
    names += ["AR@1", "AR@10", f"AR@{scores.cap}", "AR small", "AR medium", "AR large"]
    cells = ["-" if value is None else f"{value:.3f}" for value in list(vars(scores).values())[:12]]
    show("")
    show_table([names[:6], cells[:6], names[6:], cells[6:]], left=0)
    show("", f"AP50 as Pascal VOC computes it: {scores.voc_ap50:.3f}", "")
    show_table([["class", "AP"], *([name, f"{ap:.3f}"] for name, ap in per_class.items())])


def _point_cells(point: "OperatingPoint | None") -> list[str]:
    if point is None:
        return ["none", "-", "-", "-"]
    shares = point.precision, point.recall, point.f1
    return [f"{point.confidence:g}", *(f"{share:.3f}" for share in shares)]


def _show_thresholds(points: dict[str, "OperatingPoint | None"], split: str) -> None:
    rows = [["at IoU 0.5", "threshold", "precision", "recall", "F1", "false alarms an image"]]
    for name, point in points.items():
        rows.append(
            [name, *_point_cells(point), f"{point.false_alarms_per_image:.2f}" if point else "-"]
        )
    show("")
    show_table(rows)
    if split in ("train", "test", "all"):
        show("Choose a threshold on the validation split, and only check it here.")


def _show_remarks(found: "Evaluation") -> None:
    from nasx.data.summary import describe_near_copies

    show("")
    if found.trained_on:
        show(f"The model trained on {found.trained_on:,} of these images, so AP is too high.", "")
    near_copies = describe_near_copies({found.split: found.near_copies})
    if found.ap_without_near_copies is not None:
        near_copies = f"{near_copies} Without them it is {found.ap_without_near_copies:.3f}."
    for remark in filter(None, [near_copies, found.doubt]):
        show(textwrap.fill(remark, 80), "")


def _show_comparison(table: "Comparison") -> None:
    from nasx.data.summary import describe_near_copies

    show(f"{table.split}: {count(table.images, 'image')}", "")
    _show_leads(table.models)
    show(
        "",
        "The lead is in AP over the first model. Where its interval holds 0, these images",
        "cannot tell the two apart. Each threshold is the one with the best F1 on them.",
    )
    near_copies = describe_near_copies({table.split: table.near_copies})
    if near_copies:
        show("", textwrap.fill(near_copies, 80))
    if table.without_near_copies:
        show("Without them:", "")
        _show_leads(table.without_near_copies)


def _show_leads(models: list["Compared"]) -> None:
    rows = [["model", "AP", "lead (95%)", "AP50", "threshold", "precision", "recall", "F1"]]
    for place, row in enumerate(models):
        low, high = row.lead_interval
        lead = f"{row.lead:+.3f} ({low:+.3f} to {high:+.3f})" if place else ""
        rows.append(
            [row.model, f"{row.ap:.3f}", lead, f"{row.ap50:.3f}", *_point_cells(row.best_f1)]
        )
    show_table(rows)
