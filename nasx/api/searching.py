"""Searching a space."""

import errno
import math
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from nasx.api.datasets import announce, load_for_training
from nasx.api.models import resolve
from nasx.common.errors import NasxError
from nasx.common.progress import SILENT, Progress
from nasx.data.dataset import Dataset
from nasx.data.demo import DEMO
from nasx.data.loading import locate
from nasx.data.store import ImageStore
from nasx.devices.ssh import Ssh
from nasx.search.executors.base import Executor
from nasx.search.executors.quiet import Quiet
from nasx.search.options import SearchOptions
from nasx.search.plan import Plan, choose_budget, expectation, request_of
from nasx.search.settings import choose_device, choose_epochs, choose_manner, choose_space, settle
from nasx.spec.space import Space, builtin_spaces, load_space
from nasx.study.folder import Study
from nasx.study.records import Manner, StudySettings, counted
from nasx.study.results import Results

if TYPE_CHECKING:
    from nasx.devices.device import Device
    from nasx.search.chooser import Chooser
    from nasx.search.extras import Baseline


def spaces() -> dict[str, Space]:
    return {name: load_space(name) for name in builtin_spaces()}


def plan(options: SearchOptions, progress: Progress = SILENT) -> Plan:
    """What `search` would do. It checks the data and the device, and writes no study."""
    with _prepared(options, time.monotonic(), progress) as ready:
        return ready.plan


def search(options: SearchOptions, progress: Progress = SILENT) -> Results:
    """Run or continue a study, and return its front."""
    started = time.monotonic()
    with _prepared(options, started, progress) as ready:
        study = ready.study
        try:
            with study.locked():
                _run(ready, started, progress)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise NasxError(
                f"The disk is full. The study '{study.name}' is intact: free some space, and "
                "search again with --study."
            ) from error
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
    executor: Executor
    quiet: Quiet | None
    chooser: "Chooser"
    baselines: list["Baseline"]


def _run(ready: _Ready, started: float, progress: Progress) -> None:
    from nasx.search.bench import Bench
    from nasx.search.clock import Clock
    from nasx.search.coordinator import Coordinator
    from nasx.search.evidence import save_samples
    from nasx.study.ledger import Ledger

    study, settings, dataset = ready.study, ready.plan.settings, ready.dataset
    if study.exists and not ready.continued:
        raise NasxError(f"Another search took the name '{study.name}' just now. Start again.")
    clock = Clock(study, ready.plan.budget, started)
    study.save_settings(settings)
    with closing(Ledger(study, settings)) as ledger:
        save_samples(study.samples, dataset.split("val"))
        for name in () if settings.manner.ray else ("train", "val"):
            ImageStore(dataset.split(name), progress=progress)  # so that no trial pays for it
        bench = Bench(ready.device, ledger, settings, ready.quiet, progress)
        Coordinator(
            settings, dataset, ledger, ready.chooser, bench, ready.executor, clock, progress
        ).run(ready.baselines)


def _study(options: SearchOptions) -> Study:
    """A study file that names none takes up its own unfinished study, as a requeued job should."""
    if options.study is not None:
        return Study(options.study)
    for study in map(Study, Study.names()[::-1] if options.config else ()):
        if (
            (budget := study.budget())
            and budget.request == request_of(options)
            and not budget.finished
        ):
            return study
    return Study.next_free()


def _executor(manner: Manner, quiet: Quiet | None) -> Executor:
    if manner.ray:
        from nasx.search.executors.cluster import RayExecutor

        return RayExecutor(manner.ray, manner.workers, quiet, manner.hang_after)
    from nasx.search.executors.local import LocalExecutor

    return LocalExecutor(manner.workers, quiet, manner.hang_after)


