"""nasx spaces"""

import textwrap

from nasx.cli import options as o
from nasx.cli.console import show, show_json


def spaces(json: o.Json = False, verbose: o.Verbose = False) -> None:
    """List the built-in search spaces."""
    from nasx import api
    from nasx.spec.space import builtin_spaces

    files = builtin_spaces()
    found = api.spaces()
    if json:
        listed = [
            {"name": n, "file": files[n], **s.model_dump(exclude_defaults=True)}
            for n, s in found.items()
        ]
        show_json({"spaces": listed})
        return
    for name, space in found.items():
        show(name, f"  {space.description}", "")
        width = max(map(len, space.vary)) + 4
        for path, axis in space.vary.items():
            start = f"  {path}".ljust(width)
            show(textwrap.fill(str(axis), 80, initial_indent=start, subsequent_indent=" " * width))
        show("", f"  To make your own, copy {files[name]}", "")
