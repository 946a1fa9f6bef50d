"""Measuring latency."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from nasx.api.models import ImageSize, Model, resolve
from nasx.common.errors import NasxError
from nasx.common.progress import SILENT, Progress
from nasx.devices.records import DeviceOptions, Measurement, Setup, Unavailable
from nasx.study.folder import Study

if TYPE_CHECKING:
    from nasx.devices.graph import Graph


@dataclass(frozen=True)
class Profiled:
    model: str
    input_size: str
    measurement: Measurement


@dataclass(frozen=True)
class Profile:
    device: Setup
    results: list[Profiled] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)  # by model


def profile(
    models: Sequence[str | Path] = (),
    device: DeviceOptions | None = None,
    *,
    study: str | None = None,
    image_size: ImageSize = None,
    classes: int | None = None,
    fresh: bool = False,
    layers: bool = False,
    progress: Progress = SILENT,
) -> Profile:
    """Time models, or a study's trained trials, which gives the study a front for this device.

    One model's failure does not cost the others their results. If all fail, it is raised.
    """
    names = list(map(str, models))
    folder = None if study is None else Study.open(study)
    if folder:
        if names or image_size or classes:
            raise NasxError(
                "--study times the trials as they are: give no models or sizes with it."
            )
        trials = folder.stored_trials()
        names = [f"{folder.name}:{trial.trial}" for trial in trials if trial.trained]
        if not names:
            raise NasxError(f"The study '{folder.name}' has no finished trial to time.")
    resolved = [resolve(name, image_size) for name in names or ["yoga-n"]]

    from nasx.devices.device import connect

    with connect(device or DeviceOptions()) as connected:
        found = Profile(connected.setup)
        for model in resolved:
            progress.status(f"Timing {model.name}")
            try:
                graph, size = graph_of(model, classes)
                timed = connected.measure(graph, fresh=fresh, layers=layers, progress=progress)
            except Unavailable as error:
                if not found.results:
                    raise
                found.failures[model.name] = f"{error} Any models after it were not timed."
                break
            except NasxError as error:
                found.failures[model.name] = str(error)
                continue
            found.results.append(Profiled(model.name, size, timed))
            if folder:
                number = int(model.name.rpartition(":")[2])
                key = next(trial.graph for trial in trials if trial.trial == number)
                folder.add_measurement(key or graph.key, connected.setup, timed)
    if not found.results:
        raise NasxError(next(iter(found.failures.values())))
    return found


def graph_of(model: Model, classes: int | None) -> tuple["Graph", str]:
    from nasx.devices.graph import Graph
    from nasx.export.onnx_file import load_onnx, real_inputs

    if model.onnx:
        proto = load_onnx(model.onnx, model.onnx_wh)
    else:
        from nasx.export.to_onnx import to_onnx

        proto = to_onnx(*model.detector(classes, "time"))
    sides = [dim.dim_value for dim in real_inputs(proto)[0].type.tensor_type.shape.dim]
    return Graph.of(proto), "x".join(map(str, sides[:1:-1] if sides[1:2] == [3] else sides))
