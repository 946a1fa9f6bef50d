"""The measuring queue, on a device that only follows a script."""

import threading
from contextlib import closing

import pytest

from nasx.common.errors import NasxError
from nasx.devices.graph import Graph
from nasx.devices.records import Unavailable
from nasx.search.events import DeviceAway, Measured, MeasuringFailed
from nasx.search.measuring.queue import MeasuringQueue
from tests.support.fakes import timed


class Scripted:
    is_here = False

    def __init__(self, *results):
        self._results, self.asked = iter(results), []
        self.may_answer = threading.Event()

    def measure(self, graph):
        self.may_answer.wait()
        self.asked.append(graph.key)
        result = next(self._results)
        if isinstance(result, Exception):
            raise result
        return result


def reports_for(device, keys):
    with closing(MeasuringQueue(device, None)) as queue:
        for key in keys:
            queue.submit(Graph(b"", key))
        assert queue.backlog == len(set(keys)) and not list(queue.poll())
        device.may_answer.set()
        reports = []
        while queue.backlog:
            reports += [(report, queue.away) for report in queue.poll(1)]
        return reports


def test_each_graph_gives_a_measurement_or_a_failure_in_order_and_once():
    device = Scripted(timed(1), NasxError("No."), timed(3))
    reports = [report for report, _ in reports_for(device, "abac")]
    assert reports == [
        Measured("a", timed(1)),
        MeasuringFailed("b", "No."),
        Measured("c", timed(3)),
    ]


def test_a_device_that_is_away_is_announced_once_and_waited_for(monkeypatch):
    monkeypatch.setattr("nasx.devices.jobs.RETRY_S", 0.001)
    device = Scripted(Unavailable("Gone."), Unavailable("Still gone."), timed(1))
    assert reports_for(device, "a") == [
        (DeviceAway("Gone."), True),
        (Measured("a", timed(1)), False),
    ]


def test_an_unexpected_error_reaches_the_thread_that_polls():
    with pytest.raises(OSError, match="full"):
        reports_for(Scripted(OSError("full")), "a")
