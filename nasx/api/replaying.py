"""Trying a sampler on a finished table."""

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


def replay(
    table: str | Path,
    *,
    trials: int = 50,
    seeds: int = 5,
    sampler: str = "nasx",
    progress: Progress = SILENT,
) -> Replay:
    """Run a sampler on a CSV table of `ap`, `latency_ms` and parameters, with seeds from 0."""
    for flag, value, most in ("trials", trials, MAX_TRIALS), ("seeds", seeds, MAX_SEEDS):
        if not 1 <= value <= most:
            raise NasxError(f"--{flag} must be from 1 to {most:,}, not {value}.")
    path = Path(table).expanduser()
    rows = Table.read(path)

    from nasx.report.plots import plot_replay
    from nasx.search.sampling.replay import replay_table

    runs = []
    for seed in range(seeds):
        progress.status(f"Seed {seed + 1} of {seeds}")
        runs.append(replay_table(rows, sampler, trials, seed))
    longest = max(len(run.rows) for run in runs)
    curves = [run.hypervolume + run.hypervolume[-1:] * (longest - len(run.rows)) for run in runs]
    plot = writable_name(REPORTS / "replay", f"{path.stem}-{sampler}", ".png")
    plot_replay(plot, f"The sampler {sampler} on {path.name}", curves)
    middle = [median(shares) for shares in zip(*curves, strict=True)]
    return Replay(sampler, len(rows.params), runs, middle, plot)
