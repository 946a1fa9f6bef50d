"""Kills real searches at seeded moments, with the checks of the test."""

import os
import tempfile
from pathlib import Path

import shared  # noqa: F401

from nasx import api
from tests.support import scenes
from tests.support.kills import kill_a_search_from_a_model, kill_and_resume

SPACE = (
    "base: yolov5-n\nset: {depth: 0.1}\nvary: {width: [0.03, 0.06, 0.09], image_size: [32, 64, 96]}"
)


def from_scratch(data):
    options = {"space": str(scenes.put(Path("s.yaml"), SPACE)), "data": data}
    return kill_and_resume(options | {"trials": 8, "epochs": 24}, 50, most_statuses=5)


def from_a_model(data):
    spec = scenes.put(Path("tiny.yaml"), "base: yolov5-n\nwidth: 0.125\nimage_size: 96")
    api.train(spec, data, epochs=50, out=Path("mine"))
    options = {"parents": ["mine"], "only_descendants": True, "data": data, "max_latency": 1000}
    schedule = {"trials": 2, "epochs": 8, "finalist_epochs": 24}
    return kill_a_search_from_a_model(options | schedule, 25, most_statuses=5)


for search in (from_a_model, from_scratch):
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        data = scenes.write_yolo(Path(work) / "data", scenes.splits(train=32, val=12))
        landed, resumed = search(str(data))
        print(
            f"{search.__name__}: {landed} kills, and every check held; "
            f"{len(resumed)} trials went on from a checkpoint"
        )
