"""Searching a space."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nasx.api.datasets import announce, load_for_training
from nasx.common.errors import NasxError
from nasx.common.progress import SILENT, Progress
from nasx.data.dataset import Dataset
from nasx.data.demo import DEMO
from nasx.data.loading import locate
from nasx.devices.ssh import Ssh
from nasx.search.options import SearchOptions
from nasx.search.plan import Budget, Plan, expectation
from nasx.search.settings import choose_device, choose_epochs, choose_space, settle
from nasx.spec.space import Space, builtin_spaces, load_space
from nasx.study.folder import Study
from nasx.study.records import counted
from nasx.study.results import Results

if TYPE_CHECKING:
    from nasx.devices.device import Device
    from nasx.search.chooser import Chooser


def spaces() -> dict[str, Space]:
    return {name: load_space(name) for name in builtin_spaces()}


def plan(options: SearchOptions, progress: Progress = SILENT) -> Plan:
    """What `search` would do. It checks the data and the device, and writes no study."""
    with _prepared(options, time.monotonic(), progress) as ready:
        return ready.plan


def search(options: SearchOptions, progress: Progress = SILENT) -> Results:
    """Run or continue a study, and return its front."""
    started = time.monotonic()
    with _prepared(options, started, progress) as ready, ready.study.locked():
        from nasx.search.coordinator import Coordinator

        study, settings = ready.study, ready.plan.settings
        if study.exists and not ready.continued:
            raise NasxError(f"Another search took the name '{study.name}' just now. Start again.")
        study.save_settings(settings)
        deadline = started + (ready.plan.budget.seconds or math.inf)
        Coordinator(
            study, settings, ready.dataset, ready.device, ready.chooser, deadline, progress
        ).run()
        if ready.chooser.why_none:
            progress.note(ready.chooser.why_none)
    return Results.read(study)


@dataclass(frozen=True)
class _Ready:
    study: Study
    continued: bool
    plan: Plan
    dataset: Dataset
    device: "Device"
    chooser: "Chooser"


@contextmanager
def _prepared(options: SearchOptions, started: float, progress: Progress) -> Iterator[_Ready]:
    """Everything that can be wrong is found here, the quickest checks first."""
    study = Study.next_free() if options.study is None else Study(options.study)
    stored = study.settings() if study.exists else None
    if stored:
        with study.locked():
            pass
    data = options.data if options.data is not None else stored.data if stored else None
    data = DEMO if data is None else locate(data)
    space = choose_space(options, stored, data)
    device_options = choose_device(options, stored)

    from nasx.devices.device import connect

    with connect(device_options) as device:
        if isinstance(device.transport, Ssh) and not device.transport.can_reconnect:
            progress.note(
                "This login needed a password, so the search cannot reconnect if the link drops. "
                f"To log in with a key, run: {device.transport.copy_id_command}"
            )
        dataset = load_for_training(data, progress)
        announce(dataset, _size_range(space), progress)
        progress.status("Timing a few training steps")

        from nasx.search.chooser import Chooser
        from nasx.training.compute import best_device, device_name

        budget, trains_on = Budget.of(options, data, device.setup), best_device()
        train, val = len(dataset.split("train")), len(dataset.split("val"))
        epochs = choose_epochs(space, train, budget.seconds, trains_on.type != "cpu")
        settings = settle(
            options, stored, space, data, dataset, device_options, device.setup, epochs
        )
        chooser = Chooser(settings, dataset, budget)
        done = counted([t for t in study.trials(settings.device) if t.state != "running"])
        wanted = max(min(budget.trials or math.inf, len(chooser.pool.keys)) - done, 0)
        spent = time.monotonic() - started
        expected = expectation(budget, chooser.costs.seconds(), device.setup, int(wanted), spent)
        planned = Plan(
            study.name, settings, budget, train, val, device_name(trains_on), done, *expected
        )
        progress.note("\n".join(["", *planned.lines(), ""]))
        yield _Ready(study, bool(stored), planned, dataset, device, chooser)


def _size_range(space: Space) -> list[int | str]:
    """The smallest, a middling and the largest image size of the space."""
    axis = space.vary.get("image_size")
    points = [{"image_size": axis.at(share)} for share in (0, 0.5, 1)] if axis else [{}]
    return list(dict.fromkeys(space.candidate(point).image_size for point in points))
