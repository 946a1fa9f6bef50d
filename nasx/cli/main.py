"""The `nasx` command. Its modules import the API only when they run, so --help is instant."""

import atexit
import gc
import io
import runpy
import signal
import sys
import traceback
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from nasx import __version__
from nasx.cli import (
    data,
    evaluate,
    export,
    inspect,
    pareto,
    predict,
    profile,
    replay,
    reproduce,
    search,
    spaces,
    studies,
    train,
    verify,
)
from nasx.cli.console import complain, show
from nasx.cli.logs import explain_unexpected
from nasx.common.errors import NasxError

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_GROUPS: dict[str, list[Any]] = {
    "Search": [search.search, pareto.pareto, studies.studies, spaces.spaces],
    "Data and models": [data.data, inspect.inspect, train.train, evaluate.evaluate],
    "Run and ship": [predict.predict, profile.profile, export.export, verify.verify],
    "Research": [replay.replay, reproduce.reproduce],
}


class _Grouped(TyperGroup):
    """Help with the commands under headings. Typer's own panels would import rich."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for heading, commands in _GROUPS.items():
            rows = [(each.__name__.ljust(width), each.__doc__) for each in commands]
            with formatter.section(heading):
                formatter.write_dl(rows)


app = typer.Typer(
    cls=_Grouped,
    help="Find the best object detector for your dataset and edge board.\n\n"
    "Start with `nasx search`, which runs a demo without --data.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for commands in _GROUPS.values():
    for command in commands:
        app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        show(f"nasx {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
    code: Annotated[
        list[Path] | None,
        typer.Option(
            "--import",
            metavar="FILE.py",
            exists=True,
            dir_okay=False,
            help="Run this file first, to register parts of your own.",
        ),
    ] = None,
) -> None:
    for file in code or ():
        # As for a script, so that it can import the files beside it.
        sys.path.insert(0, str(file.resolve().parent))
        try:
            runpy.run_path(str(file))
        except Exception as error:
            said = "".join(traceback.format_exception(error, limit=-1)).rstrip()
            raise NasxError(f"{file} could not be run. {said}") from error


def main() -> None:
    """Run the command line. Every error ends as one message and a non-zero exit status."""
    # torch's import makes many lasting objects. The collector would scan them again and again,
    # and once more at the exit.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # end as tidily as on Ctrl-C
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # class names, in an ASCII locale
    try:
        app(prog_name="nasx")
    except NasxError as error:
        complain(str(error))
        sys.exit(1)
    except OSError as error:
        complain(f"{error.strerror}: {error.filename}" if error.filename else str(error))
        sys.exit(1)
    except Exception as error:
        complain(explain_unexpected(error))
        sys.exit(1)
