"""Kills a real search 50 times at seeded moments, with the checks of the test."""

import os
import tempfile
from pathlib import Path

import shared  # noqa: F401

from tests.support import scenes
from tests.support.kills import kill_and_resume

SPACE = (
    "base: yolov5-n\nset: {depth: 0.1}\nvary: {width: [0.03, 0.06, 0.09], image_size: [32, 64, 96]}"
)

with tempfile.TemporaryDirectory() as work:
    os.chdir(work)
    data = scenes.write_yolo(Path(work) / "data", scenes.splits(train=32, val=12))
    options = {"space": str(scenes.put(Path("s.yaml"), SPACE)), "data": str(data)}
    landed, resumed = kill_and_resume(options | {"trials": 8, "epochs": 24}, 50, most_statuses=5)
    print(f"{landed} kills, and every check held; {len(resumed)} trials went on from a checkpoint")
