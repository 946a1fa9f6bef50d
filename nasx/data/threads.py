"""Threads for work on pixels, during which Pillow and NumPy release the GIL."""

import os
from concurrent.futures import ThreadPoolExecutor

_MOST = 8  # Beyond this they wait for the GIL, and each holds a decoded image.


def pixel_pool() -> ThreadPoolExecutor:
    """One thread for each core that this process may use."""
    can_ask = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if can_ask else os.cpu_count() or 1
    return ThreadPoolExecutor(min(cores, _MOST))
