"""Resident memory of the coordinator and its worker over 100 real trials of small models."""

import os
import tempfile
from pathlib import Path
from statistics import median

import psutil
import shared  # noqa: F401

from nasx import api
from nasx.devices.runtimes import ort
from tests.support import scenes
from tests.support.listener import Listener

SPACE = """
base: yolov5-n
set: {depth: 0.1}
vary:
  width: {low: 0.02, high: 0.125}
  image_size: [32, 64, 96]
  head.kind: [yolov5, anchor_free]
  neck.kind: [csp, tiny, fpn]
"""
readings = []


def read(text):
    if text.startswith("Trial"):
        own = psutil.Process()
        (worker,) = (c for c in own.children() if "executors" in " ".join(c.cmdline()))
        readings.append([process.memory_info().rss / 1e6 for process in (own, worker)])


ort.SCHEDULE.update(warmup_s=0.02, seconds=0.1)
with tempfile.TemporaryDirectory() as work:
    os.chdir(work)
    data = scenes.write_yolo(Path(work) / "data", scenes.splits(train=16, val=8))
    space = str(scenes.put(Path("s.yaml"), SPACE))
    options = api.SearchOptions(space=space, data=str(data), trials=100, epochs=1, sampler="random")
    options = options.changed({"finalists": 0})
    print(api.search(options, Listener(read)).tally)
for start in range(0, 100, 20):
    own, worker = map(median, zip(*readings[start : start + 20], strict=True))
    print(f"trials {start} to {start + 19}: coordinator {own:.0f} MB, worker {worker:.0f} MB")
