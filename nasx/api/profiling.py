"""Measuring latency."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from nasx.artifacts.input_size import with_input_size
from nasx.artifacts.lookup import ImageSize, Model, resolve, trial_model
from nasx.common.errors import NasxError
from nasx.common.outputs import check_writable, write_output
from nasx.common.progress import SILENT, Progress
from nasx.devices.records import DeviceOptions, Measurement, Setup, Unavailable
from nasx.study.folder import Study
from nasx.study.trial import Trial

if TYPE_CHECKING:
    from nasx.devices.graph import Graph
    from nasx.devices.predicted import AnyDevice


@dataclass(frozen=True)
class Profiled:
    """One model's timing."""

    model: str
    input_size: str
    measurement: Measurement


@dataclass(frozen=True)
class Profile:
    """Timings on one device."""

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
    raw_output: Path | None = None,
    progress: Progress = SILENT,
) -> Profile:
    """Time models, or a study's trained trials, which gives the study a front for this device.

    One model's failure does not cost the others their results. If all fail, it is raised.
    `raw_output` is a file for all that the device's tools print. It is written even then.
    With a `board` in `device`, the latencies are predicted and nothing is timed.
    """
    stored = None if study is None else Study.open(study)
    if stored and (models or image_size or classes):
        raise NasxError("--study times the trials as they are: give no models or sizes with it.")
    trials = (
        {f"{stored.name}:{t.trial}": t for t in stored.stored_trials() if t.trained}
        if stored
        else {}
    )
    if stored and not trials:
        raise NasxError(f"The study '{stored.name}' has no finished trial to time.")
    named = [] if stored else [resolve(name, image_size) for name in models or ["yoga-n"]]
    named = [with_input_size(model, None, progress) for model in named]

    from nasx.devices.comparison import time_models
    from nasx.devices.device import Device
    from nasx.devices.file_options import options_for

    options = device or DeviceOptions()
    if options.board and (layers or raw_output):
        raise NasxError("--board runs nothing, so it has no --layers and no --raw-output.")
    if not options.board:
        options = options_for([model.onnx_file for model in named], options)
    with _connected(options, raw_output) as connected:
        if isinstance(connected, Device) and options.remote and not (models or stored):
            # This is the check of a new board, whose faults should show before a long build.
            connected.probe(fresh=fresh, progress=progress)
        found = Profile(connected.setup)
        wanted = _trial_models(stored, trials, found.failures) if stored else named
        graphs = _exported(wanted, classes, found.failures, progress)
        try:
            for name, graph, result in time_models(
                connected, graphs, fresh=fresh, layers=layers, progress=progress
            ):
                if isinstance(result, NasxError):
                    found.failures[name] = str(result)
                    continue
                found.results.append(Profiled(name, graph.input_size, result))
                if stored:
                    stored.add_measurement(trials[name].graph or graph.key, connected.setup, result)
        except Unavailable as error:
            if not found.results:
                raise
            done = {result.model for result in found.results} | found.failures.keys()
            name = next(
                name for name in [*trials, *(each.name for each in named)] if name not in done
            )
            found.failures[name] = f"{error} Any models after it were not timed."
    if not found.results:
        raise NasxError(next(iter(found.failures.values())))
    return found


@contextmanager
def _connected(options: DeviceOptions, raw_output: Path | None) -> Iterator["AnyDevice"]:
    from nasx.devices.predicted import open_device
    from nasx.devices.transcript import Transcript

    check_writable([raw_output] if raw_output else [])
    transcript = Transcript()
    try:
        with open_device(options, transcript) as device:
            yield device
    finally:
        if raw_output:
            write_output(raw_output, transcript.as_file())


def _trial_models(
    study: Study, trials: dict[str, Trial], failures: dict[str, str]
) -> Iterator[Model]:
    for name, trial in trials.items():
        try:
            yield trial_model(study, trial.trial)
        except NasxError as error:
            failures[name] = str(error)


def _exported(
    models: Iterable[Model], classes: int | None, failures: dict[str, str], progress: Progress
) -> Iterator[tuple[str, "Graph"]]:
    from nasx.devices.graph import Graph

    for model in models:
        progress.status(f"Timing {model.name}")
        try:
            yield model.name, Graph.of(model.as_onnx(classes))
        except NasxError as error:
            failures[model.name] = str(error)
