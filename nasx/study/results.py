"""A study's results, on each device that it was timed on."""

import shlex
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from nasx.common.errors import NasxError, suggest
from nasx.devices.records import Setup
from nasx.spec.provenance import provenance_as_json
from nasx.study.folder import Study
from nasx.study.frames import FrameTime
from nasx.study.measurements import Timed, current_by_graph
from nasx.study.trial import Trial
from nasx.study.view import COSTS, StudyView, goal_latency_ms, own_cost

if TYPE_CHECKING:
    import pandas

_LEADING_COLUMNS = (
    *("trial", "state", "ap", "ap50", "latency_ms", "p99_ms", "spread", "energy_mj"),
    *("parameters", "macs", "size_bytes", "input_size"),
)
_TRAILING_COLUMNS = (
    *("seconds", "flags", "reason", "role", "name"),
    *("voc_ap50", "test_score", "stage", "epochs_done", "int8_score", "epochs_before", "predicted"),
)


def trial_json(trial: Trial) -> dict[str, Any]:
    """A trial as --json and the tables give it."""
    hidden = {"measurement", "graph", "timing_errors", "awaits_weights", "tested_on"}
    hidden |= {"start_ap50", "work"}
    measured = trial.measurement
    return trial.model_dump(mode="json", exclude=hidden) | {
        "state": trial.state,
        "role": trial.role,
        "name": trial.name,
        "weights_from": provenance_as_json(trial.weights_from),
        "resumable": trial.resumable,
        "latency_ms": trial.latency_ms,
        "predicted": trial.predicted,
        "p99_ms": measured and measured.p99_ms,
        "spread": measured and measured.spread,
        "energy_mj": measured and measured.energy_mj,
        "flags": list(measured.flags) if measured else [],
    }


@dataclass(frozen=True, kw_only=True)
class Results(StudyView):
    """A study as one device sees it."""

    study: str
    device: Setup
    other_devices: tuple["Results", ...] = ()
    overhead_ms: float = 0.0  # of the user's pipeline; it is already taken off the limit
    damaged: tuple[Path, ...] = ()  # the study's files that had to be passed over
    frames: tuple[FrameTime, ...] = ()  # on any device, oldest first

    @classmethod
    def read(
        cls,
        study: Study,
        x: str | None = None,
        max_latency_ms: float | None = None,
        speedup: float | None = None,
        min_ap: float | None = None,
    ) -> Self:
        """On the study's own device, with a view for each other device that it was timed on.

        A reader's goal takes the place of the search's limits.
        """
        settings = study.settings()
        has_own_goal = bool(max_latency_ms or speedup or min_ap)
        if speedup and not settings.method.baselines:
            raise NasxError(
                "--speedup needs a model to compare with. Add yours to the study with: "
                f"nasx search --study {shlex.quote(study.name)} --baseline MODEL"
            )
        if speedup or min_ap:
            goal = {"max_latency_ms": max_latency_ms, "speedup": speedup}
            settings = settings.model_copy(update=goal | {"min_ap": min_ap or settings.min_ap})
        cost = x or own_cost(settings)
        if cost not in COSTS:
            raise NasxError(f"'{x}' is not something to trade AP against. {suggest(cost, COSTS)}")
        trials, lines = study.stored_trials(), study.measurements()
        frames = tuple(study.frames())
        if board := _measured_instead(settings.device, trials, lines):
            settings = settings.model_copy(update={"device": board})

        def on(device: Setup) -> Results:
            current = current_by_graph(lines, device)
            measured = [trial.measured(current.get(trial.graph or "")) for trial in trials]
            limit_ms = max_latency_ms
            # The search's own latency limit was for its own device.
            if speedup or not (has_own_goal or device.key != settings.device.key):
                limit_ms = goal_latency_ms(settings, measured)
            return Results(
                study=study.name,
                settings=settings,
                device=device,
                trials=measured,
                x=cost,
                max_latency_ms=limit_ms,
                frames=frames,
            )

        devices = {line.device.key: line.device for line in lines}
        devices.pop(settings.device.key, None)
        own = on(settings.device)
        return cls(
            study=study.name,
            settings=settings,
            device=own.device,
            trials=own.trials,
            x=cost,
            max_latency_ms=own.max_latency_ms,
            other_devices=tuple(map(on, devices.values())),
            damaged=tuple(study.damaged_files(trials)),
            frames=frames,
        )

    @property
    def is_own_device(self) -> bool:
        return self.device.key == self.settings.device.key

    @property
    def predicted(self) -> bool:
        """Its latencies are predicted for a board, and none was measured."""
        return self.device.predicted

    def cost_label(self, x: str) -> str:
        return "Predicted latency (ms)" if x == "latency" and self.predicted else COSTS[x].label

    @property
    def tally(self) -> str:
        """How many trials are in each state."""
        states = Counter(trial.state.replace("_", " ") for trial in self.trials)
        return ", ".join(f"{number} {state}" for state, number in states.items()) or "no trials"

    def less(self, overhead_ms: float) -> Self:
        """With the time of the user's pipeline taken off its limit, if it has one."""
        if not self.max_latency_ms:
            return self
        return replace(
            self, max_latency_ms=self.max_latency_ms - overhead_ms, overhead_ms=overhead_ms
        )

    def unlimited(self) -> Self:
        return replace(self, max_latency_ms=None, overhead_ms=0.0)

    def dataframe(self, trials: list[Trial] | None = None) -> "pandas.DataFrame":
        """A row for each trial, or each of `trials`, with the columns of trials.csv."""
        import pandas

        rows = []
        for row in map(trial_json, self.trials if trials is None else trials):
            rows.append(row | row["params"] | {"flags": ", ".join(row["flags"])})
        columns = [*_LEADING_COLUMNS, *self.settings.space.vary, *_TRAILING_COLUMNS]
        # pandas.array keeps whole numbers whole in a column that has gaps.
        return pandas.DataFrame(
            {name: pandas.array([row.get(name) for row in rows]) for name in columns}
        )


def _measured_instead(device: Setup, trials: list[Trial], lines: list[Timed]) -> Setup | None:
    """For a study of predictions: the latest real board to have timed all its trained trials."""
    wanted = {trial.graph for trial in trials if trial.trained and trial.graph}
    boards = {line.device.key: line.device for line in reversed(lines)}.values()
    for board in boards if device.predicted else ():
        is_real = board.runtime == device.runtime and not board.predicted
        if is_real and wanted <= current_by_graph(lines, board).keys():
            return board
    return None
