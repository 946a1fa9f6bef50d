"""A training process's peak memory: for a crowded step, and for a cut child on aquarium.

Each case runs in a process of its own. The child needs yolox-nano's COCO weights.
"""

import itertools
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
from shared import dataset

from nasx.data.loading import load_dataset
from nasx.spec.candidate import Candidate
from nasx.training.job import TrainingJob
from nasx.training.start import FromScratch, usual_start
from tests.support import scenes


def report(text):
    now_gb = psutil.Process().memory_info().rss / 1e9
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{text}: {now_gb:.2f} GB, peak {peak_gb:.2f} GB", flush=True)


def crowd():
    """One step of batch 8 at 640x640, with 1,000 objects an image before the mosaic."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as work:
        root = scenes.write_yolo(Path(work), scenes.splits(train=8, val=4))
        for labels in root.glob("**/train/**/*.txt"):
            rows = np.column_stack([rng.uniform(0.1, 0.9, (1000, 2)), np.full((1000, 2), 0.03)])
            labels.write_text("".join("0 {} {} {} {}\n".format(*row) for row in rows))
        data = load_dataset(root)
        assert len(data.split("train").boxes) == 8000
        changes = {"image_size": "640x640", "recipe.epochs": 1}
        spec = Candidate.preset("yolox-nano").changed(changes)
        TrainingJob(spec, FromScratch(), data, 0).trainer().run_epoch()
    report("A crowded step")


def child():
    data = load_dataset(dataset("aquarium"))
    changes = {"stages.stride_32.width": 0.5, "recipe.epochs": 1}
    spec = Candidate.preset("yolox-nano").changed(changes).shaped(data.aspect)
    trainer = TrainingJob(spec, usual_start(spec), data, 0).trainer()
    report("A cut child at 320x416, after inheriting")
    list(itertools.islice(trainer.epoch_steps(), 5))
    trainer.validate()
    report("The same after five steps and a validation")


if __name__ == "__main__":
    if sys.argv[1:]:
        {"crowd": crowd, "child": child}[sys.argv[1]]()
    else:
        for case in ("crowd", "child"):
            subprocess.run([sys.executable, __file__, case], check=True)
