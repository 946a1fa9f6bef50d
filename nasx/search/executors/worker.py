"""A local worker process. It runs tasks from its socket, and cannot outlive its search."""

import os
import signal
import sys
import threading
from multiprocessing.connection import Connection

from nasx.search.executors.task import perform


def _end_with_the_search() -> None:
    os.read(0, 1)  # nothing is ever written, so this returns when the search's process is gone
    os._exit(0)


def main() -> None:
    """Serve tasks on the socket whose number is the program's argument."""
    for number in (signal.SIGINT, signal.SIGTERM):  # a scheduler signals every process of a job
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with_the_search, daemon=True).start()
    connection = Connection(int(sys.argv[1]))
    try:
        while True:
            for event in perform(*connection.recv()):
                connection.send(event)
    except (EOFError, OSError):
        os._exit(0)


if __name__ == "__main__":
    main()
