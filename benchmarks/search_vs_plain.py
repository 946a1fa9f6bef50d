"""A search against the obvious alternative, side by side, on one core and 20 minutes each.

The alternative is yolox-nano at the largest input that is within the limit, trained for the whole
time. Both are chosen on validation, and reported on test where the set has one.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path

from shared import NASX, data_folder, dataset, timed_together

from nasx import api
from nasx.data.loading import load_dataset
from nasx.search.tasks.study_data import StudyData
from nasx.search.tasks.training import Train
from nasx.spec.candidate import Candidate
from nasx.study.trial_folder import TrialFolder
from nasx.training.compute import one_thread

SECONDS = 1200


def largest_within(limit_ms, data):
    fitting = None
    for size in range(128, 1281, 32):
        candidate = Candidate.preset("yolox-nano").changed({"image_size": size}).shaped(data.aspect)
        Path("plain.yaml").write_bytes(candidate.as_file())
        file = api.export("plain.yaml", Path("plain.onnx"), classes=len(data.classes)).path
        if timed_together([file])[file] > limit_ms:
            break
        fitting = candidate
    return fitting


def train_plainly(candidate, path, data):
    """A finalist's task, since that fits its schedule to the time that it has."""
    started = time.monotonic()
    study_data = StudyData(str(path), data.fingerprint, data.contents)
    probe = Train(candidate.changed({"recipe.epochs": 1}), study_data, 0, "ap", [], SECONDS)
    *_, done = probe.run()
    # The probe only sets the schedule's length, so its time is not charged.
    epochs = round(SECONDS / done.value.seconds * 1.25)
    full = candidate.changed({"recipe.epochs": epochs})
    *_, made, done = Train(full, study_data, 0, "ap", [], SECONDS, seconds=SECONDS).run()
    TrialFolder(Path("plain")).write(made.files)
    print(f"plain: {done.value.epochs_done} epochs, {time.monotonic() - started:.0f} s in all")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("limit_ms", type=float)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    path = dataset(args.dataset)
    os.environ["NASX_WEIGHTS"] = str(data_folder("parents"))
    args.folder.mkdir()
    os.chdir(args.folder)
    data = load_dataset(path)
    candidate = largest_within(args.limit_ms, data)

    first, second = sorted(os.sched_getaffinity(0))[:2]
    flags = ["--data", path, "--max-latency", args.limit_ms, "--time", f"{SECONDS}s", "--json"]
    command = ["taskset", "-c", str(first), *NASX, "search", *map(str, flags)]
    with open("result.json", "w") as result, subprocess.Popen(command, stdout=result):
        os.sched_setaffinity(0, {second})
        with one_thread():
            train_plainly(candidate, path, data)
    trial = json.loads(Path("result.json").read_text())["recommended"]["trial"]
    latencies = timed_together(["plain", f"run1:{trial}"])
    for model, latency_ms in latencies.items():
        splits = [name for name in ("val", "test") if name in data.splits]
        scores = [f"{name} AP {api.evaluate(model, split=name).scores.ap:.3f}" for name in splits]
        print(f"{model}: {', '.join(scores)}, {latency_ms:.2f} ms")


if __name__ == "__main__":
    main()
