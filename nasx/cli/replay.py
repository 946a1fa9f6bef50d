"""nasx replay"""

from typing import Annotated

from typer import Argument, Option

from nasx.cli import options as o
from nasx.cli.console import Terminal, show, show_json, show_table
from nasx.common.progress import count


def replay(
    table: Annotated[
        str, Argument(metavar="TABLE.csv", help="Columns ap and latency_ms, and the parameters.")
    ],
    trials: Annotated[int, Option(metavar="N", help="Each reveals one row.")] = 50,
    seeds: Annotated[int, Option(metavar="K", help="Runs, with seeds from 0.")] = 5,
    sampler: o.Sampler = None,
    max_latency: Annotated[
        float | None, Option(metavar="MS", help="Seek the best AP within this latency.")
    ] = None,
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> None:
    """Try a sampler on a finished table of results."""
    from nasx import api

    with Terminal() as progress:
        found = api.replay(
            table,
            trials=trials,
            seeds=seeds,
            sampler=sampler or "nasx",
            max_latency_ms=max_latency,
            progress=progress,
        )
    if json:
        show_json(vars(found) | {"runs": list(map(vars, found.runs))})
        return
    last = len(found.hypervolume)
    rows = [["trials", "median", "lowest", "highest"]]
    for done in [n for n in (5, 10, 15, 25, 50, 100, 200, 500, 1000) if n < last] + [last]:
        reached = [(run.shortfall or run.hypervolume)[:done][-1] for run in found.runs]
        figures = (found.shortfall or found.hypervolume)[done - 1], min(reached), max(reached)
        rows.append([str(done), *(f"{figure:.3f}" for figure in figures)])
    heading = f"Hypervolume as a share of that of all {found.table_rows:,} rows"
    if max_latency:
        heading = f"AP short of the best row within {max_latency:g} ms"
    show(f"{heading}, over {count(seeds, 'seed')}", "")
    show_table(rows, left=0)
    show("", f"Wrote {found.plot}")
