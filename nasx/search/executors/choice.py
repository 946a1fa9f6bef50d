"""Which executor a search uses."""

from nasx.search.executors.base import Executor
from nasx.search.executors.cluster import RayExecutor
from nasx.search.executors.local import LocalExecutor
from nasx.search.executors.timing_lock import TimingLock
from nasx.study.settings import SearchMethod


def executor_for(method: SearchMethod, timing_lock: TimingLock | None) -> Executor:
    """Ray's if the study has an address for it, and else this machine's."""
    if method.ray:
        return RayExecutor(method.ray, method.workers, timing_lock, method.hang_after)
    return LocalExecutor(method.workers, timing_lock, method.hang_after)
