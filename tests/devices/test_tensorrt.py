"""The TensorRT path over real SSH, against a stand-in for trtexec."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import onnx
import pytest

from nasx import api
from nasx.common.errors import NasxError
from nasx.deploy.onnx.file import batch_of
from nasx.deploy.onnx.metadata import Metadata
from nasx.deploy.onnx.quantised import is_quantised
from nasx.devices import board, jobs
from nasx.devices.device import connect
from nasx.devices.graph import Graph
from nasx.devices.probe import probe_model
from nasx.devices.records import Unavailable
from tests.support.onnx_ops import through_identity
from tests.support.scenes import put


def measure(sshd, graph, **options):
    with connect(sshd.options()) as device:
        return device.measure(graph, **options)


@pytest.mark.parametrize(
    ("version", "name", "median_ms", "end_to_end_ms"),
    [
        ("8001", "8.0.1", 40.0618, 40.1902),
        ("8201", "8.2.1", 90.0183, 90.3035),
        ("8602", "8.6.2", 90.0183, 90.3035),
        ("100300", "10.3.0", 0.87793, 0.925781),
    ],
)
def test_each_version_gets_its_flags(sshd, jetson, graph, version, name, median_ms, end_to_end_ms):
    jetson.plan(version)
    with connect(sshd.options()) as device:
        assert f"TensorRT {name}, FP16, CUDA graph, power mode MAXN" in str(device.setup)
        found = device.measure(graph, layers=True)
    assert (found.latency_ms, found.end_to_end_ms, len(found.layers)) == (
        median_ms,
        end_to_end_ms,
        103,
    )
    build = jetson.calls("build")[0][1]
    assert "--fp16" in build
    pins_decoding = any(flag.startswith("--layerPrecisions=decode0:fp32,") for flag in build)
    assert pins_decoding == ("--precisionConstraints=obey" in build) == (int(version) >= 8400)
    assert "--useCudaGraph" in jetson.calls("time")[0][1]
    assert [file.suffix for file in sshd.home.rglob("*") if file.is_file()] == [".cache"]


def test_a_newer_version_is_refused(sshd, jetson, graph):
    jetson.plan("120000")
    with pytest.raises(NasxError, match=r"TensorRT 12\.0\.0.*8\.0 to 11\.x"):
        measure(sshd, graph)


def test_version_11_gets_its_precision_from_the_file(sshd, jetson, graph):
    jetson.plan("110100")
    assert measure(sshd, graph, layers=True).latency_ms == 90.0183
    built = onnx.load(jetson.built).graph
    kinds = {tensor.name: tensor.data_type for tensor in built.initializer}
    weights = {kinds[node.input[1]] for node in built.node if node.op_type == "Conv"}
    assert weights == {onnx.TensorProto.FLOAT16}
    assert "--includeDataTransfers" in jetson.calls("time")[0][1]


@pytest.mark.parametrize(
    ("version", "flag"), [("8201", "--useCudaGraph"), ("110100", "--noCudaGraph")]
)
def test_a_timing_without_a_cuda_graph_is_another_measurement(sshd, jetson, version, flag):
    jetson.plan(version)
    for cuda_graph in (None, False):
        with connect(sshd.options(cuda_graph=cuda_graph)) as device:
            assert not device.probe().cached
    with_graph, without = (flag in flags for _, flags in jetson.calls("time"))
    assert (with_graph, without) == (version == "8201", version != "8201")


def test_warnings_of_the_build_and_the_run_become_flags(sshd, jetson, graph, shared):
    warnings = (
        "[W] [TRT] Skipping tactic 1 due to insuficient memory on requested size of 100\n"
        "[W] The built TensorRT engine contains operations that are not permitted under CUDA "
        "graph capture mode.\n"
        "[W] * Throughput may be bound by Enqueue Time rather than GPU Compute\n"
    )
    log = (shared / "jetson/captures/trtexec_nano_8.2.1_ok.log").read_text()
    jetson.plan(log=str(put(Path("warned.log").resolve(), warnings + log)))
    wanted = ("low memory in build", "bound by enqueue", "CUDA graph failed")
    assert measure(sshd, graph).flags == wanted


def test_a_bias_behind_an_identity_fails_on_old_versions_only(sshd, jetson):
    model = through_identity(probe_model(), "stem_bias")
    with pytest.raises(NasxError, match=r"trtexec failed.*bias.*must be an initializer"):
        measure(sshd, Graph.of(model))
    onnx.helper.set_model_props(model, Metadata(["a"], (32, 32)).entries())
    with pytest.raises(NasxError, match="export it again"):
        measure(sshd, Graph.of(model))
    assert len(jetson.calls("build")) == 1
    jetson.plan("8602")
    assert measure(sshd, Graph.of(model)).latency_ms == 90.0183


def test_a_board_that_cannot_build_fails_early_and_leaves_its_output(sshd, jetson):
    jetson.plan(log="trtexec_8.0.1_fail_hardswish.excerpt.log")
    with pytest.raises(NasxError, match=r"tiny network.*HardSwish"):
        api.profile(device=sshd.options(), raw_output=Path("raw.json"))
    assert onnx.load(jetson.built).graph.name == "probe"
    text = Path("raw.json").read_text()
    (step,) = json.loads(text)["steps"]
    assert step["exit_status"] == 1 and any("HardSwish" in line for line in step["output"])
    assert "hostname" not in text
    with pytest.raises(NasxError, match="nasx did not write it"):
        api.profile(device=sshd.options(), raw_output=put(Path("mine.json"), "{}"))


def test_int8_is_timed_as_it_would_ship_and_needs_the_hardware(sshd, jetson, graph):
    with connect(sshd.options(precision="int8", batch=4)) as device:
        assert "INT8, batch 4" in str(device.setup)
        device.measure(graph)
    built = onnx.load(jetson.built)
    assert is_quantised(built) and batch_of(built) == 4
    for model, wanted in ("NVIDIA Jetson Nano Developer Kit", False), ("Jetson Orin Nano", True):
        assert board.has_int8({"compatible": "", "l4t": "", "model": model}) == wanted


def test_telemetry_is_from_the_timed_runs_only(sshd, jetson, graph):
    jetson.plan(run_s=1.5)
    found = measure(sshd, graph)
    assert (found.power_w, found.temperature_c, found.peak_ram_mb) == (7, 42.5, 1742)
    assert found.energy_mj == pytest.approx(7000 / 11.0613)


def test_a_noisy_run_is_repeated_without_a_new_build_then_flagged(sshd, jetson, graph, shared):
    log = (shared / "jetson/captures/trtexec_orin_nano_10.3.0_ok.log").read_text()
    jetson.plan(
        "100300", time_log=str(put(Path("noisy.log").resolve(), log.replace("4.65123%", "31%")))
    )
    assert measure(sshd, graph).flags == ("noisy",)
    assert [event for event, _ in jetson.calls("build", "time")] == [
        "build",
        "time",
        "time",
        "time",
    ]


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"log": "trtexec_8.0.1_fail_hardswish.excerpt.log"}, "operator HardSwish.*opset 13"),
        ({"log": "trtexec_8.0.3_fail_parse.excerpt.log"}, "not support an operator"),
        ({"log": "trtexec_10.3.0_fail_oom.excerpt.log"}, "out of memory.*smaller"),
        ({"kill": "build"}, "killed.*out of memory.*swap"),
        ({"log": "trtexec_xavier_nx_8.5.2_passed_no_summary.excerpt.log"}, "no timings.*check"),
    ],
)
def test_a_failure_gives_cause_and_remedy_and_no_number(sshd, jetson, graph, plan, message):
    jetson.plan(**plan)
    with pytest.raises(NasxError, match=message):
        measure(sshd, graph)
    assert not sshd.jobs and not list(Path("cache").glob("latency/*"))


def test_the_cache_knows_precision_power_mode_and_fresh(sshd, jetson, graph):
    assert [measure(sshd, graph).cached for _ in range(2)] == [False, True]
    assert not measure(sshd, graph, fresh=True).cached
    with connect(sshd.options(precision="fp32")) as device:
        assert not device.measure(graph).cached
        jetson.set_power_mode("nvpmodel_orin_nano.txt")
        with pytest.raises(Unavailable, match="power mode went from MAXN to 25W"):
            device.measure(graph, fresh=True)
    assert not measure(sshd, graph).cached


def test_a_job_survives_a_cut_connection(sshd, jetson, graph):
    jetson.hold.touch()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(measure, sshd, graph)
        jetson.wait_for_build()
        sshd.cut()
        jetson.hold.unlink()
        assert running.result().latency_ms == 90.0183
    assert (sshd.folder / "log").read_text().count("Accepted publickey") > 1
    assert len(jetson.calls("build")) == 1 and not sshd.jobs


def test_a_later_command_picks_up_a_job_that_ended_unattended(sshd, jetson, graph, monkeypatch):
    monkeypatch.setattr(jobs, "PATIENCE_S", 0.2)
    jetson.hold.touch()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(measure, sshd, graph)
        jetson.wait_for_build()
        sshd.stop()
        assert isinstance(running.exception(), Unavailable)
    jetson.hold.unlink()
    sshd.start()
    assert measure(sshd, graph).latency_ms == 90.0183
    assert len(jetson.calls("build")) == 1


def test_one_job_runs_at_a_time(sshd, jetson, graph):
    jetson.hold.touch()
    with ThreadPoolExecutor() as pool:
        both = [pool.submit(measure, sshd, replace(graph, key=key)) for key in "ab"]
        while len(list(sshd.home.glob("jobs/*/phase"))) < 2 and not any(f.done() for f in both):
            time.sleep(0.05)
        jetson.hold.unlink()
        assert all(future.result() for future in both)
    events = [event for event, _ in jetson.calls("build", "time", "end")]
    assert events == ["build", "end", "time", "end"] * 2
