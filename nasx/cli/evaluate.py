"""nasx evaluate"""

import textwrap
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nasx.cli import options as o
from nasx.cli.console import Terminal, show, show_json, show_table


def evaluate(
    model: Annotated[
        str | None,
        Argument(metavar="[MODEL]", help="A trial, a trained model's folder or an ONNX file."),
    ] = None,
    data: o.Data = None,
    split: Annotated[str, Option(metavar="NAME", help="train, val, test or all.")] = "val",
    detections: Annotated[
        Path | None, Option(metavar="FILE", help="Score this COCO results file.")
    ] = None,
    save_detections: Annotated[
        Path | None, Option(metavar="FILE", help="Write a COCO results file.")
    ] = None,
    image_size: o.ImageSize = None,
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> None:
    """Give COCO's figures for a model or a results file."""
    from nasx import api
    from nasx.data.summary import describe_near_copies

    with Terminal() as progress:
        found = api.evaluate(
            model,
            data,
            split=split,
            detections=detections,
            save_detections=save_detections,
            image_size=image_size,
            progress=progress,
        )
    scores = found.scores
    pairs = zip(found.classes, scores.ap_per_class, strict=True) if scores else ()
    per_class = {name: ap for name, ap in pairs if ap is not None}
    if json:
        figures = (
            vars(scores)
            if scores
            else dict.fromkeys(["ap", "ap50", "ap75", "ap_small", "ap_medium", "ap_large"])
        )
        about = {
            key: value for key, value in vars(found).items() if key not in ("classes", "scores")
        }
        show_json(figures | {"ap_per_class": per_class} | about)
        return
    show(
        f"{found.split}: {found.images:,} images"
        + (f", in {found.precision.upper()}" if found.precision else "")
    )
    if scores:
        names = ["AP", "AP50", "AP75", "AP small", "AP medium", "AP large"]
        names += ["AR@1", "AR@10", f"AR@{scores.cap}", "AR small", "AR medium", "AR large"]
        cells = [
            "-" if value is None else f"{value:.3f}" for value in list(vars(scores).values())[:12]
        ]
        show("")
        show_table([names[:6], cells[:6], names[6:], cells[6:]], left=0)
        show("", f"AP50 as Pascal VOC computes it: {scores.voc_ap50:.3f}", "")
        show_table([["class", "AP"], *([name, f"{ap:.3f}"] for name, ap in per_class.items())])
    if found.trained_on:
        show("", f"The model trained on {found.trained_on:,} of these images, which flatters AP.")
    for remark in filter(
        None, [describe_near_copies({found.split: found.near_copies}), found.doubt]
    ):
        show("", textwrap.fill(remark, 80))
    if save_detections:
        show("", f"Wrote {save_detections}")