@contextmanager
def _prepared(options: SearchOptions, started: float, progress: Progress) -> Iterator[_Ready]:
    """Everything that can be wrong is found here, the quickest checks first."""
    study = _study(options)
    stored = study.settings() if study.exists else None
    if stored:
        with study.locked():
            pass
    data = options.data if options.data is not None else stored.data if stored else None
    data = DEMO if data is None else locate(data)
    space = choose_space(options, stored, data)
    device_options, manner = choose_device(options, stored), choose_manner(options, stored, space)

    from nasx.devices.device import connect

    with ExitStack() as stack:
        device = stack.enter_context(connect(device_options))
        if isinstance(device.transport, Ssh) and not device.transport.can_reconnect:
            progress.note(
                "This login needed a password, so the search cannot reconnect if the link drops. "
                f"To log in with a key, run: {device.transport.copy_id_command}"
            )
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nasx-")))
        quiet = Quiet(folder) if device.is_here else None
        executor = stack.enter_context(closing(_executor(manner, quiet)))
        dataset = load_for_training(data, progress)
        announce(dataset, _size_range(space), progress)
        progress.status("Timing a few training steps")

        from nasx.search.chooser import Chooser
        from nasx.search.cost import Costs
        from nasx.search.pool import Pool
        from nasx.search.tasks import Data, TimeStep
        from nasx.training.compute import one_thread

        stack.enter_context(one_thread())  # the cores are the workers'
        seen = Data(data, dataset.fingerprint)
        executor.start(seen)
        budget = choose_budget(
            options, study.budget() if stored else None, space, data, device.setup
        )
        train = len(dataset.split("train"))
        epochs = choose_epochs(space, train, budget.seconds, executor.machine.accelerated)
        on = device_options, device.setup
        settings = settle(options, stored, space, data, dataset, on, manner, epochs, str(executor))
        if settings.objective == "energy":
            _check_energy(device)
        trials = study.stored_trials()
        entered = {trial.name for trial in trials if trial.role == "baseline"}
        baselines = [_baseline(n, settings, dataset) for n in manner.baselines if n not in entered]
        pool = Pool(settings, dataset.aspect, budget.trials or 0)
        costs = Costs(pool, dataset, lambda candidate: executor.call(TimeStep(candidate, seen)))
        chooser = Chooser(settings, pool, costs, budget, len(trials))
        done = counted([trial for trial in trials if not trial.unfinished])
        wanted = int(max(min(budget.trials or math.inf, len(pool)) - done, 0))
        spent_s = time.monotonic() - started
        spent_s += sum(
            costs.seconds_of(b.model) for b in baselines if not isinstance(b.model, Path)
        )
        seconds = costs.everywhere().seconds
        expected = expectation(settings, budget, seconds, wanted, spent_s, executor.slots)
        planned = Plan(study.name, settings, budget, done, *expected)
        progress.note("\n".join(["", *planned.lines(), ""]))
        yield _Ready(
            study, bool(stored), planned, dataset, device, executor, quiet, chooser, baselines
        )


def _baseline(name: str, settings: StudySettings, dataset: Dataset) -> "Baseline":
    """A MODEL, or MODEL@SIZE. One that is to be trained gets the study's recipe and schedule."""
    from nasx.search.extras import Baseline

    sized = None if Path(name).exists() else re.fullmatch(r"(.+)@(\d+(?:x\d+)?)", name)
    model = resolve(sized[1], sized[2]) if sized else resolve(name)
    if model.onnx:
        model.predictor().matching_classes(dataset, SILENT)  # refuses it before it is stored
        return Baseline(name, model.onnx, model.onnx_wh)
    recipe = settings.space.candidate({}).recipe
    epochs = settings.epochs or recipe.epochs
    if not epochs:
        raise NasxError("A --baseline needs one schedule to share, and this study's trials differ.")
    candidate = model.need_candidate("train").model_copy(update={"recipe": recipe})
    return Baseline(name, candidate.changed({"recipe.epochs": epochs}).shaped(dataset.aspect))


def _check_energy(device: "Device") -> None:
    if not device.setup.board.l4t:
        raise NasxError(
            f"--objective energy needs a Jetson's power sensors, and {device.transport.name} is "
            "none. Give --remote, or another objective."
        )


def _size_range(space: Space) -> list[int | str]:
    """The smallest, a middling and the largest image size of the space."""
    axis = space.vary.get("image_size")
    points = [{"image_size": axis.at(share)} for share in (0, 0.5, 1)] if axis else [{}]
    points = space.grid() if space.models else points
    return list(dict.fromkeys(space.candidate(point).image_size for point in points))
