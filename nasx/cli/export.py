"""nasx export"""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from nasx.cli import options as o
from nasx.cli.console import Terminal, show, show_json

if TYPE_CHECKING:
    from nasx.api import Exported
    from nasx.deploy.quantisation.lowering import Accuracy

_LEAST_SPEEDUP = 1.05  # Less is within the noise of a timing.
_NOTABLE_GAIN = 0.01  # of AP


@o.with_device_flags
def export(
    *,
    model: o.Model,
    out: Annotated[
        Path | None,
        Option(
            "-o", "--out", metavar="PATH", help="Default: NAME.onnx, or the folder NAME-TARGET."
        ),
    ] = None,
    target: Annotated[
        str | None,
        Option(
            "--for",
            metavar="TARGET",
            help="Write a folder for tensorrt, onnxruntime, deepstream, isaac_ros or frigate.",
        ),
    ] = None,
    precision: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="fp32, fp16 or int8. By default the file is in fp32, and its engine in fp16.",
        ),
    ] = None,
    data: Annotated[
        str | None, Option(metavar="PATH", help="To score and calibrate on. Default: the model's.")
    ] = None,
    unseen: o.Unseen = False,
    tolerance: Annotated[
        float, Option(metavar="AP", help="The most AP that a lower precision may cost.")
    ] = 0.01,
    batch: o.Batch = None,
    classes: o.Classes = None,
    image_size: o.ImageSize = None,
    device: o.DeviceFlags,
    format: o.Format = None,
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> None:
    """Write a model as ONNX, or as a folder for the program that will run it."""
    from nasx import api
    from nasx.data.source import in_format
    from nasx.spec.base import FLAGS
    from nasx.spec.provenance import provenance_as_json

    data = in_format(data, format)
    with Terminal() as progress:
        done = api.export(
            model,
            out,
            classes=classes,
            image_size=image_size,
            precision=precision,
            target=target,
            batch=batch or 1,
            data=data,
            unseen=unseen,
            tolerance=tolerance,
            device=api.DeviceOptions.parse(device | {"precision": None}, FLAGS),
            progress=progress,
        )
    if json:
        show_json(asdict(done) | {"weights_from": provenance_as_json(done.weights_from)})
        return
    _show_file(done)
    if done.accuracy:
        _show_accuracy(done, done.accuracy)
    elif done.trained and target:
        show("It was not scored. Give --data for its AP and its threshold on this target.")
    if done.precision != "fp32":
        _show_speed(done)
    if target:
        show("", f"{done.path.with_name('README.md')} has the commands to run it.")
    if done.trained:
        file = shlex.quote(str(done.path))
        command = f"nasx verify {file} --remote USER@HOST --data PATH"
        if target and precision == "fp32":
            # TensorRT would be checked in FP16, which is not what the folder builds.
            command += " --precision fp32"
        show("", "To check it on your board:", f"  {command}")


def _show_file(done: "Exported") -> None:
    from nasx.spec.provenance import describe_provenance

    width, height = done.input_wh
    checked = ", and its output matches torch's" if done.precision == "fp32" else ""
    show(
        f"Wrote {done.path}: opset {done.opset}, {done.precision.upper()}{checked}.",
        f"Input     [{done.batch}, 3, {height}, {width}], RGB in 0..1, letterboxed",
        f"Output    [{done.batch}, 4 + classes, boxes]: centre and size, then a score per class",
    )
    if not done.trained:
        show("Its weights are random: it is good for timing, not for detecting.")
        return
    show(f"Weights   {describe_provenance(done.weights_from)}")
    best = done.accuracy.best_f1 if done.accuracy else None
    if done.confidence:
        gives = f", for precision {best.precision:.2f} and recall {best.recall:.2f}" if best else ""
        show(f"Threshold {done.confidence:g}{gives}, chosen on validation")


def _show_accuracy(done: "Exported", found: "Accuracy") -> None:
    if done.precision == "fp32":
        show(f"AP        {found.ap:.3f} on validation")
    else:
        show(f"AP        {found.ap:.3f} on validation, against {found.float_ap:.3f} in FP32")
    if found.test_ap is not None:
        show(f"          {found.test_ap:.3f} on test, against {found.float_test_ap:.3f}")
    if found.target_ap is not None:
        show(f"          {found.target_ap:.3f} with {done.target}'s own padding and NMS")
    if found.antialiased_ap is not None and found.antialiased_ap - found.ap > _NOTABLE_GAIN:
        show(
            f"          {found.antialiased_ap:.3f} if images are resized with antialiasing. Use it",
            "          if your pipeline has it, as in Pillow or with OpenCV's INTER_AREA.",
        )
    if found.int8_share is not None:
        tuning = ", after a short fine-tuning" if found.fine_tuned else ""
        show(f"INT8      {found.int8_share:.0%} of the MACs{tuning}")


def _show_speed(done: "Exported") -> None:
    speed = done.speed
    if not speed:
        show("Speed     not timed. Add --remote with a board that has the file's runtime.")
        return
    against = speed.against.upper()
    show(
        f"Speed     {speed.after_ms:.2f} ms against {speed.before_ms:.2f} in {against},",
        f"          on {speed.device}",
    )
    if speed.speedup < _LEAST_SPEEDUP:
        advice = f"Ship {against}, with --precision {speed.against}."
        show(f"          {done.precision.upper()} buys nothing there. {advice}")
    else:
        show(f"          That is {speed.speedup:.2f} times the speed.")
