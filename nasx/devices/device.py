"""A device: a transport and a runtime."""

import os
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from nasx.common.errors import NasxError
from nasx.common.files import cache_folder, digest, write_text
from nasx.common.progress import SILENT, Progress
from nasx.devices import agent
from nasx.devices.board import read_board, read_state
from nasx.devices.disturbance import judged_by_reference, usual_reference_ms
from nasx.devices.graph import Graph
from nasx.devices.jobs import Job
from nasx.devices.probe import probe_model
from nasx.devices.real_images import (
    FRAME_STEP,
    BoardRun,
    Floats,
    UsualFrame,
    frame_times,
    read_output,
)
from nasx.devices.records import DISTURBED, DeviceOptions, Measurement, Setup, Unavailable
from nasx.devices.runtimes.base import Facts, Runtime, Step
from nasx.devices.runtimes.table import PACKAGES, RUNTIMES
from nasx.devices.sending import as_sent
from nasx.devices.telemetry import with_telemetry
from nasx.devices.transcript import Transcript
from nasx.devices.transports.base import Local, Transport, call
from nasx.devices.transports.ssh import Ssh

ATTEMPTS = 3
_WORTH_REPEATING = {"noisy", "throttled", "swapping", DISTURBED}


@contextmanager
def connect(options: DeviceOptions, transcript: Transcript | None = None) -> Iterator["Device"]:
    """The device that `options` name, for as long as the block lasts."""
    transport: Transport
    if options.board:
        raise NasxError("--board only predicts, and this has to run on a device. Give --remote.")
    if options.remote is not None:
        config = options.ssh_config and os.path.abspath(os.path.expanduser(options.ssh_config))
        transport = Ssh(options.remote, config, options.python)
    elif options.ssh_config:
        raise NasxError("--ssh-config needs --remote, which names the board.")
    else:
        transport = Local(options.python)
    with closing(transport):
        yield Device(transport, options, transcript)


