import getpass
import os
from pathlib import Path

import onnx
import pytest

from nasx import api
from nasx.devices.device import connect
from nasx.devices.graph import Graph
from nasx.devices.records import Unavailable
from nasx.devices.transports.ssh import parse_target
from tests.support.listener import Listener
from tests.support.needs import need
from tests.support.scenes import put


@pytest.mark.parametrize(
    ("target", "wanted"),
    [
        ("jetson@nano.local", ("jetson@nano.local", None)),
        ("nano", ("nano", None)),
        ("ssh://me@localhost:2222", ("me@localhost", "2222")),
        ("ssh://me@[::1]:22/", ("me@::1", "22")),
    ],
)
def test_targets(target, wanted):
    assert parse_target(target) == wanted


@pytest.mark.parametrize(
    "target",
    ["", "-oProxyCommand=x", "a@-b", "a;b", "$(a)@b", "a b", "a@b:22", "ssh://a:99999", "a\nb"],
)
def test_no_target_becomes_an_option_or_a_command(target):
    with pytest.raises(api.NasxError, match="not a board's address"):
        parse_target(target)


def test_a_profile_over_one_connection_is_cached_and_leaves_nothing(sshd, graph):
    file = put(Path("$(touch x); it's.onnx"), graph.data)
    put(sshd.folder / ".bashrc", "echo welcome")
    (result,) = api.profile([file], sshd.options(), layers=True).results
    first = result.measurement
    assert 0 < first.latency_ms <= first.p99_ms and first.samples >= 30 and len(first.layers) > 100
    assert (sshd.folder / "log").read_text().count("Accepted publickey") == 1
    assert not [path for path in sshd.home.rglob("*") if path.is_file()]
    url = f"ssh://{getpass.getuser()}@127.0.0.1:{sshd.port}"
    with connect(sshd.options(remote=url)) as device:
        again = device.measure(graph)
        assert (again.cached, again.latency_ms) == (True, first.latency_ms)
    with connect(sshd.options(remote="jumped", threads=2)) as device:
        assert not device.measure(graph).cached


def test_the_agent_runs_under_python_36(sshd, graph):
    python = os.environ.get("NASX_TEST_PYTHON36")
    need(python, "NASX_TEST_PYTHON36 does not name a Python 3.6 with onnxruntime 1.10.0")
    with connect(sshd.options(python=python)) as device:
        assert (device.setup.board.python[:4], device.setup.version) == ("3.6.", "1.10.0")
        assert device.measure(graph, layers=True).layers
        newer = onnx.load_from_string(graph.data)
        newer.ir_version = 10
        with pytest.raises(api.NasxError, match="too new"):
            device.measure(Graph.of(newer), fresh=True)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda s: put(s.folder / "user.pub", ""), "refused the login.*ssh-copy-id"),
        (lambda s: put(s.folder / "known_hosts", ""), "host key of board is unknown.*accept it"),
        (lambda s: (s.stop(), s.make_key("host"), s.start()), "has changed"),
        (lambda s: s.stop(), "Cannot reach board.*refused"),
        (
            lambda s: put(s.bin / "onnxruntime.py", "import gone"),
            "neither trtexec nor.*pip install",
        ),
    ],
)
def test_a_board_that_cannot_be_used_gives_cause_and_remedy(sshd, spoil, message):
    spoil(sshd)
    with pytest.raises(api.NasxError, match=message):
        api.profile([], sshd.options())


def test_paths_stay_text(sshd, tmp_path):
    for option, message in ("python", "Python did not run"), ("trtexec", "There is no"):
        with pytest.raises(api.NasxError, match=message):
            api.profile([], sshd.options(**{option: f"x'; touch {tmp_path}/ran; '"}))
    assert not (tmp_path / "ran").exists()


def test_a_full_disk(sshd, graph):
    put(sshd.bin / "sitecustomize.py", "import shutil\nreal = shutil.disk_usage\n"
        "shutil.disk_usage = lambda path: real(path)._replace(free=5_000_000)")  # fmt: skip
    with connect(sshd.options()) as device, pytest.raises(api.NasxError, match="full: 5 MB free"):
        device.measure(graph)
    assert not sshd.jobs


def test_one_models_unknown_operator_does_not_cost_the_others(graph):
    model = onnx.load_from_string(graph.data)
    model.graph.node[1].op_type = "Mystery"
    files = put(Path("odd.onnx"), model.SerializeToString()), put(Path("good.onnx"), graph.data)
    found = api.profile(files)
    assert [result.model for result in found.results] == ["good.onnx"]
    assert "does not support the operator Mystery" in found.failures["odd.onnx"]


def test_a_secret_is_asked_for_once_and_never_later(sshd, graph, shapes, tiny_space, monkeypatch):
    sshd.make_key("user", "secret")
    asked = sshd.folder / "asked"
    put(sshd.folder / "ask", f"#!/bin/sh\necho >> {asked}\necho secret\n").chmod(0o755)
    monkeypatch.setenv("SSH_ASKPASS", str(sshd.folder / "ask"))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    with connect(sshd.options()) as device:
        device.measure(graph)
        sshd.cut()
        with pytest.raises(Unavailable, match=r"needs a password.*ssh-copy-id"):
            device.measure(graph, fresh=True)
    assert asked.read_text() == "\n"
    listener = Listener()
    api.plan(
        api.SearchOptions(space=tiny_space, data=str(shapes), **dict(sshd.options())), listener
    )
    assert "cannot reconnect" in listener.text and "ssh-copy-id -F" in listener.text
