"""A search against the obvious alternative, on one core and 20 minutes each.

The alternative is yolox-nano at the largest input that is within the limit, trained for the whole
time. Run `plain` and `search` side by side, each pinned to a core with taskset, and then `compare`.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path
from unittest import mock

from shared import NASX, data_folder, dataset, timed_together

from nasx import api
from nasx.data.loading import load_dataset
from nasx.search.tasks.study_data import StudyData
from nasx.search.tasks.training import Train
from nasx.spec.candidate import Candidate
from nasx.study.trial_folder import TrialFolder
from nasx.training.hardware.compute import one_thread

SECONDS = 1200
CASES = [f"{name}-{limit_ms}" for name in ("raccoon", "aquarium", "bccd") for limit_ms in (6, 22)]


def largest_within(limit_ms, data):
    """The time of a network goes by its pixels, so the walk starts near the answer."""

    def at(size):
        return Candidate.preset("yolox-nano").changed({"image_size": size}).shaped(data.aspect)

    def latency_ms(size):
        Path("plain.yaml").write_bytes(at(size).as_file())
        return timed_together(["plain.yaml"], len(data.classes))["plain.yaml"]

    size = 32 * int(8 * (limit_ms / latency_ms(256)) ** 0.5) + 32
    while latency_ms(size) > limit_ms:
        size -= 32
    return at(size)


def plain(path, limit_ms):
    """A finalist's task, since that fits its schedule to the time that it has."""
    data = load_dataset(path)
    candidate = largest_within(limit_ms, data)
    study_data = StudyData(str(path), data.fingerprint, data.contents)
    # Its clock is its own CPU time, so other work on the machine takes nothing from it.
    with one_thread(), mock.patch("time.monotonic", time.process_time):
        first_epoch = candidate.changed({"recipe.epochs": 1})
        *_, done = Train(first_epoch, study_data, 0, "ap", [], SECONDS).run()
        # That epoch only sets the schedule's greatest length, so its time is not charged.
        full = candidate.changed({"recipe.epochs": round(1.6 * SECONDS / done.value.seconds)})
        *_, made, done = Train(full, study_data, 0, "ap", [], SECONDS, seconds=SECONDS).run()
    TrialFolder(Path("plain")).write(made.files)
    outcome = done.value
    print(f"{full.image_size}: {outcome.epochs_done} epochs in {outcome.seconds:.0f} s of CPU time")


def search(path, limit_ms):
    flags = ["--data", path, "--max-latency", limit_ms, "--time", f"{SECONDS}s", "--json"]
    with open("result.json", "w") as result, open("search.log", "w") as log:
        subprocess.run([*NASX, "search", *map(str, flags)], stdout=result, stderr=log, check=True)
    print(json.loads(Path("result.json").read_text())["answer"])


def compare(path, limit_ms):
    trial = json.loads(Path("result.json").read_text())["recommended"]["trial"]
    splits = [name for name in ("val", "test") if name in load_dataset(path).splits]
    for model, latency_ms in timed_together(["plain", f"run1:{trial}"]).items():
        scores = [
            f"{name} AP {api.evaluate(model, path, split=name).scores.ap:.3f}" for name in splits
        ]
        print(f"{model}: {', '.join(scores)}, {latency_ms:.2f} ms of {limit_ms}")


def main():
    steps = {step.__name__: step for step in (plain, search, compare)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=steps)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=CASES, metavar="DATASET-MS")
    args = parser.parse_args()
    os.environ["NASX_WEIGHTS"] = str(data_folder("parents"))
    root = args.folder.resolve()
    for case in args.cases:
        name, limit_ms = case.split("-")
        # By its CSV files, raccoon would have only 32 images to validate on.
        path = f"voc:{dataset(name)}" if name == "raccoon" else dataset(name)
        (root / case).mkdir(parents=True, exist_ok=True)
        os.chdir(root / case)
        print(case, flush=True)
        steps[args.step](path, float(limit_ms))


if __name__ == "__main__":
    main()