class Device:
    """A machine that has been identified, and that times graphs with one runtime."""

    def __init__(
        self, transport: Transport, options: DeviceOptions, transcript: Transcript | None = None
    ) -> None:
        self.transport, self._transcript = transport, transcript
        request = {"call": "identify", "trtexec": options.trtexec, "packages": PACKAGES}
        facts = call(transport, request)
        if transcript:
            transcript.add_facts(facts)
        if "log" in facts:
            raise NasxError(f"Cannot identify {transport.name}: {facts['log']}")
        self._runtime = _choose_runtime(facts, options, transport.name)
        self.setup = self._runtime.setup
        own_boot = agent.read("/proc/sys/kernel/random/boot_id")
        # Also true of ssh to localhost. Timing must then not overlap training.
        self.is_here = not options.remote or (bool(own_boot) and facts["boot_id"] == own_boot)
        self._earlier: list[Measurement] = []  # They show the reference graph's usual time.

    @property
    def alternates(self) -> bool:
        """Whether `compare` works on this device."""
        return self._runtime.alternates

    def at(self, options: DeviceOptions) -> "Device":
        """The same machine with other options, over the same connection."""
        return Device(self.transport, options, self._transcript)

    def probe(self, *, fresh: bool = False, progress: Progress = SILENT) -> Measurement:
        """Build and time a tiny graph with every operator that a search will send."""
        graph = Graph.of(probe_model())
        known = None if fresh else self.cached(graph)
        try:
            return known or self._run([graph], None, False, progress, set(), attempts=1)[0]
        except Unavailable:
            raise
        except NasxError as error:
            raise NasxError(
                f"{self.transport.name} cannot run a tiny network with nasx's operators. {error}"
            ) from error

    def measure(
        self,
        graph: Graph,
        *,
        fresh: bool = False,
        layers: bool = False,
        progress: Progress = SILENT,
    ) -> Measurement:
        """One graph's timing. A board's comes from the cache where possible, unless `fresh`."""
        known = None if fresh else self.cached(graph)
        if known and (known.layers or not layers):
            return known if layers else known.model_copy(update={"layers": ()})
        resumable = self.setup.remote and not fresh
        name = digest(self._cache_file(graph).stem, layers) if resumable else None
        return self._run([graph], name, layers, progress, _WORTH_REPEATING, ATTEMPTS)[0]

    def compare(
        self, graphs: list[Graph], attempts: int = ATTEMPTS, progress: Progress = SILENT
    ) -> list[Measurement]:
        """Time graphs in turns, so that drift meets them alike. Only a disturbance repeats it."""
        return self._run(graphs, None, False, progress, {DISTURBED}, attempts)

    def run_images(
        self,
        graph: Graph,
        names: tuple[str, str],
        batches: list[Floats],
        frame: UsualFrame,
        progress: Progress = SILENT,
    ) -> BoardRun:
        """Time the graph, and run these inputs through it. `names` are its input's and output's."""
        inputs = {f"input{i}.bin": each.astype("<f4").tobytes() for i, each in enumerate(batches)}
        files = {"model.onnx": as_sent(graph.data, self._runtime)} | inputs | frame.files()
        steps = self._runtime.steps(["model.onnx"], layers=False)
        steps += [*self._runtime.image_steps("model.onnx", names[0], list(inputs)), frame.step()]
        job = Job(self.transport, uuid.uuid4().hex, files | self._runtime.files(), progress)
        try:
            outcomes = job.run("images", steps)["steps"]
        finally:
            job.remove(cancel=True)
        around = frame_times(outcomes.pop(FRAME_STEP, None))
        (timing,) = self._runtime.read(outcomes)
        written = {name: text for each in outcomes.values() for name, text in each["files"].items()}
        outputs = [read_output(written[f"{name}.json"], names[1]) for name in inputs]
        return BoardRun(outputs, with_telemetry(timing, outcomes["time"]), **around)

    def cached(self, graph: Graph) -> Measurement | None:
        """An earlier timing on this board. Those of this machine drift, so they are not kept."""
        if not self.setup.remote:
            return None
        try:
            known = Measurement.model_validate_json(self._cache_file(graph).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None
        known = judged_by_reference(known, usual_reference_ms(self._earlier))
        return None if known.disturbed else known.model_copy(update={"cached": True})

    def _cache_file(self, graph: Graph) -> Path:
        return cache_folder("latency") / f"{digest(graph.key, self.setup.conditions)}.json"

    def _run(
        self,
        graphs: list[Graph],
        name: str | None,
        layers: bool,
        progress: Progress,
        repeat_on: set[str],
        attempts: int,
    ) -> list[Measurement]:
        """A job with a `name` is left on the board if we are cut off, for the next call to find."""
        models = {f"model{i}.onnx": as_sent(g.data, self._runtime) for i, g in enumerate(graphs)}
        files = models | self._runtime.files()
        job = Job(self.transport, name or uuid.uuid4().hex, files, progress)
        steps = self._runtime.steps(list(models), layers)
        runs: list[list[Measurement]] = []
        try:
            while len(runs) < attempts:
                runs.append(self._run_once(job, f"run{len(runs)}", steps))
                if not any(repeat_on.intersection(each.flags) for each in runs[-1]):
                    break
        except BaseException as error:
            if not (name and isinstance(error, Unavailable | KeyboardInterrupt)):
                job.remove(cancel=not name)
            raise
        job.remove()
        best = min(map(self._judged, runs), key=_doubts)
        if self.setup.remote:
            for graph, measurement in zip(graphs, best, strict=True):
                write_text(self._cache_file(graph), measurement.model_dump_json())
        return best

    def _run_once(self, job: Job, task: str, steps: list[Step]) -> list[Measurement]:
        reply = job.run(task, steps)
        for step in steps:
            if self._transcript and step.name in reply["steps"]:
                self._transcript.add_step(step, reply["steps"][step.name])
        timings = self._runtime.read(reply["steps"])
        self._check_state(reply["state"], job)
        now = {"measured_at": datetime.now(UTC).isoformat(timespec="seconds")}
        timed = reply["steps"]["time"]
        run = [with_telemetry(timing, timed).model_copy(update=now) for timing in timings]
        self._earlier.append(run[0])
        return self._judged(run)

    def _judged(self, run: list[Measurement]) -> list[Measurement]:
        usual_ms = usual_reference_ms(self._earlier)
        return [judged_by_reference(measurement, usual_ms) for measurement in run]

    def _check_state(self, state: dict[str, Any], job: Job) -> None:
        for key, now in read_state(state).items():
            if now != (before := getattr(self.setup.board, key)):
                job.remove()
                raise Unavailable(
                    f"On {self.transport.name}, {key.replace('_', ' ')} went from {before} to "
                    f"{now}, so its timings no longer compare. Restore it with nvpmodel or "
                    "jetson_clocks."
                )


def _doubts(run: list[Measurement]) -> tuple[float, int, float]:
    """The less of each, in this order, the better the run."""
    slowdown = sum(measurement.slowdown for measurement in run)
    flags = sum(len(_WORTH_REPEATING.intersection(measurement.flags)) for measurement in run)
    return slowdown, flags, sum(measurement.spread or 0 for measurement in run)


def _choose_runtime(facts: Facts, options: DeviceOptions, host: str) -> Runtime:
    defaults = (each for each in RUNTIMES.values() if each.is_default(facts, options))
    kind = RUNTIMES[options.runtime] if options.runtime else next(defaults)
    board = read_board(facts)
    setup = Setup(
        board=board,
        runtime=kind.name,
        remote=options.remote,
        batch=options.batch or 1,
        qdq=options.precision == "int8",
        **kind.settings(facts, options, board, host),
    )
    return kind(setup, facts)
