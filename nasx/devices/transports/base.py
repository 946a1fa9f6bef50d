"""Getting a request to the agent, and the local way of doing so."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any, Protocol

from nasx.common.errors import NasxError
from nasx.devices.agent import MARK

# The only command that a board's shell ever sees. Everything else travels on standard input.
# The working folder leaves the path first: a stray `onnxruntime` folder there would be imported.
BOOTSTRAP = (
    "import sys; sys.path = [p for p in sys.path if p]; import json; "
    "r = json.loads(sys.stdin.buffer.readline().decode()); "
    'g = dict(__name__="agent"); exec(r["agent"], g); g["serve"](r)'
)
_AGENT = (Path(__file__).parents[1] / "agent.py").read_text(encoding="utf-8")


class Transport(Protocol):
    """A way of running the agent on a device."""

    name: str
    can_reconnect: bool

    def run(self, stdin: bytes) -> subprocess.CompletedProcess[bytes]:
        """Run BOOTSTRAP in the device's Python."""

    def close(self) -> None: ...


class Local:
    """The transport to this machine."""

    name = "this machine"
    can_reconnect = True

    def __init__(self, python: str | None = None) -> None:
        self._python = python or sys.executable

    def run(self, stdin: bytes) -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run([self._python, "-c", BOOTSTRAP], input=stdin, capture_output=True)
        except OSError as error:
            raise NasxError(f"Cannot run {self._python}: {error.strerror}.") from error

    def close(self) -> None:
        pass


def call(transport: Transport, request: dict[str, Any], payload: bytes = b"") -> dict[str, Any]:
    """Send the agent one request, with `payload` after it, and return its reply."""
    done = transport.run(json.dumps(request | {"agent": _AGENT}).encode() + b"\n" + payload)
    _, marked, text = done.stdout.decode(errors="replace").rpartition(MARK)
    if marked:
        reply: dict[str, Any] = json.loads(text.splitlines()[0])
        return reply
    said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    raise NasxError(
        f"Python did not run on {transport.name}: {said or f'exit status {done.returncode}'}. "
        "nasx needs Python 3.6 or newer there; name it with --python if it is not python3."
    )
