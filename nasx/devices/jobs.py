"""A job on the board, followed through dropped connections."""

import contextlib
import logging
import time
from dataclasses import asdict
from typing import Any

from nasx.common.errors import NasxError
from nasx.common.files import MB
from nasx.common.progress import Progress
from nasx.devices.records import Unavailable
from nasx.devices.runtimes.base import Step
from nasx.devices.transports.base import Transport, call

_log = logging.getLogger(__name__)

PATIENCE_S = 120.0  # for a board that has gone away: about a reboot
RETRY_S = 2.0
_POLL_S = 5


class Job:
    """Files on the board under one name, and the tasks that run on them."""

    def __init__(
        self, transport: Transport, name: str, files: dict[str, bytes], progress: Progress
    ) -> None:
        self._transport, self._name, self._files = transport, name, files
        self._progress = progress

    def run(self, task: str, steps: list[Step]) -> dict[str, Any]:
        request = {
            "call": "run",
            "job": self._name,
            "task": task,
            "steps": list(map(asdict, steps)),
            "sizes": [(name, len(data)) for name, data in self._files.items()],
            "wait_s": _POLL_S,
        }
        for step in steps:
            _log.info("On %s, %s: %s", self._transport.name, step.name, " ".join(step.argv))
        board, sending = self._transport.name, False
        while True:
            reply = self._patiently(request | {"sending": sending})
            sending = reply["status"] == "send"
            if reply["status"] == "done":
                return reply
            if reply["status"] == "running":
                self._progress.status(f"On {board}: {reply['phase']}")
            elif reply["status"] == "disk" or "No space left" in reply.get("log", ""):
                figures = (
                    f": {reply['free'] // MB} MB free, {reply['needed'] // MB} MB needed"
                    if "free" in reply
                    else ""
                )
                raise NasxError(
                    f"The disk of {board} is full{figures}. Free some space for "
                    f"{reply.get('folder', '~/.cache')}."
                )
            elif reply["status"] == "died":
                said = reply["log"].strip().rpartition("\n")[2]
                raise NasxError(
                    f"The job on {board} failed: {said}"
                    if said
                    else f"The job on {board} was killed twice. Check its memory and power supply."
                )

    def remove(self, *, cancel: bool = False) -> None:
        # If the board is away, the agent sweeps the job up some days later.
        with contextlib.suppress(NasxError):
            call(self._transport, {"call": "remove", "job": self._name, "cancel": cancel})

    def _patiently(self, request: dict[str, Any]) -> dict[str, Any]:
        payload = b"".join(self._files.values()) if request["sending"] else b""
        deadline = None
        while True:
            try:
                return call(self._transport, request, payload)
            except Unavailable as error:
                deadline = deadline or time.monotonic() + PATIENCE_S
                if time.monotonic() > deadline or not self._transport.can_reconnect:
                    raise
                self._progress.status(f"{error} Trying again; the job goes on there.")
                time.sleep(RETRY_S)
