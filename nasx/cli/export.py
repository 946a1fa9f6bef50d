"""nasx export"""

from pathlib import Path
from typing import Annotated

from typer import Option

from nasx.cli import options as o
from nasx.cli.console import show, show_json


def export(
    model: o.Model,
    out: Annotated[
        Path | None, Option("-o", "--out", metavar="FILE", help="Default: NAME.onnx.")
    ] = None,
    classes: o.Classes = None,
    image_size: o.ImageSize = None,
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> None:
    """Write a model as ONNX, checked against torch."""
    from nasx import api
    from nasx.spec.provenance import describe_provenance, provenance_as_json

    done = api.export(model, out, classes=classes, image_size=image_size)
    if json:
        show_json(vars(done) | {"weights_from": provenance_as_json(done.weights_from)})
        return
    width, height = done.input_wh
    show(
        f"Wrote {done.path}: opset {done.opset}, and its output matches torch's.",
        f"Input   [1, 3, {height}, {width}], RGB in 0..1, letterboxed",
        f"Output  [1, {4 + len(done.classes)}, boxes]: centre and size, then a score per class",
    )
    if done.trained:
        show(f"Weights {describe_provenance(done.weights_from)}")
    else:
        show("Its weights are random: it is good for timing, not for detecting.")
