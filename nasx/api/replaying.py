"""Trying a sampler on a finished table."""

import math
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING

from nasx.api.datasets import REPORTS
from nasx.common.errors import NasxError
from nasx.common.outputs import writable_name
from nasx.common.progress import SILENT, Progress
from nasx.search.sampling.replay_table import Table

if TYPE_CHECKING:
    from nasx.search.sampling.replay import Run

MAX_TRIALS, MAX_SEEDS = 5000, 1000


@dataclass(frozen=True)
class Replay:
    """A sampler's runs on a table, and their plot."""

    sampler: str
    table_rows: int
    runs: list["Run"]
    hypervolume: list[float]  # after each trial, the median of the runs
    plot: Path
    shortfall: list[float] | None = None  # the same for the AP missing within a latency limit


def replay(
    table: str | Path,
    *,
    trials: int = 50,
    seeds: int = 5,
    sampler: str = "nasx",
    max_latency_ms: float | None = None,
    progress: Progress = SILENT,
) -> Replay:
    """Run a sampler on a CSV table of `ap`, `latency_ms` and parameters, with seeds from 0."""
    for flag, value, most in ("trials", trials, MAX_TRIALS), ("seeds", seeds, MAX_SEEDS):
        if not 1 <= value <= most:
            raise NasxError(f"--{flag} must be from 1 to {most:,}, not {value}.")
    path = Path(table).expanduser()
    rows = Table.read(path)
    if max_latency_ms is not None and not min(rows.latencies_ms) <= max_latency_ms < math.inf:
        raise NasxError(
            f"--max-latency must be a number that leaves a row, not {max_latency_ms:g}. The "
            f"fastest in {path.name} takes {min(rows.latencies_ms):g} ms."
        )

    from nasx.report.plots import plot_replay
    from nasx.search.sampling.replay import replay_table

    runs = []
    for seed in range(seeds):
        progress.status(f"Seed {seed + 1} of {seeds}")
        runs.append(replay_table(rows, sampler, trials, seed, max_latency_ms))
    shares = _equally_long([run.hypervolume for run in runs])
    name, title = f"{path.stem}-{sampler}", f"The sampler {sampler} on {path.name}"
    if max_latency_ms is None:
        plot = writable_name(REPORTS / "replay", name, ".png")
        plot_replay(plot, title, shares)
        return Replay(sampler, len(rows.params), runs, _medians(shares), plot)
    shortfalls = _equally_long([run.shortfall or [] for run in runs])
    plot = writable_name(REPORTS / "replay", f"{name}-{max_latency_ms:g}ms", ".png")
    plot_replay(plot, f"{title}, within {max_latency_ms:g} ms", shortfalls, is_shortfall=True)
    return Replay(sampler, len(rows.params), runs, _medians(shares), plot, _medians(shortfalls))


def _equally_long(curves: list[list[float]]) -> list[list[float]]:
    longest = max(map(len, curves))
    return [curve + curve[-1:] * (longest - len(curve)) for curve in curves]


def _medians(curves: list[list[float]]) -> list[float]:
    return [median(values) for values in zip(*curves, strict=True)]
