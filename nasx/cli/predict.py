"""nasx predict"""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nasx.cli import options as o
from nasx.cli.console import Terminal, show, show_json
from nasx.common.progress import count


def predict(
    model: Annotated[
        str, Argument(metavar="MODEL", help="A trial, a trained model's folder or an ONNX file.")
    ],
    images: Annotated[
        list[str], Argument(metavar="IMAGE...", help="Images, videos, or folders of them.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="Where the pictures and JSON go.")] = Path(
        "predictions"
    ),
    compare: Annotated[
        str | None, Option(metavar="MODEL", help="Draw this model's boxes alongside.")
    ] = None,
    confidence: Annotated[
        float | None,
        Option(metavar="SCORE", help="The lowest score to keep. Default: the model's own."),
    ] = None,
    heatmaps: Annotated[bool, Option("--heatmaps", help="Also draw the feature maps.")] = False,
    image_size: o.ImageSize = None,
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> None:
    """Detect objects in images or videos, and draw them."""
    from nasx import api
    from nasx.api.prediction import predictions_json

    with Terminal() as progress:
        predictions = api.predict(
            model,
            images,
            out=out,
            compare=compare,
            confidence=confidence,
            heatmaps=heatmaps,
            image_size=image_size,
            progress=progress,
        )
    if json:
        show_json(predictions_json(predictions))
        return
    for prediction in predictions:
        if isinstance(prediction, api.VideoPrediction):
            boxes = count(sum(len(frame.detections) for frame in prediction.frames), "detection")
            frames = count(len(prediction.frames), "frame")
            damage = f" (damaged: {prediction.damage})" if prediction.damage else ""
            show(f"{prediction.video}: {boxes} in {frames}{damage}")
            continue
        counts = Counter(box.label for box in prediction.detections)
        found = ", ".join(f"{label} ({number})" for label, number in counts.most_common())
        show(f"{prediction.image}: {found or 'nothing above the threshold'}")
    for each in predictions.left_out:
        show(f"{each.file}: left out ({each.reason})")
    show("", f"The pictures and predictions.json are in {out}.")
