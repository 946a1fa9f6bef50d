"""One shared connection through the system's OpenSSH client."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from nasx.common.errors import NasxError
from nasx.devices.records import Unavailable
from nasx.devices.transports.base import BOOTSTRAP

_USER = r"(?:(?P<user>\w[\w.@+-]*)@)?"
_NAME = r"\w[\w.+-]*"
_IPV6 = r"[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*(?:%\w+)?"
_PLAIN = re.compile(rf"{_USER}(?P<host>{_NAME}|{_IPV6})", re.ASCII | re.IGNORECASE)
_URL = re.compile(
    rf"ssh://{_USER}(?P<host>{_NAME}|\[{_IPV6}\])(?::(?P<port>\d{{1,5}}))?/?",
    re.ASCII | re.IGNORECASE,
)
_READY = "nasx-ready"
# None of these touches how host keys are checked or how the user logs in.
_OPTIONS = (
    "ServerAliveInterval=10",
    "ServerAliveCountMax=3",
    "ConnectTimeout=20",
    "ControlPersist=no",
    "RemoteCommand=none",
    "ClearAllForwardings=yes",
    "LogLevel=ERROR",
)


def parse_target(target: str) -> tuple[str, str | None]:
    """The destination and the port. Nothing that passes can be read as an option or a command."""
    match = _URL.fullmatch(target.strip()) or _PLAIN.fullmatch(target.strip())
    port = match.groupdict().get("port") if match else None
    if not match or (port and not 0 < int(port) < 65536):
        raise NasxError(
            f"'{target}' is not a board's address. Give user@host, an alias from your ssh "
            "config, or ssh://user@host:port."
        )
    host = match["host"].strip("[]")
    return f"{match['user']}@{host}" if match["user"] else host, port


class Ssh:
    """The transport to a board. It logs in when it is made, and again if the link drops."""

    def __init__(self, target: str, config: str | None = None, python: str | None = None) -> None:
        self.name = target
        self._destination, port = parse_target(target)
        if not shutil.which("ssh"):
            raise NasxError("There is no ssh command on this machine. Install the OpenSSH client.")
        if config and not os.path.isfile(config):
            raise NasxError(f"There is no ssh config file at {config}.")
        self._route = [*(["-F", config] if config else []), *(["-p", port] if port else [])]
        # A session starts in the home folder, which spares the shell from expanding "~".
        program = re.sub(r"^~/|^(?=-)", "./", python or "python3")
        self._command = shlex.join([program, "-c", BOOTSTRAP])
        # Not the usual temporary folder: on macOS it is too long for a socket's 104 bytes.
        self._folder = Path(tempfile.mkdtemp(prefix="nasx-", dir="/tmp"))
        self._master: subprocess.Popen[bytes] | None = None
        self._guard, self._closed = threading.Lock(), False
        self.can_reconnect = True
        try:
            self._log_in()
        except BaseException:
            self.close()
            raise

    @property
    def copy_id_command(self) -> str:
        return shlex.join(["ssh-copy-id", *self._route, self._destination])

    def run(self, stdin: bytes) -> subprocess.CompletedProcess[bytes]:
        with self._guard:
            if self._master is None or self._master.poll() is not None:
                self._reconnect()
        done = self._unattended(self._folder / "socket", self._command, stdin)
        if done.returncode == 255:
            raise self._dropped()
        return done

    def close(self) -> None:
        self._closed, self.can_reconnect = True, False
        if self._master:
            self._master.terminate()
            self._master.communicate()
            self._master = None
        shutil.rmtree(self._folder, ignore_errors=True)

    def _log_in(self) -> None:
        """Without prompts if that works, and otherwise as the user's own ssh would."""
        said = self._connect(prompts=False)
        can_ask = (sys.stdin and sys.stdin.isatty()) or os.environ.get(
            "SSH_ASKPASS_REQUIRE"
        ) == "force"
        if said and can_ask and re.search("Permission denied|Host key verification", said):
            said = self._connect(prompts=True)
            self.can_reconnect = not said and self._unattended("none", "true").returncode == 0
        if said:
            raise NasxError(self._explain(said))

    def _reconnect(self) -> None:
        if self._closed:
            raise Unavailable(f"The connection to {self.name} is closed.")
        if not self.can_reconnect:
            raise self._dropped()
        if said := self._connect(prompts=False):
            raise Unavailable(self._explain(said))

    def _dropped(self) -> Unavailable:
        advice = f" A new one needs a password. To log in with a key, run: {self.copy_id_command}"
        return Unavailable(
            f"The connection to {self.name} dropped." + advice * (not self.can_reconnect)
        )

    def _connect(self, *, prompts: bool) -> str:
        """Start the shared connection. Returns what ssh said if that failed."""
        socket, log = self._folder / "socket", self._folder / "log"
        socket.unlink(missing_ok=True)
        # `cat` ends when our end of its input closes, so the connection cannot outlive nasx.
        argv = self._argv(socket, f"echo {_READY}; cat", "ControlMaster=yes", prompts=prompts)
        with log.open("wb") as errors:
            self._master = master = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=None if prompts else _without_askpass(),
                start_new_session=not prompts,
            )
        assert master.stdout
        if any(_READY.encode() in line for line in master.stdout):
            return ""
        master.communicate()
        return log.read_text(errors="replace").strip() or f"exit status {master.returncode}"

    def _unattended(
        self, socket: Path | str, command: str, stdin: bytes = b""
    ) -> subprocess.CompletedProcess[bytes]:
        # BatchMode does not reach a jump host's ssh, but having no terminal does.
        return subprocess.run(
            self._argv(socket, command, "ControlMaster=no", prompts=False),
            input=stdin,
            capture_output=True,
            env=_without_askpass(),
            start_new_session=True,
        )

    def _argv(self, socket: Path | str, command: str, role: str, *, prompts: bool) -> list[str]:
        options = [
            *_OPTIONS,
            role,
            f"ControlPath={socket}",
            *([] if prompts else ["BatchMode=yes"]),
        ]
        flags = [f"-o{option}" for option in options]
        return ["ssh", "-T", *flags, *self._route, "--", self._destination, command]

    def _explain(self, said: str) -> str:
        login = shlex.join(["ssh", *self._route, self._destination])
        last = said.splitlines()[-1].rstrip(".")
        if "IDENTIFICATION HAS CHANGED" in said:
            return (
                f"The host key of {self.name} has changed. If the board was flashed again, run "
                f"`{login}` and follow its advice to forget the old key."
            )
        if "Host key verification failed" in said:
            return (
                f"The host key of {self.name} is unknown. Run `{login}` once, check the "
                "fingerprint and accept it."
            )
        if "Permission denied" in said or "authentication failures" in said:
            return (
                f"{self.name} refused the login ({last}). Check the user name, or install your "
                f"key with: {self.copy_id_command}"
            )
        return f"Cannot reach {self.name} ({last}). Check that it is on and that `{login}` works."


def _without_askpass() -> dict[str, str]:
    return os.environ | {"SSH_ASKPASS_REQUIRE": "never", "SSH_ASKPASS": "false"}
