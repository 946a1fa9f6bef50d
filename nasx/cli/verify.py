"""nasx verify"""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from nasx.cli import options as o
from nasx.cli.console import Terminal, complain, show, show_json
from nasx.common.progress import count

if TYPE_CHECKING:
    from nasx.api import Verification


@o.with_device_flags
def verify(
    *,
    file: Annotated[
        str, Argument(metavar="FILE", help="An ONNX file, or a folder from `export --for`.")
    ],
    data: Annotated[str, Option(metavar="PATH", help="Its validation images are run.")],
    images: Annotated[int, Option(metavar="N", help="How many of them, at most.")] = 32,
    study: Annotated[
        str | None, Option(metavar="NAME", help="Add the frame's time to this study's answer.")
    ] = None,
    device: o.DeviceFlags,
    format: o.Format = None,
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> None:
    """Check on real images that a board detects what this machine does."""
    from nasx import api
    from nasx.data.source import in_format
    from nasx.report.tables import device_json
    from nasx.spec.base import FLAGS

    data = in_format(data, format) or data
    with Terminal() as progress:
        options = api.DeviceOptions.parse(device, FLAGS)
        found = api.verify(file, data, options, images=images, study=study, progress=progress)
    if json:
        figures = {
            "passed": found.passed,
            "network_ms": found.network_ms,
            "frame_ms": found.frame_ms,
        }
        records = {
            "device": device_json(found.device),
            "measurement": found.measurement.model_dump(),
        }
        show_json(vars(found) | figures | records)
    else:
        _show(found)
    if found.fault:
        complain(f"{found.fault} Do not ship it. Try a higher --precision, to find the cause.")
        raise Exit(1)


def _show(found: "Verification") -> None:
    show(str(found.device), "")
    if found.board_ap is not None:
        show(
            f"AP on {count(found.images, 'validation image')}: {found.board_ap:.3f} on the device, "
            f"{found.host_ap:.3f} on this machine.",
            f"{found.agreement:.0%} of the detections are the same.",
        )
    if found.frame_ms:
        show(
            f"A frame takes {found.frame_ms:.2f} ms: {found.resize_ms:.2f} to resize, "
            f"{found.network_ms:.2f} in the network, {found.nms_ms:.2f} for NMS."
        )
    else:
        show(
            f"The network takes {found.network_ms:.2f} ms a frame. To time resizing and NMS too,",
            "the device's Python needs numpy, and OpenCV or Pillow.",
        )
    if found.passed:
        show("", "Passed.")
