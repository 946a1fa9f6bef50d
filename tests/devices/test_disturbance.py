"""A timing that another program slowed is noticed, and what is compared is timed in turns."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from nasx import api
from nasx.devices.device import Device
from nasx.devices.records import Measurement
from nasx.devices.runtimes import ort
from nasx.search.measuring.retiming import contenders
from tests.support.needs import need
from tests.support.scenes import put
from tests.support.studies import SETUP, trial, write_study


@contextmanager
def sharing_one_core(programs):
    need(hasattr(os, "sched_setaffinity"), "processes cannot be tied to a core here")
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(programs)]
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
        for other in others:
            other.kill()
            other.wait()


@pytest.mark.usual_drift
def test_a_timing_on_a_shared_core_is_flagged(monkeypatch):
    monkeypatch.setattr(ort, "SCHEDULE", {"warmup_s": 0.01, "seconds": 0.1, "rounds": 2})
    file = api.export("yolov5-n", image_size=512).path
    with sharing_one_core(1):
        (result,) = api.profile([file]).results
    assert "disturbed" in result.measurement.flags


def timed(latency_ms, reference_ms):
    return Measurement(latency_ms=latency_ms, p99_ms=None, samples=9, reference_ms=reference_ms)


@pytest.mark.usual_drift
def test_the_reference_graph_shows_a_disturbance_in_hindsight():
    study = write_study("s", [trial(0, 0.3, None), trial(1, 0.5, None), trial(2, 0.1, None)])
    study.add_measurement("0", SETUP, timed(36.8, 3.0))
    assert not api.pareto("s").trials[0].measurement.flags
    study.add_measurement("1", SETUP, timed(20, 1.0))
    study.add_measurement("2", SETUP, timed(40, 1.1))
    results = api.pareto("s")
    assert [t.measurement.flags for t in results.trials] == [("disturbed",), (), ()]
    assert [t.trial for t in contenders(results)] == [1, 0]

    study.add_measurement("0", SETUP, timed(12.6, 1.0))
    study.add_measurement("0", SETUP, timed(30, 2.5))
    assert [t.latency_ms for t in api.pareto("s").front] == [12.6, 20]


@pytest.mark.usual_drift
def test_slow_rounds_on_a_shared_host_replace_no_quiet_timing_however_many_models_they_hold():
    study = write_study("s", [trial(number, 0.3, None) for number in range(9)])
    study.add_measurement("0", SETUP, timed(5.5, 0.69))
    for reference_ms in (0.83, 0.88):
        for number in range(9):
            study.add_measurement(str(number), SETUP, timed(7.3, reference_ms))
    first, *others = api.pareto("s").trials
    assert first.latency_ms == 5.5 and not first.disturbed
    assert all(each.disturbed for each in others)


@pytest.mark.parametrize("layers", [False, True])
def test_profile_times_its_models_in_turns(graph, monkeypatch, layers):
    compared = []

    def compare(device, graphs, *arguments, real=Device.compare, **options):
        compared.extend(real(device, graphs, *arguments, **options))
        return compared

    monkeypatch.setattr(Device, "compare", compare)
    results = api.profile(
        [put(Path(f"{name}.onnx"), graph.data) for name in "abc"], layers=layers
    ).results
    assert [each.measurement.latency_ms for each in results] == [
        each.latency_ms for each in compared
    ]
    assert all(bool(each.measurement.layers) == layers for each in results)
