"""What every executor must do. Its tasks stand in for candidates that go wrong."""

import os
import signal
import threading
import time
from dataclasses import dataclass

from nasx.search.executors.task import Done, Failed, Files, Heartbeat, Lost

HANG_AFTER_S = 5
SILENCE_S = 300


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
            time.sleep(600)
        while self.what == "tick":
            time.sleep(0.01)
            yield Heartbeat(time.time())
        yield Files({"a": b"1" * 2_000_000})
        yield Done(self.what)


def gather(executor, enough):
    """The executor's events until there are `enough`. Only a long silence fails."""
    events, heard = [], time.monotonic()
    while not enough(events):
        assert time.monotonic() - heard < SILENCE_S, events
        new = executor.poll(0.05)
        if new:
            events, heard = events + new, time.monotonic()
            print(len(events), "events", flush=True)
    return events


def check_contract(executor, timing_lock):
    executor.start(Act("check"))
    assert executor.slots == executor.free == 2
    waiting, ended = ["hang", "die", "hoard", "work"], {}
    while len(ended) < 4:
        while waiting and executor.free:
            executor.submit(4 - len(waiting), Act(waiting.pop(0)))
        for key, event in gather(executor, len):
            if isinstance(event, Files):
                assert (key, len(event.files["a"])) == (3, 2_000_000)
                files = event
            elif not isinstance(event, Heartbeat):
                assert key not in ended and (key != 3 or files)
                ended[key] = event
    hung, died, hoarded, worked = (ended[key] for key in range(4))
    assert isinstance(hung, Failed) and "hung" in hung.reason
    assert isinstance(died, Lost) and not died.with_node
    assert isinstance(hoarded, Failed) and "out of memory" in hoarded.reason
    assert worked == Done("work")

    def ticks(events):
        return [event.epoch for _, event in events if event.epoch]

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
    assert executor.free == 2 and executor.call(Act("again")) == "again"
