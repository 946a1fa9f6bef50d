"""Keeps a local timing and the trainings on the same machine apart.

Trainings share a lock, step by step, and a timing takes it alone. A second lock, which a timing
holds while it waits, stops new steps from overtaking it. Both end with their process.
"""

import fcntl
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO


@dataclass(frozen=True)
class TimingLock:
    """Two lock files in `folder`, which only workers on `host` can see."""

    folder: Path
    host: str = field(default_factory=socket.gethostname)

    @property
    def here(self) -> bool:
        return self.host == socket.gethostname() and self.folder.is_dir()

    @contextmanager
    def timing(self) -> Iterator[None]:
        with self._open("queue") as queue, self._open("work") as work:
            fcntl.flock(queue, fcntl.LOCK_EX)
            fcntl.flock(work, fcntl.LOCK_EX)
            yield

    @contextmanager
    def working(self) -> Iterator[bool]:
        """Gives False at once if a timing is on or waiting."""
        with self._open("work") as work:
            try:
                with self._open("queue") as queue:
                    fcntl.flock(queue, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    fcntl.flock(work, fcntl.LOCK_SH | fcntl.LOCK_NB)
                allowed = True
            except BlockingIOError:
                allowed = False
            yield allowed

    def _open(self, name: str) -> BinaryIO:
        return (self.folder / name).open("ab+")
