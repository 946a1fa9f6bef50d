"""Arguments that several commands share."""

import os
from collections.abc import Callable
from functools import wraps
from inspect import Signature, signature
from typing import Annotated, Any

from typer import Argument, Option

from nasx.cli.logs import show_log
from nasx.common.gpus import DEVICE_VARIABLE


def _ask_for_cpu(asked: bool) -> None:
    """The variable also reaches the worker processes."""
    if asked:
        os.environ[DEVICE_VARIABLE] = "cpu"


MODEL_HELP = "A preset (yolox-nano), best.pt or .onnx, a trial (run1:7), a spec or a model's folder"

Model = Annotated[str, Argument(metavar="MODEL", help=f"{MODEL_HELP}.", show_default=False)]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
Verbose = Annotated[
    bool, Option("--verbose", callback=show_log, help="Show the log as it is written.")
]
Data = Annotated[
    str | None,
    Option(metavar="PATH", help="A dataset: a folder, a .zip, a data.yaml or a file of labels."),
]
Format = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="Read the data as yolo, coco, voc, cvat, labelme, label_studio, kitti, via or csv.",
    ),
]
RequireGoal = Annotated[
    bool, Option("--require-goal", help="Exit with status 3 if no model meets the goal.")
]
Unseen = Annotated[bool, Option("--unseen", help="Your model has trained on none of these images.")]
ImageSize = Annotated[
    str | None, Option(metavar="N", help="The input's long side, or both sides as in 640x384.")
]
Classes = Annotated[
    int | None, Option(metavar="N", help="For a model without weights. Default: 80.")
]
Seed = Annotated[int | None, Option(metavar="N", help="Default: 0.")]
Sampler = Annotated[
    str | None,
    Option(metavar="NAME", help="nasx (default), or Optuna's random, tpe, nsga2 or gp; or grid."),
]
MaxLatency = Annotated[float | None, Option(metavar="MS", help="Leave out slower models.")]
Batch = Annotated[
    int | None, Option(metavar="N", help="Images at once, one from each camera. Default: 1.")
]
Cpu = Annotated[
    bool, Option("--cpu", callback=_ask_for_cpu, help="Train on the CPU, even if there is a GPU.")
]
Remote = Annotated[
    str | None, Option(metavar="USER@HOST", help="The board to time on. Default: this machine.")
]
Board = Annotated[
    str | None,
    Option(metavar="NAME", help="orin-nano, xavier-nx or agx-orin: predict, and time nothing."),
]
SshConfig = Annotated[str | None, Option(metavar="FILE", help="Instead of ~/.ssh/config.")]


def _text(metavar: str, help: str) -> object:
    return Annotated[str | None, Option(metavar=metavar, help=help)]


DeviceFlags = dict[str, Any]  # by the fields of DeviceOptions
_DEVICE_FLAGS: DeviceFlags = {
    "remote": Remote,
    "ssh_config": SshConfig,
    "runtime": _text("NAME", "tensorrt (the default where found) or onnxruntime."),
    "precision": _text("NAME", "fp32, int8, or on TensorRT fp16, its default."),
    "threads": Annotated[int | None, Option(metavar="N", help="For ONNX Runtime. Default: 1.")],
    "batch": Batch,
    "cuda_graph": Annotated[
        bool | None, Option(help="For TensorRT: time it as a replayed CUDA graph. Default: on.")
    ],
    "trtexec": _text("PATH", "Where trtexec is on the device."),
    "python": _text("PATH", "The Python to use on the device. Default: python3."),
}


def with_device_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Put the device's flags in place of a command's `device`, apart from those that it has."""
    own = dict(signature(command).parameters)
    place = list(own).index("device")
    device = own.pop("device")
    shown = list(own.values())
    shown[place:place] = [
        device.replace(name=name, annotation=flag, default=None)
        for name, flag in _DEVICE_FLAGS.items()
        if name not in own
    ]

    @wraps(command)
    def run(**given: object) -> None:
        flags = {name: given[name] for name in _DEVICE_FLAGS}
        command(device=flags, **{name: given[name] for name in own})

    run.__signature__ = Signature(shown)  # type: ignore[attr-defined]
    return run
