"""Real boards' output, against the values in the captures' index."""

import csv
import json
import os
from statistics import median

import pytest

from nasx.devices import agent, board, telemetry
from nasx.devices.records import Measurement
from nasx.devices.runtimes import trtexec_log
from nasx.devices.runtimes.base import Timing


@pytest.fixture
def captures(shared):
    folder = shared / "jetson" / "captures"

    def starting(prefix):
        with (folder / "index.csv").open() as file:
            rows = [row for row in csv.DictReader(file) if row["file"].startswith(prefix)]
        assert rows
        return [((folder / r["file"]).read_text(), json.loads(r["expected_json"])) for r in rows]

    return starting


def test_trtexec_logs(captures):
    # nasx has no use for these. End-to-End Host Latency is gone from TensorRT 8.4 on.
    unread = {"warmup_queries", "end_to_end_ms", "exit_code", "requested_bytes"}
    for text, expected in captures("trtexec"):
        log = trtexec_log.read_log(text)
        found = vars(log) | {
            "tensorrt": trtexec_log.tensorrt_version(text),
            "error_lines": len(log.errors),
        }
        for key in expected.keys() - unread:
            assert found[key] == expected[key], key
        assert log.cause == expected.get("cause")


def test_trtexec_exports(captures):
    ((text, expected),) = captures("exporttimes")
    times = trtexec_log.compute_times_ms(text, 200)
    assert len(times) == expected["records_after_200ms_warmup"]
    assert max(times) == expected["compute_ms"]["max"]
    assert median(times) == pytest.approx(expected["compute_ms"]["median"], abs=1e-3)
    ((text, expected),) = captures("exportprofile")
    layers = trtexec_log.layers(text)
    assert len(layers) == expected["layers"]
    assert max(layer.ms for layer in layers) == expected["slowest_average_ms"]


def test_tegrastats(captures):
    powers = []
    for text, expected in captures("tegrastats"):
        readings = list(filter(None, map(telemetry.read_tegrastats, text.splitlines())))
        first, wanted = readings[0], expected["first"]
        assert len(readings) == expected["samples"]
        assert max(reading.ram_mb for reading in readings) == expected["peak_ram_mb"]
        assert (first.ram_mb, first.swap_mb) == (wanted["ram_mb"][0], wanted["swap_mb"][0])
        sensors = {name.lower(): value for name, value in first.temperatures_c.items()}
        assert (sensors["gpu"], sensors.get("cpu")) == (wanted["gpu_temp_c"], wanted["cpu_temp_c"])
        assert "pmic" not in sensors
        assert first.rails_mw == wanted["rails_now_mw"]
        powers.append(first.power_mw)
    assert powers == [1057, None, None, 7632, 5176, 87426]


def test_releases_and_power_modes(captures):
    for text, expected in captures("nv_tegra_release"):
        assert board.l4t_version(text) == expected["l4t"]
    for text, expected in captures("nvpmodel"):
        state = board.read_state({"nvpmodel": text, "gpu_clocks": {}, "cpu_clocks": {}})
        assert state == {"power_mode": expected["mode"], "clocks_locked": None}


def test_clock_lock_from_the_limits_that_jetson_clocks_shows(captures):
    for _, expected in captures("jetson_clocks"):
        clocks = {
            "/sys/class/devfreq/57000000.gpu/min_freq": str(expected["gpu_min_hz"]),
            "/sys/class/devfreq/57000000.gpu/max_freq": str(expected["gpu_max_hz"]),
            "/sys/class/devfreq/15340000.vic/min_freq": "1",
            "/sys/class/devfreq/15340000.vic/max_freq": "2",
        }
        state = board.read_state({"nvpmodel": "", "gpu_clocks": clocks, "cpu_clocks": {}})
        assert state["clocks_locked"] == expected["locked"]


@pytest.mark.parametrize(
    ("memory", "files", "flags"),
    [
        ({}, {}, ()),
        ({"pswpout": 5000}, {}, ("swapping",)),
        ({}, {"c0/type": "pwm-fan", "c0/cur_state": "2"}, ()),
        ({}, {"c0/type": "gpu-balanced", "c0/cur_state": "2"}, ("throttled",)),
        ({}, {"h/oc1_event_cnt": "4"}, ("throttled",)),
        ({}, {"f/get_throttled": "50000"}, ()),
        ({}, {"f/get_throttled": "50005"}, ("throttled",)),
    ],
)
def test_flags_come_from_the_timed_window_only(memory, files, flags):
    samples = [
        {"time": 1, "memory": {}, "files": {}},
        {"time": 2, "memory": memory, "files": files},
    ]
    measurement, outcome = (
        Measurement(latency_ms=1, p99_ms=1, samples=1),
        {"samples": samples, "tegrastats": []},
    )
    assert telemetry.with_telemetry(Timing(measurement, (0, 3), 1), outcome).flags == flags
    assert telemetry.with_telemetry(Timing(measurement, (0, 1.5), 1), outcome).flags == ()


def test_a_sensor_that_says_try_again_reads_as_empty():
    ours, theirs = os.pipe()
    os.set_blocking(ours, False)
    assert agent.read(ours) == ""
    os.close(theirs)


def test_jetpack_4_has_its_own_words_for_skipped_tactics():
    log = (
        "[W] [TRT] Skipping tactic 1 due to insuficient memory on requested size of 100\n"
        "[W] [TRT] Skipping tactic 2 due to oom error on requested size of 100\n"
    )
    assert trtexec_log.read_log(log).tactics_skipped == 2


def test_the_parsers_cause_is_found_below_its_node():
    log = (
        '[E] [TRT] ModelImporter.cpp:1: While parsing node number 7 [Resize -> "y"]:\n'
        "[E] [TRT] ModelImporter.cpp:4: ERROR: x.cpp:5 In function importResize:\n"
        '[8] Assertion failed: scales.is_weights() && "Resize scales must be an initializer!"\n'
    )
    wanted = "at a Resize node, Resize scales must be an initializer!"
    assert trtexec_log.read_log(log).complaint == wanted


def test_a_plugin_that_loaded_is_not_blamed():
    log = trtexec_log.read_log(
        "[I] [TRT] No importer registered for op: MyNms. Attempting to import as plugin.\n"
        "[I] [TRT] Successfully created plugin: MyNms\n"
        "[E] Saving engine to file failed.\n"
    )
    assert (log.cause, log.complaint) == (None, "Saving engine to file failed.")


def test_an_agx_orins_memory_rail_is_counted_once():
    rails = "VDD_GPU_SOC 9000mW/1mW VDD_CPU_CV 2000mW/1mW VIN_SYS_5V0 5000mW/1mW"
    line = f"RAM 1/2MB {rails} VDDQ_VDD2_1V8AO 1900mW/1mW"
    assert telemetry.read_tegrastats(line).power_mw == 16000
