"""Studies written directly, for the tests that only read them."""

import json

import numpy as np
from PIL import Image

from nasx.devices.records import Board, DeviceOptions, Measurement, Setup
from nasx.spec.space import load_space
from nasx.study.folder import Study
from nasx.study.settings import StudySettings
from nasx.study.trial import Baseline, Promoted, Sampled, Stage, Status, Trial
from nasx.study.trial_folder import DETAILS, Details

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
    usual = {"origin": Sampled(), "stage": Stage.SHORT, "status": Status.TRAINED, "params": PARAMS}
    values = usual | {"parameters": 10**6, "macs": 10**9, "input_size": "640x480"} | others
    return Trial(trial=number, graph=str(number), ap=ap, ap50=ap, measurement=measured, **values)


def given(number, ap, latency_ms, name="mine.onnx", **others):
    """A finished model of the user's."""
    origin = Baseline(name=name, content=str(number))
    return trial(number, ap, latency_ms, origin=origin, stage=Stage.AS_GIVEN, params={}, **others)


def finalist(number, ap, latency_ms, **others):
    return trial(
        number, ap, latency_ms, origin=Promoted(parent=0), stage=Stage.FULL, epochs=9, **others
    )


def settings_with(**changes):
    return StudySettings(
        space_name="yoga_scaling", space=load_space("yoga_scaling"), data="/data/$\\frac$",
        fingerprint="", classes=["a"], epochs=1, seed=0, images={"train": 400, "val": 100},
        device_options=DeviceOptions(),
        device=SETUP,
    ).model_copy(update=changes)  # fmt: skip


def _write_evidence(folder, one, classes):
    """Resamples scatter by 0.02, so scores a hundredth apart are tied."""
    details = Details(
        ap_per_class=[one.ap] * classes,
        resamples=np.random.default_rng(one.trial).normal(one.ap, 0.02, 200).round(4).tolist(),
        samples=[[(0, 0.9, 0.1, 0.1, 0.5, 0.5), (0, 0.4, 0.6, 0.6, 0.9, 0.9)]],
        false_alarms=[[1]],
        misses=[[(0, 0, 0.1, 0.6, 0.3, 0.9)]],
        confidence=0.35,
        precision=0.5,
        recall=0.5,
    )
    (folder / DETAILS).write_text(details.model_dump_json())
    history = [{"epoch": n + 1, "box_loss": 1 / (n + 1), "ap": one.ap} for n in range(12)]
    (folder / "history.json").write_text(json.dumps(history))
    (folder / "spec.yaml").write_text("base: yoga-n\n")


def write_study(name, trials, **changes):
    study = Study(name)
    settings = settings_with(**changes)
    study.save_settings(settings)
    study.samples.mkdir()
    Image.new("RGB", (64, 48)).save(study.samples / "0.jpg")
    for one in trials:
        study.save_trial(one)
        if one.measurement:
            study.add_measurement(one.graph, settings.device, one.measurement)
        if one.trained:
            _write_evidence(study.trial_folder(one.trial).path, one, len(settings.classes))
    return study
