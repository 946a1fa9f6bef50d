"""nasx pareto"""

from typing import Annotated

from typer import Option

from nasx.cli import options as o
from nasx.cli.console import show, show_json


def pareto(
    study: Annotated[str | None, Option(metavar="NAME", help="Default: the latest.")] = None,
    x: Annotated[
        str, Option("--x", metavar="COST", help="latency, params, flops, size or energy.")
    ] = "latency",
    max_latency: o.MaxLatency = None,
    json: o.Json = False,
) -> None:
    """Show a study's front, and write its plots and CSV."""
    from nasx import api
    from nasx.cli.front import show_next_steps, show_results
    from nasx.report.tables import results_json

    results = api.pareto(study, x=x, max_latency_ms=max_latency)
    if json:
        show_json(results_json(results) | {"files": api.write_report(results)})
        return
    show_results(results)
    show("", "Wrote:", *(f"  {file}" for file in api.write_report(results)))
    show_next_steps(results, report=False)
