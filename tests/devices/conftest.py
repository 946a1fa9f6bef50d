import pytest

from nasx.deploy.onnx.to_onnx import to_onnx
from nasx.devices import jobs
from nasx.devices.graph import Graph
from nasx.models.detector import untrained
from nasx.spec.candidate import Candidate
from tests.support.jetson import Jetson


@pytest.fixture(scope="session")
def graph():
    spec = Candidate.preset("yoga-n").changed({"width": 0.1, "ghost_ratio": 3, "image_size": 64})
    return Graph.of(to_onnx(untrained(spec, 2), ["a", "b"]))


@pytest.fixture
def jetson(sshd, shared, monkeypatch):
    monkeypatch.setattr(jobs, "RETRY_S", 0.1)
    # The fake board is this machine, which other programs may drive to swap.
    monkeypatch.setattr("nasx.devices.telemetry._SWAPPED_PAGES", float("inf"))
    board = Jetson(sshd, shared / "jetson" / "captures")
    yield board
    board.hold.unlink(missing_ok=True)
