"""nasx pareto"""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from nasx.cli import options as o
from nasx.cli.console import show, show_json

if TYPE_CHECKING:
    from nasx.api import Results


def pareto(
    study: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Default: the latest. Repeat it to overlay several."),
    ] = None,
    x: Annotated[
        str | None, Option("--x", metavar="COST", help="latency, params, flops, size or energy.")
    ] = None,
    max_latency: o.MaxLatency = None,
    min_fps: Annotated[float | None, Option(metavar="FPS", help="The same, as a rate.")] = None,
    speedup: Annotated[
        float | None,
        Option(metavar="X", help="Goal: X times as fast as the study's first baseline."),
    ] = None,
    min_ap: Annotated[
        float | None, Option(metavar="AP", help="Goal: the fastest model with this AP, as in 0.4.")
    ] = None,
    require_goal: o.RequireGoal = False,
    overhead_ms: Annotated[
        float, Option(metavar="MS", help="What your pipeline adds: decoding, NMS and so on.")
    ] = 0.0,
    published: Annotated[
        bool, Option("--published", help="Add the papers' points to the figures.")
    ] = False,
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> None:
    """Show a study's front and the model to ship, and write its report."""
    from nasx import api
    from nasx.cli.front import check_has_goal, exit_if_missed, show_results
    from nasx.report.tables import results_json

    names: list[str | None] = list(dict.fromkeys(study or [])) or [None]
    studies = [
        api.pareto(
            name,
            x=x,
            max_latency_ms=max_latency,
            min_fps=min_fps,
            speedup=speedup,
            min_ap=min_ap,
            overhead_ms=overhead_ms,
        )
        for name in names
    ]
    if require_goal:
        check_has_goal(all(results.goal_met is not None for results in studies))
    for results in () if json else studies:
        show_results(results)
    reports = [api.write_report(results, published=published) for results in studies]
    overlay = api.write_overlay(studies, published=published) if studies[1:] else []
    if json:
        files = [file for files in (*reports, overlay) for file in files]
        documents = list(map(results_json, studies))
        show_json(documents[0] | {"other_studies": documents[1:], "files": files})
    else:
        _show_files(studies, reports, overlay)
    if require_goal:
        exit_if_missed(studies)


def _show_files(studies: list["Results"], reports: list[list[Path]], overlay: list[Path]) -> None:
    from nasx.cli.front import show_next_steps

    show("", "The report, with figures and tables beside it:")
    show(*(f"  {files[-1]}" for files in reports))
    if overlay:
        from nasx.report.fronts import comparable

        show("The studies together:", *(f"  {file}" for file in overlay if file.suffix == ".png"))
        if len(groups := comparable(studies, studies[0].x)) > 1:
            parts = "; ".join(", ".join(results.study for results in group) for group in groups)
            apart = f"They differ in data, metric or device, so these get their own axes: {parts}."
            show(textwrap.fill(apart, 80))
    else:
        show_next_steps(studies[0], report=False)
