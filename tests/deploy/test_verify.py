import os

import pytest

from nasx import api
from nasx.deploy.onnx.counts import count_onnx
from nasx.deploy.onnx.file import load_onnx
from nasx.devices.graph import Graph
from nasx.report.tables import results_json
from tests.support.jetson import Jetson
from tests.support.needs import need
from tests.support.studies import trial, write_study


@pytest.fixture
def jetson(sshd, shared):
    return Jetson(sshd, shared / "jetson" / "captures")


def test_through_sshd_with_a_whole_frames_time(sshd, shipped, shapes):
    found = api.verify(shipped, shapes, sshd.options(batch=2), images=6)
    assert found.passed and found.agreement == 1 and found.images == 6
    assert found.board_ap == pytest.approx(found.host_ap) and found.host_ap > 0.2
    assert found.frame_ms > found.network_ms > 0 and not sshd.jobs


def test_a_frames_time_goes_into_the_answer_of_the_files_study(shipped, shapes):
    size, macs = Graph.of(load_onnx(shipped)).input_size, count_onnx(load_onnx(shipped))[1]
    write_study("other", [trial(0, 0.3, 1, input_size=size, macs=2 * macs)])
    with pytest.raises(api.NasxError, match="No model of the study 'other'"):
        api.verify(shipped, shapes, images=1, study="other")
    write_study("s", [trial(0, 0.3, 1, input_size=size, macs=macs)], max_latency_ms=2)
    found = api.verify(shipped, shapes, api.DeviceOptions(batch=2), images=6, study="s")
    assert f"a frame takes {found.frame_ms:.2f} ms" in results_json(api.pareto("s"))["answer"]
    assert api.remove_study("s") == []


def test_a_predicted_board_verifies_nothing(shipped, shapes):
    with pytest.raises(api.NasxError, match="only predicts"):
        api.verify(shipped, shapes, api.DeviceOptions(board="orin-nano"))


def test_under_python_3_6(sshd, shipped, shapes):
    python = os.environ.get("NASX_TEST_PYTHON36")
    need(python, "NASX_TEST_PYTHON36 does not name a Python 3.6 with onnxruntime")
    found = api.verify(shipped, shapes, sshd.options(python=python), images=3)
    assert found.passed and found.device.board.python.startswith("3.6")


@pytest.mark.parametrize(
    ("plan", "fault"),
    [
        ({}, None),
        ({"ignores_inputs": True}, "ignored them"),
        ({"shift": 20}, "detections are the same"),
        ({"shift": float("nan")}, "overflow"),
    ],
)
def test_through_trtexec(sshd, jetson, shipped, shapes, plan, fault):
    jetson.plan("8001", **plan)
    found = api.verify(shipped, shapes, sshd.options(batch=2), images=3)
    assert fault in found.fault if fault else found.passed
    assert found.network_ms == 40.1902 / 2


def test_a_float_file_is_not_verified_with_made_up_ranges(shipped, shapes):
    with pytest.raises(api.NasxError, match="not in INT8"):
        api.verify(shipped, shapes, api.DeviceOptions(precision="int8"))
