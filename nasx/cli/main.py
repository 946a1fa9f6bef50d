"""The `nasx` command. Its modules import the API only when they run, so --help is instant."""

import io
import signal
import sys

import typer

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
    train,
    verify,
)
from nasx.cli.console import complain
from nasx.cli.logs import explain_unexpected
from nasx.common.errors import NasxError

app = typer.Typer(
    help="Find the best object detector for your dataset and edge board.\n\n"
    "Start with `nasx search`, which runs a demo without --data.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    search.search,
    pareto.pareto,
    profile.profile,
    train.train,
    evaluate.evaluate,
    predict.predict,
    export.export,
    verify.verify,
    data.data,
    inspect.inspect,
    spaces.spaces,
    replay.replay,
    reproduce.reproduce,
):
    app.command()(command)


def main() -> None:
    """Run the command line. Every error ends as one message and a non-zero exit status."""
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
