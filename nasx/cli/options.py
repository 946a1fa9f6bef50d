"""Arguments that several commands share."""

import os
from typing import Annotated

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

Remote = Annotated[
    str | None, Option(metavar="USER@HOST", help="The board to time on. Default: this machine.")
]
SshConfig = Annotated[str | None, Option(metavar="FILE", help="Instead of ~/.ssh/config.")]
Runtime = Annotated[
    str | None, Option(metavar="NAME", help="tensorrt (the default where found) or onnxruntime.")
]
Precision = Annotated[
    str | None,
    Option(metavar="NAME", help="fp32, int8, or on TensorRT fp16, its default."),
]
Threads = Annotated[int | None, Option(metavar="N", help="For ONNX Runtime. Default: 1.")]
Batch = Annotated[
    int | None, Option(metavar="N", help="Images at once, one from each camera. Default: 1.")
]
CudaGraph = Annotated[
    bool | None, Option(help="For TensorRT: time it as a replayed CUDA graph. Default: on.")
]
Cpu = Annotated[
    bool, Option("--cpu", callback=_ask_for_cpu, help="Train on the CPU, even if there is a GPU.")
]
Trtexec = Annotated[str | None, Option(metavar="PATH", help="Where trtexec is on the device.")]
Python = Annotated[
    str | None, Option(metavar="PATH", help="The Python to use on the device. Default: python3.")
]
