"""nasx reproduce"""

from typing import Annotated

from typer import Option

from nasx.cli import options as o
from nasx.cli.console import Terminal, show, show_json, show_table


def reproduce(
    study: Annotated[
        str | None, Option(metavar="NAME", help="Your run of a paper's study file, to set beside.")
    ] = None,
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> None:
    """Build and count the papers' models, beside their published figures."""
    from nasx import api

    with Terminal() as progress:
        found = api.reproduce(study, progress=progress)
    if json:
        show_json(vars(found))
        return
    if found.study_table:
        show_table(found.study_table)
        show("")
    show(f"Counted the models of {len(found.models)} published rows. Wrote:")
    show(*(f"  {file}" for file in found.files if file.suffix not in (".svg", ".pdf")))
