"""The first half of getting a search ready: the quick checks, the device and the workers.

Nothing here imports torch, so a mistake in the options is named at once.
"""

import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from nasx.common.errors import NasxError
from nasx.common.progress import Progress
from nasx.devices.device import Device
from nasx.devices.predicted import AnyDevice, open_device
from nasx.devices.records import DeviceOptions
from nasx.devices.transports.ssh import Ssh
from nasx.search.budget import request_of
from nasx.search.executors.base import Executor
from nasx.search.executors.choice import executor_for
from nasx.search.executors.timing_lock import TimingLock
from nasx.search.options import SearchOptions
from nasx.search.settings import choose_data, choose_device, choose_method, choose_space
from nasx.spec.space import Objective, Space
from nasx.study.folder import Study
from nasx.study.settings import SearchMethod, StudySettings

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler


@dataclass(frozen=True)
class Connections:
    """What a search has once its options are known to be sound."""

    started: float  # on the clock of time.monotonic
    options: SearchOptions
    study: Study
    stored: StudySettings | None  # None for a new study
    data: str
    space: Space
    method: SearchMethod
    sampler: "BaseSampler | None"  # the user's own object
    device_options: DeviceOptions
    device: AnyDevice
    executor: Executor
    timing_lock: TimingLock | None  # None if the device is another machine


@contextmanager
def connected(
    options: SearchOptions, progress: Progress, sampler: "BaseSampler | None" = None
) -> Iterator[Connections]:
    """The device is connected and a worker is starting, for as long as the block lasts."""
    started = time.monotonic()
    study = _choose_study(options)
    stored = _stored_settings(study)
    data = choose_data(options, stored)
    space = choose_space(options, stored, data)
    method = choose_method(options, stored, space, sampler)
    _check_sampler(sampler, options, stored, progress)
    device_options = choose_device(options, stored)
    with ExitStack() as stack:
        device = stack.enter_context(open_device(device_options))
        _check_device(device, options.objective or (stored or space).objective, progress)
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nasx-")))
        timing_lock = TimingLock(scratch) if device.is_here else None
        executor = stack.enter_context(closing(executor_for(method, timing_lock)))
        yield Connections(
            started,
            options,
            study,
            stored,
            data,
            space,
            method,
            sampler,
            device_options,
            device,
            executor,
            timing_lock,
        )


def _choose_study(options: SearchOptions) -> Study:
    """A study file that names none takes up its own unfinished study, as a requeued job should."""
    if options.study is not None:
        return Study(options.study)
    if options.config:
        for study in map(Study, reversed(Study.names())):
            budget = study.budget()
            if budget and budget.request == request_of(options) and not budget.finished:
                return study
    return Study.next_free()


def _stored_settings(study: Study) -> StudySettings | None:
    if not study.exists:
        study.check_free()
        return None
    settings = study.settings()
    # Taking the lock for a moment refuses a study on which another search is running.
    with study.locked():
        return settings


def _check_sampler(
    sampler: object, options: SearchOptions, stored: StudySettings | None, progress: Progress
) -> None:
    if sampler is None:
        if stored and stored.method.sampler_object and not options.sampler:
            progress.note(
                f"This study last ran with a {stored.method.sampler_object} object, which it does "
                f"not store. It goes on with the sampler '{stored.method.sampler}', over its whole "
                "space. To keep yours, pass it to nasx.api.search again."
            )
        return
    from optuna.samplers import BaseSampler

    if not isinstance(sampler, BaseSampler):
        raise NasxError(
            f"sampler= takes an Optuna sampler object, such as TPESampler(), and not {sampler!r}. "
            "A sampler's name goes into SearchOptions."
        )
    if options.sampler:
        raise NasxError(f"Give either the sampler '{options.sampler}' or a sampler object.")


def _check_device(device: AnyDevice, objective: Objective, progress: Progress) -> None:
    wants_power = objective == "energy"
    if not isinstance(device, Device):
        if wants_power:
            raise NasxError("--board predicts no energy. Measure it on a Jetson, with --remote.")
        return
    if wants_power or device.setup.remote or device.setup.traits.builds_engine:
        probed = device.probe(fresh=wants_power, progress=progress)
        if wants_power and not probed.energy_mj:
            raise NasxError(
                f"--objective energy needs a Jetson's power readings, and {device.transport.name} "
                "gave none. Check that `tegrastats` shows its rails there without sudo, which on "
                "JetPack 4 and 5 it may not. Or give another objective."
            )
    if isinstance(device.transport, Ssh) and not device.transport.can_reconnect:
        progress.note(
            "This login needed a password, so the search cannot reconnect if the link drops. "
            f"To log in with a key, run: {device.transport.copy_id_command}"
        )
