"""nasx studies"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option, confirm

from nasx.cli import options as o
from nasx.cli.console import plain, show, show_json, show_table
from nasx.common.errors import NasxError


def studies(
    remove: Annotated[
        str | None, Option(metavar="NAME", help="Delete this study, with its trained models.")
    ] = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask before deleting.")] = False,
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> None:
    """List the studies in this folder, or remove one."""
    from nasx import api
    from nasx.study.words import milliseconds

    kept = [] if remove is None else _remove(remove, ask=not yes)
    found = api.list_studies()
    if json:
        show_json({"studies": list(map(vars, found))} | ({} if remove is None else {"kept": kept}))
        return
    if kept:
        show("The study is deleted. These were no part of it, and are kept:")
        show(*(f"  {path}" for path in kept), "")
    if not found:
        show("There is no study here. Start one with `nasx search`.")
        return
    rows = [["study", "state", "progress", "best model", "score", "ms", "MB"]]
    for each in found:
        best = ["", "", ""]
        if each.best_name:
            name = f"{each.best_trial}: {each.best_name.partition(',')[0]}"
            latency = milliseconds(each.latency_ms) + (" (predicted)" if each.predicted else "")
            best = [name, f"{each.score:.3f}", latency]
        rows.append([each.name, each.state, each.progress, *best, f"{each.size_bytes / 1e6:,.1f}"])
    show_table(rows, left=4)


def _remove(name: str, *, ask: bool) -> list[Path]:
    from nasx import api
    from nasx.study.folder import Study
    from nasx.study.removal import own_bytes

    study = Study.open(name)
    size_mb = own_bytes(study) / 1e6
    what = f"the study in {study.folder}, with its trained models ({size_mb:,.1f} MB)"
    if ask and not sys.stdin.isatty():
        raise NasxError(f"This deletes {what}. Add --yes to confirm.")
    if ask:
        confirm(plain(f"Delete {what}?"), abort=True, err=True)
    return api.remove_study(study.name)
