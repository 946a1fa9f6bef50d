"""The raw outputs of a board's tools, kept for a bug report."""

from typing import Any

from nasx import __version__
from nasx.common.files import json_bytes
from nasx.devices.runtimes.base import Outcome, Step, log_of
from nasx.devices.runtimes.table import PACKAGES

# The facts that are left out, such as the host's name, would identify the board or its user.
_FACTS = ("machine", "model", "compatible", "l4t", "python", "trtexec_help", *PACKAGES, "state")


class Transcript:
    """What a device said, in order, before nasx read anything from it."""

    def __init__(self) -> None:
        self._facts: dict[str, Any] = {}
        self._steps: list[dict[str, Any]] = []

    def add_facts(self, facts: dict[str, Any]) -> None:
        self._facts = {name: facts.get(name) for name in _FACTS}

    def add_step(self, step: Step, outcome: Outcome) -> None:
        self._steps.append(
            {
                "arguments": step.argv[1:],
                "exit_status": outcome["code"],
                "output": log_of(outcome).splitlines(),
                "tegrastats": [line for _, line in outcome["tegrastats"]],
                "files": outcome["files"],
            }
        )

    def as_file(self) -> bytes:
        return json_bytes({"nasx": __version__, "board": self._facts, "steps": self._steps})
