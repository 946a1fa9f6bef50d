"""What every executor must do. Its tasks stand in for candidates that go wrong."""

import os
import signal
import threading
import time
from dataclasses import dataclass
from types import SimpleNamespace
from unittest.mock import patch

from nasx.search.executors.task import Done, Failed, Files, Heartbeat, Lost
from tests.support.waiting import STUCK_S

# Only a clock that is moved by hand gets this far.
HANG_AFTER_S = 10 * STUCK_S


@dataclass(frozen=True)
class Act:
    what: str

    def run(self):
        yield Heartbeat()
        if self.what == "hoard":
            import torch

            torch.empty(2**60, dtype=torch.uint8)
        elif self.what == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        elif self.what == "hang":
            yield Heartbeat(decoding="last words")
            threading.Event().wait()
        while self.what == "tick":
            time.sleep(0.01)
            yield Heartbeat(time.time())
        yield Files({"a": b"1" * 2_000_000})
        yield Done(self.what)


def gather(executor, enough):
    """The executor's events until there are `enough`. Only a long silence fails."""
    events, heard = [], time.monotonic()
    while not enough(events):
        assert time.monotonic() - heard < STUCK_S, events
        new = executor.poll(0.05)
        if new:
            events, heard = events + new, time.monotonic()
            print(len(events), "events", flush=True)
    return events


def ticks(events):
    return [event.epoch for _, event in events if event.epoch]


def check_contract(executor, timing_lock):
    executor.start(Act("check"))
    assert executor.slots == executor.free == 2
    check_that_only_a_silent_task_has_hung(executor)
    check_each_ending(executor)
    check_that_a_timing_holds_tasks_still(executor, timing_lock)
    assert executor.free == 2 and executor.call(Act("again")) == "again"


def check_that_only_a_silent_task_has_hung(executor):
    clock = SimpleNamespace(now=time.monotonic())
    clock.monotonic = lambda: clock.now
    with patch("nasx.search.executors.base.time", clock):
        executor.submit(0, Act("hang"))
        executor.submit(1, Act("tick"))
        gather(executor, lambda events: (0, Heartbeat(decoding="last words")) in events)
        clock.now += 0.99 * HANG_AFTER_S
        assert {key for key, _ in gather(executor, ticks)} == {1}
        clock.now += 0.02 * HANG_AFTER_S
        ((key, hung),) = [each for each in executor.poll(0) if not isinstance(each[1], Heartbeat)]
        assert key == 0 and isinstance(hung, Failed) and "hung" in hung.reason
        assert executor.free == 1
        executor.cancel(1)


def check_each_ending(executor):
    waiting, ended = ["die", "hoard", "work"], {}
    while len(ended) < 3:
        while waiting and executor.free:
            executor.submit(3 - len(waiting), Act(waiting.pop(0)))
        for key, event in gather(executor, len):
            if isinstance(event, Files):
                assert (key, len(event.files["a"])) == (2, 2_000_000)
                files = event
            elif not isinstance(event, Heartbeat):
                assert key not in ended and (key != 2 or files)
                ended[key] = event
    died, hoarded, worked = (ended[key] for key in range(3))
    assert isinstance(died, Lost) and not died.with_node
    assert isinstance(hoarded, Failed) and "out of memory" in hoarded.reason
    assert worked == Done("work")


def check_that_a_timing_holds_tasks_still(executor, timing_lock):
    def time_a_model():
        with timing_lock.timing():
            window.append(time.time())
            time.sleep(0.5)
            window.append(time.time())

    executor.submit(7, Act("tick"))
    window, events = [], gather(executor, ticks)
    threading.Thread(target=time_a_model).start()
    events += gather(executor, lambda new: window[1:] and max(ticks(new), default=0) > window[1])
    assert not [tick for tick in ticks(events) if window[0] < tick < window[1]]
    executor.cancel(7)
