"""Ultralytics, in an environment of its own, with the settings of peer_train.py."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import matplotlib

from nasx import api
from nasx.data.loading import load_dataset


def as_yolo(source, root):
    """A copy, since the peer writes caches beside the labels."""
    data = load_dataset(source)
    for name, split in data.splits.items():
        for kind in ("images", "labels"):
            (root / name / kind).mkdir(parents=True)
        for i, path in enumerate(split.paths):
            shutil.copyfile(path, root / name / "images" / Path(path).name)
            rows = []
            for box in split.boxes_of(i):
                low, high = box["xyxy"].reshape(2, 2) / split.sizes_wh[i]
                rows.append(" ".join(map(str, [box["label"], *(low + high) / 2, *high - low])))
            (root / name / "labels" / f"{Path(path).stem}.txt").write_text("\n".join(rows))
    config = {"path": str(root), "names": data.classes} | {n: f"{n}/images" for n in data.splits}
    (root / "data.yaml").write_text(json.dumps(config))
    return root / "data.yaml"


def timed(command, cwd, **env):
    """Seconds by the clock, and seconds of processor time."""
    started, log = time.perf_counter(), Path(cwd) / "log.txt"
    with log.open("wb") as file:
        process = subprocess.Popen(
            list(map(str, command)), cwd=cwd, env=os.environ | env, stdout=file, stderr=file
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(log.read_text())
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime


class Peer:
    def __init__(self, python, name, data, folder, size):
        self.python, self.name, self.data = os.path.abspath(python), name, data
        self.folder, self.size = folder, size
        (folder / "Ultralytics").mkdir(parents=True, exist_ok=True)
        font = Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf"
        shutil.copy(font, folder / "Ultralytics" / "Arial.ttf")

    def train(self, seed, threads, settings="short", start=""):
        """`start` is a file of the tensors that it starts from."""
        return self._run("train", f"{seed},{threads},{settings},{start}")

    def ap(self, split, weights="last"):
        self._run("detect", f"{split},{weights}")
        found = self.folder / f"{split}.json"
        return api.evaluate(data=self.data, detections=found, split=split).scores.ap

    def _run(self, task, option):
        script = Path(__file__).with_name("peer_train.py").resolve()
        return timed(
            [self.python, script, task, self.name, self.data, self.folder, self.size, option],
            self.folder,
            YOLO_OFFLINE="true",
            YOLO_AUTOINSTALL="false",
            YOLO_CONFIG_DIR=str(self.folder),
        )
