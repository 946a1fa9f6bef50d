"""Studies written directly, for the tests that only read them."""

from nasx.devices.records import Board, DeviceOptions, Measurement, Setup
from nasx.spec.space import load_space
from nasx.study.folder import Study
from nasx.study.records import StudySettings, Trial

BOARD = Board(
    id="b", hostname="h", model="A board", python="3", cores=1, memory_mb=1, free_disk_mb=1
)
SETUP = Setup(board=BOARD, runtime="onnxruntime", version="1", precision="fp32", threads=1)
PARAMS = {
    "depth": 0.155,
    "width": 0.0625,
    "ghost_ratio": 1,
    "neck.fusion": "concat",
    "image_size": 640,
}


def trial(number, ap, latency_ms, **others):
    measured = latency_ms and Measurement(
        latency_ms=latency_ms, p99_ms=None, samples=9, spread=0.02
    )
    values = {"state": "complete", "params": PARAMS, "parameters": 10**6, "macs": 10**9} | others
    return Trial(
        trial=number, key=str(number), graph=str(number), input_size="640x480", ap=ap, ap50=ap,
        measurement=measured, **values,
    )  # fmt: skip


def write_study(name, trials):
    study = Study(name)
    study.save_settings(
        StudySettings(
            space_name="yoga_scaling", space=load_space("yoga_scaling"), data="/data/$\\frac$",
            fingerprint="", classes=["a"], epochs=1, seed=0, device_options=DeviceOptions(),
            device=SETUP,
        )
    )  # fmt: skip
    for one in trials:
        study.save_trial(one)
        if one.measurement:
            study.add_measurement(one.graph, SETUP, one.measurement)
    return study
