"""Waiting for what a test has set going, however slow the machine is."""

import time

# No test measures speed by this. It only ends one that is stuck, which would never end otherwise.
STUCK_S = 1800


def wait_until(condition, failure):
    deadline = time.monotonic() + STUCK_S
    while not condition():
        assert time.monotonic() < deadline, failure
        time.sleep(0.02)
