"""nasx predict"""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nasx.cli import options as o
from nasx.cli.console import Terminal, show, show_json


def predict(
    model: Annotated[
        str, Argument(metavar="MODEL", help="A trial, a trained model's folder or an ONNX file.")
    ],
    images: Annotated[list[str], Argument(metavar="IMAGE...", help="Images, or folders of them.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where the pictures and JSON go.")] = Path(
        "predictions"
    ),
    compare: Annotated[
        str | None, Option(metavar="MODEL", help="Draw this model's boxes alongside.")
    ] = None,
    confidence: Annotated[float, Option(metavar="SCORE", help="The lowest score to keep.")] = 0.25,
    heatmaps: Annotated[bool, Option("--heatmaps", help="Also draw the feature maps.")] = False,
    image_size: o.ImageSize = None,
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> None:
    """Detect objects in images, and draw them."""
    from nasx import api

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
        show_json({"images": list(map(asdict, predictions))})
        return
    for prediction in predictions:
        counts = Counter(box.label for box in prediction.detections)
        found = ", ".join(f"{label} ({number})" for label, number in counts.most_common())
        show(f"{prediction.image}: {found or f'nothing with a score above {confidence:g}'}")
    show("", f"The pictures and predictions.json are in {out}.")
