"""nasx profile"""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from nasx.cli import options as o
from nasx.cli.console import Terminal, complain, show, show_json, show_table
from nasx.common.progress import count

if TYPE_CHECKING:
    from nasx.api.profiling import Profile, Profiled

_COLUMNS = {
    "ms": ("latency_ms", ".2f"),
    "ms a frame": ("frame_ms", ".2f"),
    "fps a camera": ("camera_fps", ".1f"),
    "p99": ("p99_ms", ".2f"),
    "IQR": ("spread", ".0%"),
    "runs": ("samples", "d"),
    "+copies": ("end_to_end_ms", ".2f"),
    "W": ("power_w", ".1f"),
    "mJ": ("energy_mj", ".1f"),
    "°C": ("temperature_c", ".0f"),
    "all RAM MB": ("peak_ram_mb", "d"),
}
_SLOWEST_LAYERS = 15


@o.with_device_flags
def profile(
    *,
    models: Annotated[
        list[str] | None,
        Argument(metavar="[MODEL...]", help=f"{o.MODEL_HELP}, or an ONNX file. Default: yoga-n."),
    ] = None,
    remote: o.Remote = None,
    board: o.Board = None,
    ssh_config: o.SshConfig = None,
    study: Annotated[
        str | None, Option(metavar="NAME", help="Time its trials, for a front on this device.")
    ] = None,
    device: o.DeviceFlags,
    image_size: o.ImageSize = None,
    classes: o.Classes = None,
    fresh: Annotated[
        bool, Option("--fresh", help="Measure again instead of using the cache.")
    ] = False,
    layers: Annotated[bool, Option("--layers", help="Also show the time of each layer.")] = False,
    raw_output: Annotated[
        Path | None,
        Option(metavar="FILE", help="Save what the board's tools print, for a bug report."),
    ] = None,
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> None:
    """Measure latency here or on a board over SSH, or predict it for a Jetson."""
    from nasx import api
    from nasx.report.tables import device_json
    from nasx.spec.base import FLAGS

    with Terminal() as progress:
        found = api.profile(
            models or [],
            api.DeviceOptions.parse(device | {"board": board}, FLAGS),
            study=study,
            image_size=image_size,
            classes=classes,
            fresh=fresh,
            layers=layers,
            raw_output=raw_output,
            progress=progress,
        )
    if json:
        results = [
            {"model": r.model, "input_size": r.input_size, **_figures(r, found.device.batch)}
            for r in found.results
        ]
        about = {"device": device_json(found.device), "predicted": found.device.predicted}
        show_json(about | {"results": results, "failures": found.failures})
    elif found.device.caution:
        _show_predictions(found, found.device.caution)
    else:
        _show_device(found)
        _show_results(found)
    for model, error in found.failures.items():
        complain(f"{model}: {error}")
    if found.failures:
        raise Exit(1)


def _figures(result: "Profiled", batch: int) -> dict[str, Any]:
    """Each camera has one image in each batch."""
    latency_ms = result.measurement.latency_ms
    by_camera = {"frame_ms": latency_ms / batch, "camera_fps": 1000 / latency_ms}
    return result.measurement.model_dump() | by_camera


def _show_predictions(found: "Profile", caution: str) -> None:
    rows = [[r.model, r.input_size, f"{r.measurement.latency_ms:.2f}"] for r in found.results]
    show(str(found.device), "")
    show_table([["model", "input", "predicted ms"], *rows])
    show("", textwrap.fill(f"{caution} To measure them, give --remote instead.", 80))


def _show_device(found: "Profile") -> None:
    board = found.device.board
    software = {
        "JetPack": board.jetpack,
        "L4T": board.l4t,
        "TensorRT": board.tensorrt,
        "Python": board.python,
    }
    show(
        str(found.device),
        f"{count(board.cores, 'core')}, {board.memory_mb:,} MB RAM, "
        f"{board.free_disk_mb:,} MB free disk",
        ", ".join(f"{name} {version}" for name, version in software.items() if version),
    )
    if board.l4t and board.clocks_locked is False:
        show("For steadier figures, run `sudo jetson_clocks` on the board.")


def _show_results(found: "Profile") -> None:
    batch = found.device.batch
    figures = [_figures(result, batch) for result in found.results]
    columns = {name: c for name, c in _COLUMNS.items() if any(f[c[0]] is not None for f in figures)}
    if batch == 1:
        del columns["ms a frame"], columns["fps a camera"]
    rows = [["model", "input", *columns]]
    for result, values in zip(found.results, figures, strict=True):
        cells = [
            "" if values[key] is None else format(values[key], form)
            for key, form in columns.values()
        ]
        rows.append([result.model, result.input_size, *cells])
    show("")
    show_table(rows)
    show("", f"ms is the median for the network only: batch {batch}, no image decoding, no NMS.")
    if "all RAM MB" in columns:
        show("RAM is what the whole machine used, with its other programs.")
    for result in found.results:
        measured = result.measurement
        if measured.flags:
            show(f"{result.model} is flagged: {', '.join(measured.flags)}.")
        if measured.cached:
            show(
                f"{result.model} was timed on {measured.measured_at[:10]}; --fresh times it again."
            )
        if total := sum(layer.ms for layer in measured.layers):
            slowest = sorted(measured.layers, key=lambda layer: -layer.ms)[:_SLOWEST_LAYERS]
            show(
                "",
                f"The slowest of {result.model}'s {len(measured.layers)} layers (--json has all):",
            )
            rows = [
                [layer.name[-62:], f"{layer.ms:.3f}", f"{layer.ms / total:.0%}"]
                for layer in slowest
            ]
            show_table([["layer", "ms", "share"], *rows])
