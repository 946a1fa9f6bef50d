import os

import pytest

from nasx import api
from tests.support.jetson import Jetson
from tests.support.needs import need


@pytest.fixture
def jetson(sshd, shared):
    return Jetson(sshd, shared / "jetson" / "captures")


def test_through_sshd_with_a_whole_frames_time(sshd, shipped, shapes):
    found = api.verify(shipped, shapes, sshd.options(batch=2), images=6)
    assert found.passed and found.agreement == 1 and found.images == 6
    assert found.board_ap == pytest.approx(found.host_ap) and found.host_ap > 0.2
    assert found.frame_ms > found.network_ms > 0 and not sshd.jobs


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
